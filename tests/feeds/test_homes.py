"""Every home at either end. Each API's own calls fill the frames and read them back."""

import numpy as np
import pytest

import crossbuf
from tests.standins import cuda, hip
from tests.support.party import SHAPE, pattern

from .frames import is_whole
from .rig import PATIENCE

ON_THE_GPU = ("opengl", "vulkan", "cuda")
HOMES = ("cpu", "opencl", *ON_THE_GPU)
PAIRS = [(source, target) for source in HOMES for target in HOMES]
PAIRS += [("cuda", "cuda-second"), ("cuda-second", "cpu"), ("cuda-second", "opengl"), ("opencl-gpu", "cpu")]


@pytest.mark.parametrize("kind", ["image", "buffer"])
@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_frames_cross(source, target, kind, stage):
    writer, reader = stage.parties(source, target)
    with (
        crossbuf.publish("camera", SHAPE, "uint8", home=writer.spec, kind=kind) as feed,
        crossbuf.subscribe("camera", home=reader.spec) as viewer,
    ):
        held = None
        for index in range(5):
            with feed.access(writer.spec, "overwrite") as lent:
                writer.fill(lent, pattern(index))
            frame = viewer.next(PATIENCE)
            if index == 1:
                held = frame
                continue
            # The read is still queued when the frame is given back.
            with frame:
                result = reader.start_reading(frame.native)
            np.testing.assert_array_equal(result(), pattern(index))
        np.testing.assert_array_equal(held.read(), pattern(1))
        with held.access(reader.spec) as lent:
            np.testing.assert_array_equal(reader.read(lent), pattern(1))
        in_gpu_memory = source in ON_THE_GPU and target in ON_THE_GPU
        assert (viewer.route.name == "external") == in_gpu_memory
        assert in_gpu_memory or viewer.route.rejected["external"]


@pytest.mark.parametrize("home", HOMES)
def test_readwrite_continues_and_a_late_host_subscriber_needs_no_new_frame(home, stage):
    (party,) = stage.parties(home)
    with crossbuf.publish("camera", SHAPE, "uint8", home=party.spec) as feed:
        with feed.access(party.spec) as lent:
            assert not party.read(lent).any()
            party.fill(lent, pattern(1))
        with feed.access(party.spec) as lent:
            np.testing.assert_array_equal(party.read(lent), pattern(1))
        with feed.access(party.spec, "overwrite"), crossbuf.subscribe("camera") as late:
            np.testing.assert_array_equal(late.next(PATIENCE).read(), pattern(1))


@pytest.mark.parametrize("home", ["cpu", "opengl", "vulkan", "cuda"])
def test_three_channels_cross_in_gpu_memory(gl, home):
    data = pattern(1, (6, 10, 3))
    with crossbuf.publish("camera", data.shape, "uint8", home="opengl") as feed:
        with feed.access("opengl", "overwrite") as texture:
            gl.external_texture(texture.id, (10, 6), 3, 0, "f1").write(data)
        with crossbuf.subscribe("camera", home=home) as viewer:
            np.testing.assert_array_equal(viewer.next(PATIENCE).read(), data)
            assert (viewer.route.name == "external") == (home != "cpu")


def test_the_last_gpu_frame_reaches_a_host_subscriber_after_close():
    with crossbuf.publish("camera", SHAPE, "uint8", home="vulkan") as feed:
        viewer = crossbuf.subscribe("camera")
        feed.write(pattern(1))
    with viewer:
        np.testing.assert_array_equal([frame.read() for frame in viewer], [pattern(1)])


@pytest.mark.slow
@pytest.mark.parametrize("source", ["vulkan", "cuda"])
def test_gpu_frames_of_another_process_are_whole_until_it_is_killed(source, children, gl, cuda_standin):
    publisher = children(
        f"""
        feed = crossbuf.publish("camera", (128, 128, 4), "uint8", home={source!r})
        for index in range(10**9):
            feed.write(pixels(index, feed.shape))
        """,
        **cuda.environment(),
    )
    with (
        crossbuf.subscribe("camera", home="opengl", timeout=PATIENCE) as on_gpu,
        crossbuf.subscribe("camera") as on_host,
    ):
        held = [viewer.next(PATIENCE) for viewer in (on_gpu, on_host)]
        for _ in range(40):
            assert is_whole(on_gpu.next(PATIENCE)) and is_whole(on_host.next(PATIENCE))
        assert (on_gpu.route.name, on_host.route.name) == ("external", "staged")
        publisher.end()
        assert publisher.stderr.read() == ""
        assert all(map(is_whole, held))


@pytest.mark.slow
def test_hip_at_either_end(children):
    with crossbuf.publish("there", SHAPE, "uint8", home="vulkan", kind="buffer") as feed:
        feed.write(pattern(1))
        relay = children(
            """
            with (
                crossbuf.subscribe("there", home="hip") as source,
                crossbuf.publish("back", SHAPE, "uint8", home="hip") as target,
            ):
                with source.next() as frame:
                    target.write(frame.native)
                print(source.route.name)
                input()
            """,
            **hip.environment(5),
        )
        assert relay.line() == "external"
    with crossbuf.subscribe("back") as viewer:
        np.testing.assert_array_equal(viewer.next(PATIENCE).read(), pattern(1))
    relay.tell()
    relay.finish()
