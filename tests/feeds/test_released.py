"""Today's feeds against those of the last release, whose code comes from git."""

import io
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest

import crossbuf
from tests.fixtures import left_out_unless
from tests.support.party import pattern

from .frames import SHAPE, is_whole
from .rig import PATIENCE, reaches

RELEASE = "4e9ccb1"
ROOT = Path(__file__).parents[2]
_OPENGL = """
import moderngl
context = moderngl.create_standalone_context(backend="egl")
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    left_out_unless((ROOT / ".git").exists(), "needs the repository's history")
    archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder / "src"


@pytest.fixture
def released(release, children):
    def start(*parts):
        check = f"assert crossbuf.__file__.startswith({str(release)!r})\n"
        return children(check + "".join(parts), PYTHONPATH=f"{release}:{ROOT}")

    return start


def test_a_released_subscriber_takes_every_new_kind_of_frame(released, stage):
    (party,) = stage.parties("opencl")
    source = """
with crossbuf.subscribe("camera") as feed:
    print("joined")
    for frame in feed:
        values = [frame.read(field=name) for name in frame.dtype.names or [None]]
        print(frame.index, frame.shape, [int(value.sum()) for value in values])
"""
    total = int(pattern(1).sum())
    with crossbuf.publish("camera") as feed:
        viewer = released(source)
        assert viewer.line() == "joined"
        for index, (value, expected) in enumerate(
            [
                (np.arange(4), "(4,) [6]"),
                ({"xyz": np.ones((5, 3)), "step": 12}, "() [15, 12]"),
                (party.new(pattern(1)), f"{SHAPE} [{total}]"),
                ({"pixels": party.new(pattern(1)), "step": 13}, f"() [{total}, 13]"),
            ]
        ):
            feed.write(value)
            assert viewer.line() == f"{index} {expected}"
    assert viewer.finish() == ""


def test_a_released_subscriber_on_a_gpu_gets_padded_frames_right(released, gl):
    source = """
with crossbuf.subscribe("camera", home="opengl") as feed:
    for frame in feed:
        print(frame.read().tobytes().hex(), feed.route.on_device)
"""
    with crossbuf.publish("camera", SHAPE, "uint8", home="vulkan") as feed:
        viewer = released(_OPENGL, source)
        with crossbuf.subscribe("camera", home="opengl") as new:
            for seed, channels in enumerate((4, 3, 3, 3, 4)):
                feed.resize((6, 10, channels))
                feed.write(data := pattern(seed, feed.shape))
                assert viewer.line() == f"{data.tobytes().hex()} {channels == 4}"
                np.testing.assert_array_equal(reaches(new, seed).read(), data)
                assert new.route.on_device
    assert viewer.finish() == ""


def test_a_released_publisher_serves_every_way_of_reading(released, gl):
    publisher = released("""
for home in ("cpu", "vulkan"):
    with crossbuf.publish(home, SHAPE, "uint8", home=home) as feed:
        for index in range(4):
            input()
            feed.resize((index // 2 + 1, 2, 4))
            feed.write(pixels(index, feed.shape))
""")
    for home in ("cpu", "vulkan"):
        with (
            crossbuf.subscribe(home, timeout=PATIENCE) as polling,
            crossbuf.subscribe(home, home="opengl") as waiting,
        ):
            for index in range(4):
                publisher.tell()
                assert is_whole(reaches(polling, index))
                frame = waiting.next(PATIENCE)
                assert frame.index == index and is_whole(frame)
            assert list(waiting) == [] and not waiting.connected and is_whole(polling.latest())
            assert (waiting.route.name == "external") == (home == "vulkan")
    assert publisher.finish() == ""
