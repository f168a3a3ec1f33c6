"""What needs a process of its own: the newest Mesa, slangpy, long runs, the examples and the manual."""

import re
from pathlib import Path

import pytest

from tests import newest_mesa
from tests.fixtures import left_out_unless
from tests.reliability.apart import passes_apart
from tests.support.processes import output_of

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


@pytest.fixture
def newest():
    left_out_unless(newest_mesa.available(), "needs micromamba")
    return newest_mesa.environment()


def test_the_vulkan_tests_pass_on_the_newest_mesa(newest):
    files = "tests/conformance/test_every_pair.py::test_parties_take_turns", "tests/external"
    passes_apart(*files, "-m", "not slow", "-k", "vulkan or not test_parties", **newest)


def test_slangpy_exports(newest):
    """It has no call that imports."""
    program = """
        import numpy as np, slangpy as spy, crossbuf

        device = spy.Device(type=spy.DeviceType.vulkan)
        wanted = ("shared", "unordered_access", "copy_source", "copy_destination")
        usage = lambda flags: flags(sum(flags[name].value for name in wanted))
        buffer = device.create_buffer(size=1024, usage=usage(spy.BufferUsage))
        texture = device.create_texture(
            format=spy.Format.rgba8_unorm, width=16, height=16, usage=usage(spy.TextureUsage)
        )
        random = np.random.default_rng(0)
        for theirs, tiling in ((buffer, None), (texture, "optimal")):
            handle = crossbuf.Handle("opaque-fd", theirs.shared_handle.value, 1024, tiling=tiling)
            for home in ("vulkan", "cpu"):
                with crossbuf.from_handle(handle, home=home, shape=(16, 16, 4), dtype="uint8") as ours:
                    ping, pong = random.integers(0, 256, (2, 16, 16, 4), np.uint8)
                    theirs.copy_from_numpy(ping)
                    device.wait()
                    assert (ours.read() == ping).all()
                    ours.write(pong)
                    assert theirs.to_numpy().tobytes() == pong.tobytes()
        print("shared")
    """
    # slangpy's own calls are not ours to validate.
    assert output_of(program, **newest, VK_INSTANCE_LAYERS="", LD_PRELOAD="") == "shared"


def test_descriptors_and_memory_stay_flat():
    program = """
        import mmap, os, moderngl, crossbuf

        context = moderngl.create_standalone_context(backend="egl")

        def after(rounds):
            for turn in range(rounds):
                make = crossbuf.image if turn % 2 else crossbuf.buffer
                with make((64, 64, 4), "uint8", home="vulkan", exportable=True) as source:
                    with source.export() as handle:
                        crossbuf.from_handle(handle, home="opengl" if turn % 4 < 2 else "vulkan").close()
            resident = int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE
            return len(os.listdir("/proc/self/fd")), sum(crossbuf.stats().values()), resident

        print(*(late - early for early, late in zip(after(200), after(2000))))
    """
    descriptors, objects, resident = map(int, output_of(program, VK_INSTANCE_LAYERS="").split())
    assert (descriptors, objects) == (0, 0) and resident < 1 << 20


@pytest.mark.parametrize(
    ("name", "last_line"),
    [
        ("opencl_on_vulkan", "[ 0.  3.  6.  9. 12. 15. 18. 21.]"),
        ("vulkan_compute", "[ 0.  1.  4.  9. 16. 25. 36. 49.]"),
    ],
)
def test_example(name, last_line):
    printed = output_of(f"import runpy; runpy.run_path('examples/{name}.py', run_name='__main__')")
    assert printed.splitlines()[-1] == last_line


@pytest.mark.parametrize("page", ["vulkan", "handles"])
def test_the_manuals_code_runs(tmp_path, page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL)
    assert blocks
    for index, block in enumerate(blocks):
        (path := tmp_path / f"block{index}.py").write_text(block)
        output_of(f"import runpy; runpy.run_path({str(path)!r}, run_name='__main__')")
