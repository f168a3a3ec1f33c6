"""ArrayFire's C API, which both of its Python packages wrap.

Their own wrappers will not do: `arrayfire` 3.8 cuts OpenCL handles to 32 bits, and refuses OpenCL
calls through the unified library.
"""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_bool, c_int, c_longlong, c_void_p
from typing import Any

import arrayfire

from .. import _apis
from .._apis.cpu.context import HOST
from .._core.context import Context, Queue
from .._core.errors import DriverError, StateError, Unsupported

CPU, CUDA, OPENCL = 1, 2, 4
NAMES = {CPU: "cpu", CUDA: "cuda", OPENCL: "opencl", 8: "oneapi"}


class Library:
    """The native library that the Python package uses at present."""

    def __init__(self) -> None:
        classic = hasattr(arrayfire, "backend")
        self._functions = arrayfire.backend.get() if classic else arrayfire.get_backend().clib

    def call(self, name: str, *arguments: object) -> None:
        if code := getattr(self._functions, name)(*arguments):
            text = ctypes.c_char_p()
            self._functions.af_get_last_error(byref(text), byref(c_longlong()))
            message = (text.value or b"").decode(errors="replace").strip()
            self._functions.af_free_host(text)
            raise DriverError("arrayfire", name, code, message)

    def get(self, kind: Any, name: str, *arguments: object) -> Any:
        """The result that a function gives through its first parameter."""
        result = kind()
        self.call(name, byref(result), *arguments)
        return result.value

    def per_axis(self, name: str, array: c_void_p) -> list[int]:
        values = [c_longlong() for _ in range(4)]
        self.call(name, *map(byref, values), array)
        return [value.value for value in values]

    @property
    def backend(self) -> int:
        return int(self.get(c_int, "af_get_active_backend"))

    @contextmanager
    def at_home_of(self, array: c_void_p) -> Iterator[None]:
        """Make the array's back end and device active. On any other, ArrayFire refuses it or moves it."""
        with ExitStack() as restore:
            active, backend = self.backend, self.get(c_int, "af_get_backend_id", array)
            if backend != active:
                try:
                    self.call("af_set_backend", backend)
                except DriverError as error:
                    raise StateError(
                        f"The array belongs to ArrayFire's {NAMES[backend]} back end, and only its "
                        f"{NAMES[active]} library is in use. Call arrayfire.set_backend first."
                    ) from error
                restore.callback(self.call, "af_set_backend", active)
            active, device = self.get(c_int, "af_get_device"), self.get(c_int, "af_get_device_id", array)
            if device != active:
                self.call("af_set_device", device)
                restore.callback(self.call, "af_set_device", active)
            yield

    def active_queue(self) -> tuple[Context, Queue]:
        backend = self.backend
        if backend == CPU:
            return HOST, None
        if backend == CUDA:
            # ArrayFire numbers devices by speed.
            device = self.get(c_int, "af_get_device")
            context = _apis.load("cuda").numbered(self.get(c_int, "afcu_get_native_id", device))
            return context, context.queue_for(self.get(c_void_p, "afcu_get_stream", device) or 0)
        if backend == OPENCL:
            opencl = _apis.load("opencl")
            import pyopencl

            handle = self.get(c_void_p, "afcl_get_queue", c_bool(False))
            queue = pyopencl.CommandQueue.from_int_ptr(handle, retain=True)
            owner = opencl.context_of_queue(queue)
            return owner, owner.wrap_queue(queue)
        raise Unsupported(f"crossbuf cannot reach ArrayFire's {NAMES.get(backend, backend)} back end.")

    def adopt_queue(self, queue: Any) -> None:
        """Make the context of a `pyopencl.CommandQueue` ArrayFire's active device."""
        place = c_void_p(queue.device.int_ptr), c_void_p(queue.context.int_ptr)
        try:
            self.call("afcl_set_device_context", *place)
        except DriverError:
            # Adding a context twice would use up one more of ArrayFire's 32 device slots.
            self.call("afcl_add_device_context", *place, c_void_p(queue.int_ptr))
            self.call("afcl_set_device_context", *place)
