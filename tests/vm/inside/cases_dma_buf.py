"""dma-bufs of the kernel's, through lavapipe. Each is witnessed by `mmap` or by EGL, and both ways."""

import multiprocessing
import os
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import crossbuf

from . import egl, kernel

pytestmark = pytest.mark.filterwarnings("ignore::crossbuf.FallbackWarning")
SIZE, LINEAR = 1 << 16, 0
HOMES = ("vulkan", "opengl", "cpu")
# An odd width makes the driver pad each row.
FORMATS = {
    "R8  ": ((7, 333, 1), "uint8"),
    "GR88": ((7, 333, 2), "uint8"),
    "AB24": ((7, 333, 4), "uint8"),
    "R16 ": ((7, 333, 1), "uint16"),
    "AB4H": ((7, 333, 4), "float16"),
}


def fourcc(code):
    return int.from_bytes(code.encode(), "little")


def noise(seed, shape, dtype="uint8"):
    return np.random.default_rng(seed).integers(1, 256, shape).astype(dtype)


def check_both_ways(resource, witness):
    for seed in (1, 3):
        ours, theirs = (noise(number, resource.shape, resource.dtype) for number in (seed, seed + 1))
        resource.write(ours)
        assert_array_equal(witness.read(), ours)
        witness.write(theirs)
        assert_array_equal(resource.read(), theirs)


def witnessed(by, gl, handle, shape, dtype):
    return (
        egl.imported(gl, handle, shape, dtype)
        if by == "egl"
        else nullcontext(kernel.Mapping(handle, shape, dtype))
    )


@pytest.fixture(params=["udmabuf", "heap"])
def descriptor(request):
    made = getattr(kernel, f"from_{request.param}")(SIZE)
    yield made
    os.close(made)


@pytest.mark.parametrize("size", [1, 1000, SIZE])
def test_an_exported_buffer(size):
    with (
        crossbuf.buffer(size, "uint8", home="vulkan", exportable="dma-buf") as buffer,
        buffer.export() as handle,
    ):
        assert handle.kind == "dma-buf"
        assert not os.get_inheritable(handle.value)
        check_both_ways(buffer, kernel.Mapping(handle, (size,), "uint8"))


@pytest.mark.parametrize("witness", ["mmap", "egl"])
@pytest.mark.parametrize("code", FORMATS, ids=str.strip)
def test_an_exported_image(gl, code, witness):
    shape, dtype = FORMATS[code]
    with crossbuf.image(shape, dtype, home="vulkan", exportable="dma-buf") as image, image.export() as handle:
        assert (handle.drm_format, handle.modifier) == (fourcc(code), LINEAR)
        with witnessed(witness, gl, handle, shape, dtype) as other:
            check_both_ways(image, other)


@pytest.mark.parametrize("guest", ["cpu", "opengl"])
@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_a_guests_write_reaches_an_export(gl, kind, guest):
    data = noise(1, (7, 333, 4))
    made = getattr(crossbuf, kind)(data.shape, "uint8", home="vulkan", guests=[guest], exportable="dma-buf")
    with made, made.export() as handle:
        with made.access(guest, "overwrite") as native:
            if guest == "cpu":
                native[...] = data
            elif kind == "buffer":
                gl.copy_buffer(gl.external_buffer(native.id, data.nbytes), gl.buffer(data))
            else:
                gl.external_texture(native.id, (333, 7), 4, 0, "f1").write(data)
        assert_array_equal(kernel.Mapping(handle, data.shape, "uint8").read(), data)


def test_an_export_outlives_its_resource():
    with crossbuf.buffer(4, "uint8", home="vulkan", exportable="dma-buf") as buffer:
        handle = buffer.export()
        buffer.write(b"ping")
    with handle:
        assert kernel.Mapping(handle, (4,), "uint8").read().tobytes() == b"ping"


def _answer(handle):
    with handle, crossbuf.from_handle(handle, home="vulkan") as buffer:
        buffer.write(buffer.read() + 1)


def test_another_process_imports_an_export():
    with (
        crossbuf.buffer(4, "uint8", home="vulkan", exportable="dma-buf") as buffer,
        buffer.export() as handle,
    ):
        witness = kernel.Mapping(handle, (4,), "uint8")
        witness.write([1, 2, 3, 4])
        child = multiprocessing.get_context("spawn").Process(target=_answer, args=[handle])
        child.start()
        child.join()
        assert (child.exitcode, witness.read().tolist()) == (0, [2, 3, 4, 5])


@pytest.mark.parametrize("offset", [0, 4096])
@pytest.mark.parametrize("home", HOMES)
def test_an_imported_buffer(descriptor, home, offset):
    handle = crossbuf.Handle("dma-buf", descriptor, SIZE, offset=offset)
    with crossbuf.from_handle(handle, home=home, shape=1000, dtype="uint8") as buffer:
        check_both_ways(buffer, kernel.Mapping(handle, (1000,), "uint8"))


def image_handle(descriptor, code, shape, row_pitch, offset=0):
    details = {"drm_format": fourcc(code), "modifier": LINEAR, "row_pitch": row_pitch}
    return crossbuf.Handle("dma-buf", descriptor, SIZE, offset=offset, shape=shape, **details)


@pytest.mark.parametrize("home", HOMES)
@pytest.mark.parametrize("code", FORMATS, ids=str.strip)
def test_an_imported_image(descriptor, code, home):
    shape, dtype = FORMATS[code]
    handle = image_handle(descriptor, code, shape, row_pitch=4096)
    with crossbuf.from_handle(handle, home=home) as image:
        check_both_ways(image, kernel.Mapping(handle, shape, dtype))


@pytest.mark.parametrize(("row_pitch", "offset"), [(1332, 0), (1344, 0), (1344, 4096), (1400, 256)])
def test_an_imported_images_rows_lie_where_the_handle_says(descriptor, row_pitch, offset):
    shape, dtype = FORMATS["AB24"]
    handle = image_handle(descriptor, "AB24", shape, row_pitch, offset)
    with crossbuf.from_handle(handle, home="vulkan") as image:
        check_both_ways(image, kernel.Mapping(handle, shape, dtype))


def test_an_imported_bgra_image_has_the_colours_that_egl_sees(gl, descriptor):
    shape, dtype = FORMATS["AB24"]
    handle = image_handle(descriptor, "AR24", shape, row_pitch=1344)
    with (
        crossbuf.from_handle(handle, home="vulkan") as image,
        egl.imported(gl, handle, shape, dtype) as texture,
    ):
        check_both_ways(image, texture)


def test_a_size_past_the_dma_buf_is_refused(descriptor):
    with pytest.raises(ValueError, match=str(SIZE)):
        crossbuf.from_handle(crossbuf.Handle("dma-buf", descriptor, 2 * SIZE), home="vulkan")


def test_no_descriptor_is_left_open(descriptor):
    before = kernel.open_dma_bufs()
    with crossbuf.from_handle(crossbuf.Handle("dma-buf", descriptor, SIZE), home="vulkan"):
        assert kernel.open_dma_bufs() > before
    with crossbuf.image((4, 4, 4), "uint8", home="vulkan", exportable="dma-buf") as image:
        image.export().close()
    crossbuf.stats()
    assert kernel.open_dma_bufs() == before
