"""Requests that cannot be met are refused before anything is allocated."""

import mmap
from types import SimpleNamespace

import numpy as np
import pytest

import crossbuf
from tests.conformance.checks import any_route, same
from tests.support.party import SHAPE, pattern
from tests.support.processes import output_of
from tests.support.stage import MAIN_ROWS, Case, over
from tests.support.table import ROWS

pytestmark = any_route
PAGE = mmap.PAGESIZE

UNDER_A_CAP = """
import itertools, mmap, os, resource, warnings, moderngl, crossbuf
warnings.simplefilter("ignore", crossbuf.FallbackWarning)
context = moderngl.create_standalone_context(backend="egl")
names = ("cpu", "opengl", "vulkan", "opencl", "cuda")
pairs = [(home, guests) for home in names for guests in ([], *([guest] for guest in names))]
kept = [crossbuf.buffer(4, "uint8", home=home, guests=guests) for home, guests in pairs]
for buffer in kept:
    buffer.write(b"kept")

size = int(open("/proc/self/statm").read().split()[0]) * mmap.PAGESIZE
resource.setrlimit(resource.RLIMIT_AS, (size + (1 << 30),) * 2)
peak, live = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, crossbuf.stats()

def refused(error, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except error:
        return
    raise SystemExit(f"{call.__name__}{arguments} {options} was accepted")

too_large = (crossbuf.Unsupported, crossbuf.DriverError)
for (home, guests), buffer in zip(pairs, kept):
    for shape in (-1, (4, -4), (1 << 32, 1 << 32), 1 << 63, 1 << 64, 10**30, (0, 1 << 62), (1,) * 33):
        refused(ValueError, crossbuf.buffer, shape, "uint8", home=home, guests=guests)
        refused(ValueError, buffer.resize, shape)
    # A driver that kept only 32 bits of the first would find it small.
    for size in ((1 << 32) + 4, 1 << 36, 1 << 40):
        for exportable in (False, True):
            refused(too_large, crossbuf.buffer, size, "u1", home=home, guests=guests, exportable=exportable)
        refused(too_large, buffer.resize, size)
    for shape in ((0, 4, 4), (4, -4), (1 << 31, 1 << 31), (4, 4, 5)):
        refused(ValueError, crossbuf.image, shape, "uint8", home=home, guests=guests)
    for shape in ((1 << 18, 1 << 18, 4), (1, (1 << 32) + 4), (2048, 2048, 2048, 4)):
        refused(too_large, crossbuf.image, shape, "uint8", home=home, guests=guests)
    assert buffer.read().tobytes() == b"kept"

shared = os.memfd_create("small")
os.ftruncate(shared, 4096)
for home, size in itertools.product(names, (8192, 1 << 39)):
    refused(ValueError, crossbuf.from_handle, crossbuf.Handle("host", shared, size), home=home)
    refused(ValueError, crossbuf.from_handle, crossbuf.Handle("host", shared, 4096), shape=size, home=home)
    foreign = crossbuf.Handle("dma-buf", shared, size)
    refused((ValueError, *too_large), crossbuf.from_handle, foreign, home=home)
assert {kind: count for kind, count in crossbuf.stats().items() if count != live.get(kind, 0)} == {}
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) >> 10)
"""


@pytest.mark.slow
def test_impossible_sizes_are_refused_under_a_cap_on_memory():
    assert int(output_of(UNDER_A_CAP)) < 32, "MiB"


# Shared memory does not count against this cap, just as it does not count against the host's memory.
SHARED_MEMORY = """
import os, resource, warnings, moderngl, numpy as np, pytest, crossbuf
warnings.simplefilter("ignore", crossbuf.FallbackWarning)
context = moderngl.create_standalone_context(backend="egl")
resource.setrlimit(resource.RLIMIT_DATA, (64 << 30,) * 2)
SIZE, SHAPE = 900 << 30, (900 << 9, 1 << 19, 4)

def refused(call, *arguments, **options):
    before = crossbuf.stats(), len(os.listdir("/proc/self/fd"))
    with pytest.raises(crossbuf.Unsupported, match="cannot allocate|past the limit of (opencl|cuda)"):
        call(*arguments, **options)
    assert (crossbuf.stats(), len(os.listdir("/proc/self/fd"))) == before

refused(crossbuf.buffer, SIZE, "u1", home="cpu")
for exportable in (True, "host"):
    with crossbuf.buffer(4, "u1", home="cpu", exportable=exportable) as small:
        small.write(b"kept")
        refused(crossbuf.buffer, SIZE, "u1", home="cpu", exportable=exportable)
        refused(crossbuf.image, SHAPE, "u1", home="cpu", exportable=exportable)
        refused(small.resize, SIZE)
        assert small.read().tobytes() == b"kept"
for home in ("cpu", "opengl", "vulkan", "opencl", "cuda"):
    with crossbuf.publish("small", 4, "u1", home=home, kind="buffer") as feed:
        feed.write(b"kept")
        refused(crossbuf.publish, "large", SIZE, "u1", home=home, kind="buffer")
        refused(crossbuf.publish, "large", SHAPE, "u1", home=home)
        refused(feed.resize, SIZE)
        with crossbuf.subscribe("small") as viewer, viewer.next(60) as frame:
            assert (feed.shape, frame.read().tobytes()) == ((4,), b"kept")
refused(crossbuf.show, np.broadcast_to(np.uint8(0), SHAPE))
print(*os.listdir(os.environ["XDG_RUNTIME_DIR"] + "/crossbuf"))
"""


