"""HIP's party, on the stand-in's library through ctypes."""

import ctypes
import functools
import math
from contextlib import contextmanager
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p

import numpy as np

import crossbuf
from crossbuf._apis import hip as package
from tests.standins.hip import ARCHITECTURE, load

from .cuda import _SOURCE, CudaArray
from .party import Party, pattern

_NON_BLOCKING, _INFER_DIRECTION = 1, 4


class Runtime:
    """`runtime.Malloc(...)` calls hipMalloc, which must succeed. Integers are passed in 64 bits."""

    def __init__(self, major):
        self.major = major
        self.standin = load(major)
        self.library = ctypes.CDLL(f"libamdhip64.so.{major}")

    def code_of(self, name, *arguments):
        wide = [c_size_t(value) if isinstance(value, int) else value for value in arguments]
        return getattr(self.library, f"hip{name}")(*wide)

    def __getattr__(self, name):
        def checked(*arguments):
            assert (code := self.code_of(name, *arguments)) == 0, f"hip{name} gave {code}"

        return checked

    def make(self, name, *arguments):
        made = c_size_t()
        getattr(self, name)(byref(made), *arguments)
        return made.value

    @contextmanager
    def on(self, ordinal):
        previous = self.make("GetDevice")
        self.SetDevice(ordinal)
        try:
            yield
        finally:
            self.SetDevice(previous)

    def array_copy(self, source, target, shape):
        """An integer is a hipArray_t."""
        old = self.major == 5
        extent, (linear, array) = (c_uint, (1, 2)) if old else (c_size_t, (2, 10))
        row = math.prod(shape[1:])
        members = []
        for end in (source, target):
            where = (array, 0, 0, end) if isinstance(end, int) else (linear, 0, end.ptr, 0)
            members += [extent(0)] * 4 + [c_int(where[0]), *map(c_void_p, where[1:])]
            members += [extent(row), extent(shape[0])]
        members += [extent(row), extent(shape[0]), extent(1)]
        fields = [(f"member{index}", type(member)) for index, member in enumerate(members)]
        return type("Copy", (ctypes.Structure,), {"_fields_": fields})(*members)


@functools.cache
def _kernel(runtime, ordinal):
    rtc, program, code = ctypes.CDLL(f"libhiprtc.so.{runtime.major}"), c_void_p(), (ctypes.c_char * 4096)()
    options = (ctypes.c_char_p * 1)(f"--offload-arch={ARCHITECTURE}".encode())
    assert rtc.hiprtcCreateProgram(byref(program), _SOURCE.encode(), b"party", 0, None, None) == 0
    assert rtc.hiprtcCompileProgram(program, 1, options) == rtc.hiprtcGetCode(program, code) == 0
    with runtime.on(ordinal):
        return runtime.make("ModuleGetFunction", runtime.make("ModuleLoadData", code), b"slow_copy")


class HipParty(Party):
    """Works on the null stream, or on one of its own that does not synchronise with that."""

    def __init__(self, cleanup, runtime, ordinal=0, *, own_stream=False):
        super().__init__(cleanup)
        self._hip = runtime
        self._ordinal = ordinal
        self._made = []
        cleanup.callback(self._free)
        self._uploads = self._own("StreamCreateWithFlags", _NON_BLOCKING, "StreamDestroy")
        self.stream = self._own("StreamCreateWithFlags", _NON_BLOCKING, "StreamDestroy") if own_stream else 0
        # Beside CUDA's stand-in, a bare stream object would be taken for one of CUDA's.
        named = crossbuf.Device(*package.context_of_stream(self.stream)) if own_stream else None
        self.spec = named or f"hip:{ordinal}"

    def _own(self, create, argument, destroy):
        with self._hip.on(self._ordinal):
            self._made.append((destroy, self._hip.make(create, argument)))
        return self._made[-1][1]

    def _free(self):
        with self._hip.on(self._ordinal):
            self._hip.DeviceSynchronize()
            for destroy, handle in reversed(self._made):
                getattr(self._hip, destroy)(handle)

    def _move(self, target, source, size, stream):
        with self._hip.on(self._ordinal):
            self._hip.MemcpyAsync(target, source, size, _INFER_DIRECTION, stream)
            self._hip.StreamSynchronize(stream)

    def new(self, data, like=None):
        data, pointer = np.ascontiguousarray(data), self._own("Malloc", data.nbytes, "Free")
        self._move(pointer, data.ctypes.data, data.nbytes, self._uploads)
        array = CudaArray(pointer, data.shape, self.stream or 1)
        array.__cuda_array_interface__["typestr"] = data.dtype.str
        return array

    def copy(self, source, target, shape):
        pointers = [end.ptr for end in (source, target) if not isinstance(end, int)]
        size = math.prod(shape) if len(pointers) == 2 else 0
        values = (c_size_t * 4)(pointers[0], pointers[-1], size, 20_000 * self.slowness)
        arguments = (c_size_t * 4)(*(ctypes.addressof(values) + 8 * index for index in range(4)))
        kernel = _kernel(self._hip, self._ordinal)
        with self._hip.on(self._ordinal):
            self._hip.ModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, self.stream, arguments, 0)
            if not size:
                self._hip.DrvMemcpy3DAsync(byref(self._hip.array_copy(source, target, shape)), self.stream)

    @contextmanager
    def stalled(self):
        self.start_reading(self.new(pattern(0)))
        self._hip.standin.hang()
        try:
            yield
        finally:
            self._hip.standin.hang(False)

    def download(self, own, shape, dtype=np.uint8):
        data = np.empty(shape, dtype)
        self._move(data.ctypes.data, own.ptr, data.nbytes, self.stream)
        return data
