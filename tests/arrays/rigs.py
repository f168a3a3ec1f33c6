"""Each way to run a conversion, with resources and arrays that are filled and read without crossbuf."""

import ctypes
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from cuda.bindings import driver as cu

import crossbuf
from tests.standins.cuda.testing import ok

from . import producers

_GL_FORMATS = (0x1903, 0x8227, 0x1907, 0x1908)
_GL_INTEGER_FORMATS = (0x8D94, 0x8228, 0x8D98, 0x8D99)
_GL_TYPES = dict(
    zip(["i1", "u1", "i2", "u2", "i4", "u4", "f4"], range(0x1400, 0x1407), strict=True), f2=0x140B
)
_GL_ALIGNMENTS = (0x0CF5, 0x0D05)


class Held(NamedTuple):
    """A resource or an array, and how to fetch all the bytes behind it."""

    it: object
    fetch: Callable[[], np.ndarray]


def _offset(view, block):
    return view.ctypes.data - block.ctypes.data if view.size else 0


def _fill_texture(image, native, contents):
    gl = ctypes.CDLL("libGL.so.1")
    *size, channels = (*contents.shape, 1) if contents.ndim == 2 else contents.shape
    formats = _GL_FORMATS if image.normalized or contents.dtype.kind == "f" else _GL_INTEGER_FORMATS
    form = formats[channels - 1], _GL_TYPES[contents.dtype.str[1:]]
    for name in _GL_ALIGNMENTS:
        gl.glPixelStorei(name, 1)
    upload = getattr(gl, f"glTextureSubImage{len(size)}D")
    upload(native.id, 0, *[0] * len(size), *size[::-1], *form, contents.tobytes())

    def fetch():
        result = ctypes.create_string_buffer(contents.nbytes)
        gl.glGetTextureImage(native.id, 0, *form, contents.nbytes, result)
        return result.raw

    return fetch


class Rig:
    """Resources at home on the arrays' own device or, given a GL context, in OpenGL."""

    has_bfloat = True

    def __init__(self, device, gl=None):
        self.device = crossbuf.device(device)
        self.gl = gl
        self.cleanup = ExitStack()

    def buffer(self, contents):
        if self.gl is None:
            made = crossbuf.buffer(contents.shape, contents.dtype, home=self.device)
            return self._filled(made, contents, self._fill)
        native = self.gl.buffer(contents.tobytes() or b"\0")
        self.cleanup.callback(native.release)
        shared = crossbuf.share(native, shape=contents.shape, dtype=contents.dtype)
        return self._filled(shared, contents, lambda *_: native.read)

    def image(self, contents, normalized=None):
        home = self.device if self.gl is None else "opengl"
        made = crossbuf.image(contents.shape, contents.dtype, home=home, normalized=normalized)
        return self._filled(made, contents, self._fill if self.gl is None else partial(_fill_texture, made))

    def array(self, contents):
        block = np.frombuffer(bytearray(contents.tobytes()), np.uint8)
        return self._typed(self.view(block, block.view(contents.dtype).reshape(contents.shape)), contents)

    def view(self, block, view, bfloat=False):
        """The device's array for `view` of the bytes `block`."""
        raise NotImplementedError

    def _fill(self, native, contents):
        """Returns how to fetch the bytes again."""
        raise NotImplementedError

    def _typed(self, held, like):
        def fetch():
            return np.frombuffer(held.fetch(), like.dtype, like.size).reshape(like.shape)

        return Held(held.it, fetch)

    def _filled(self, resource, contents, fill):
        self.cleanup.enter_context(resource)
        return self._typed(Held(resource, fill(resource.native, contents)), contents)


class HostRig(Rig):
    def view(self, block, view, bfloat=False):
        return Held(producers.DLPack(view, code=producers.DLPACK_BFLOAT) if bfloat else view, block.copy)

    def _fill(self, native, contents):
        native[...] = contents
        return native.tobytes


class OpenCLRig(Rig):
    has_bfloat = False

    def view(self, block, view, bfloat=False):
        queue = self.device.native
        data = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, max(block.size, 1))
        array = pyopencl.array.Array(
            queue, view.shape, view.dtype, strides=view.strides, data=data, offset=_offset(view, block)
        )
        return Held(array, self._fill(array, block))

    def _fill(self, native, contents):
        def fetch():
            result = np.empty(contents.nbytes, np.uint8)
            if contents.nbytes:
                cl.enqueue_copy(self.device.native, result, native.base_data)
            return result

        if contents.nbytes:
            cl.enqueue_copy(self.device.native, native.base_data, contents.tobytes())
        return fetch


class CudaRig(Rig):
    def allocate(self, block):
        """The address of a copy of `block`, and how to fetch it."""
        address = int(ok(cu.cuMemAlloc(max(block.nbytes, 1))))
        self.cleanup.callback(lambda: (ok(cu.cuCtxSynchronize()), ok(cu.cuMemFree(address))))
        return Held(address, self._fill_at(address, block))

    def view(self, block, view, bfloat=False):
        start, fetch = self.allocate(block)
        address = start + _offset(view, block)
        if bfloat:
            return Held(producers.cuda_dlpack(view, address, code=producers.DLPACK_BFLOAT), fetch)
        return Held(producers.cuda_interface(view, address), fetch)

    def _fill(self, native, contents):
        return self._fill_at(native.ptr, contents)

    def _fill_at(self, address, contents):
        def fetch():
            result = np.empty(contents.nbytes, np.uint8)
            ok(cu.cuCtxSynchronize())
            if contents.nbytes:
                ok(cu.cuMemcpyDtoH(result, address, contents.nbytes))
            return result

        if contents.nbytes:
            ok(cu.cuMemcpyHtoD(address, contents.tobytes(), contents.nbytes))
            ok(cu.cuCtxSynchronize())
        return fetch


def on(*names):
    """Run a test on these rigs only."""
    return pytest.mark.parametrize("rig", names, indirect=True)