def test_shared_memory_has_the_limit_that_private_memory_has(tmp_path):
    assert output_of(SHARED_MEMORY, XDG_RUNTIME_DIR=str(tmp_path)) == ""


@pytest.fixture
def last_page():
    """The address of a page that has none after it."""
    pages = mmap.mmap(-1, 2 * PAGE, mmap.MAP_PRIVATE)
    pages.resize(PAGE)
    return np.frombuffer(pages, np.uint8)


LIES = {
    "a null pointer": lambda page: {"data": (0, False)},
    "a small number": lambda page: {"data": (64, False)},
    "past the end": lambda page: {"data": (page + PAGE - 8, False)},
    "a wild stride": lambda page: {"strides": (1 << 44, 4, 1)},
    "a wild negative stride": lambda page: {"strides": (-(1 << 60), 4, 1)},
    "too few strides": lambda page: {"strides": (1,)},
    "a negative shape": lambda page: {"shape": (-6, 10, 4)},
    "an overflowing shape": lambda page: {"shape": (1 << 62, 10, 4)},
    "a vast broadcast": lambda page: {"shape": (1 << 40, 10, 4), "strides": (0, 0, 0)},
    "objects": lambda page: {"typestr": "|O"},
    "no type": lambda page: {"typestr": "?!"},
    "a short buffer": lambda page: {"data": bytearray(3)},
}


@pytest.mark.parametrize("lie", LIES)
@pytest.mark.parametrize("protocol", ["__array_interface__", "__cuda_array_interface__"])
@over([Case("opengl", "cpu", "image")])
def test_a_lying_interface_is_refused_and_loses_nothing(scene, last_page, protocol, lie):
    page = last_page.ctypes.data
    interface = {"version": 3, "shape": SHAPE, "typestr": "|u1", "data": (page, False)} | LIES[lie](page)
    scene.fill_at_home(pattern(1))
    for call in (scene.resource.write, scene.resource.read):
        with pytest.raises((ValueError, TypeError)):
            call(SimpleNamespace(**{protocol: interface}))
    same(scene.read_at_home(), pattern(1))


def test_a_host_pointer_must_point_at_memory(last_page):
    page = last_page.ctypes.data
    crossbuf.from_pointer(page, PAGE, "u1", "cpu")
    for pointer, size in ((page, PAGE + 1), (page + PAGE, 1), (64, 1), ((1 << 63) - 1, 8)):
        with pytest.raises(ValueError, match="not all this process's memory"):
            crossbuf.from_pointer(pointer, size, "u1", "cpu")


@pytest.mark.parametrize("region", [np.s_[2:2], np.s_[:, 10:], np.s_[9:99], np.s_[4:1, 3:]], ids=str)
@over(
    Case("opengl", guest, kind)
    for guest in MAIN_ROWS
    if not ROWS[guest].graphics
    for kind in ("buffer", "image")
)
def test_an_empty_region_is_as_in_numpy(scene, region):
    empty = pattern(1)[region]
    scene.fill_at_home(pattern(1))
    on_guest = scene.resource.read(device=scene.guest.spec, region=region)
    assert on_guest.shape == scene.resource.read(region=region).shape == empty.shape
    for array in (empty, on_guest):
        scene.resource.write(array, region=region, flip=True)
    same(scene.read_at_home(), pattern(1))


@pytest.mark.parametrize("region", [..., np.s_[..., 1:3], np.s_[2:, ...], np.s_[:1, ..., :2, 1:]], ids=str)
def test_an_ellipsis_in_a_region_is_as_in_numpy(region):
    with crossbuf.buffer(SHAPE, "u1", home="cpu") as resource:
        resource.write(pattern(1))
        same(resource.read(region=region), pattern(1)[region])
        with pytest.raises(TypeError, match="slices"):
            resource.read(region=(..., ...))


@pytest.mark.parametrize("home", MAIN_ROWS)
def test_a_buffer_may_have_no_axes(stage, home):
    (party,) = stage.parties(home)
    with crossbuf.buffer((), "f4", home=party.spec) as scalar:
        scalar.write(np.array(1.5))
        with scalar.access("cpu") as array:
            assert array.shape == () and array == 1.5
        assert scalar.read().shape == ()


@pytest.mark.parametrize("home", ["cpu", "opengl", "vulkan", "opencl", "cuda"])
def test_an_empty_buffer_is_shared_by_handle(stage, home):
    (party,) = stage.parties(home)
    with (
        crossbuf.buffer((3, 0), "f4", home=party.spec, exportable=True) as empty,
        empty.export() as handle,
        crossbuf.from_handle(handle, home="cpu") as imported,
        crossbuf.access([imported], "cpu") as (array,),
    ):
        assert array.shape == (3, 0)


def test_a_wrong_shape_is_refused_before_the_object_is_looked_at(gl):
    with crossbuf.share(texture := gl.texture((3, 3), 4)) as image:
        texture.release()
        with pytest.raises(ValueError, match="does not fit"):
            image.write(np.zeros((4, 5, 4)))


@pytest.mark.parametrize("size", [0, 2])
def test_a_dtype_that_cannot_be_converted_is_copied_at_any_size(size):
    with crossbuf.buffer(size, np.longdouble, home="cpu") as buffer:
        buffer.write(np.ones(size, np.longdouble))
        assert buffer.read(np.zeros(size, np.longdouble)).tolist() == [1] * size
