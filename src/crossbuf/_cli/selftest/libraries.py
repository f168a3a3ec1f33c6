"""The array libraries, each reduced to the few calls that its check makes. All of this runs in the worker."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext, suppress
from ctypes import byref, c_int, c_longlong, c_void_p
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

import crossbuf

from ..clients.base import Host


class Library(ABC):
    """On a GPU it works on a new stream, so that a copy on the default stream is out of order."""

    module: str
    mutable = True
    # Where it is checked without being asked for by name. Importing a library takes seconds.
    usual_apis: tuple[str, ...] = ("cuda", "hip")
    # The library's own object for the device.
    spec: Any

    def __init__(self, guest: crossbuf.Device) -> None:
        self.lib = import_module(self.module)
        self.on_host = guest.api == "cpu"
        self.ordinal = getattr(guest._context, "ordinal", 0)
        self.options: dict[str, Any] = {}
        self.open(guest)

    @staticmethod
    @abstractmethod
    def apis(lib: Any) -> list[str]:
        """Those on which this installation has arrays."""

    @abstractmethod
    def open(self, guest: crossbuf.Device) -> None: ...

    def stream_current(self) -> AbstractContextManager[object]:
        return nullcontext()

    @abstractmethod
    def array(self, data: Host) -> Any: ...

    @abstractmethod
    def numpy(self, array: Any) -> Any: ...

    def view(self, lent: Any) -> Any:
        """What a block yields as the library's array, or `None` if it cannot take foreign memory."""
        return self.lib.from_dlpack(lent)

    def assign(self, target: Any, source: Any) -> None:
        target[...] = source

    def pointer(self, array: Any) -> int | None:
        return int(array.__cuda_array_interface__["data"][0])


class Torch(Library):
    module = "torch"
    usual_apis = ("cpu", "cuda", "hip")

    @staticmethod
    def apis(lib: Any) -> list[str]:
        return ["cpu", "hip" if lib.version.hip else "cuda"] if lib.cuda.is_available() else ["cpu"]

    def open(self, guest: crossbuf.Device) -> None:
        self.spec = self.lib.device("cpu" if self.on_host else f"cuda:{self.ordinal}")
        self._stream = None if self.on_host else self.lib.cuda.Stream(self.spec)

    def stream_current(self) -> Any:
        return nullcontext() if self.on_host else self.lib.cuda.stream(self._stream)

    def array(self, data: Host) -> Any:
        return self.lib.tensor(data, device=self.spec)

    def numpy(self, array: Any) -> Any:
        return array.cpu().numpy()


class CuPy(Library):
    module = "cupy"

    @staticmethod
    def apis(lib: Any) -> list[str]:
        return ["hip" if lib.cuda.runtime.is_hip else "cuda"] if lib.cuda.is_available() else []

    def open(self, guest: crossbuf.Device) -> None:
        self.spec = self.lib.cuda.Device(self.ordinal)
        with self.spec:
            self._stream = self.lib.cuda.Stream(non_blocking=True)

    def stream_current(self) -> Any:
        self.spec.use()
        return self._stream

    def array(self, data: Host) -> Any:
        return self.lib.asarray(data)

    def numpy(self, array: Any) -> Any:
        return array.get()

    def pointer(self, array: Any) -> int:
        return int(array.data.ptr)


class Jax(Library):
    module = "jax"
    mutable = False

    @staticmethod
    def apis(lib: Any) -> list[str]:
        if lib.default_backend() != "gpu":
            return ["cpu"]
        return ["cpu", "hip" if "rocm" in lib.devices()[0].client.platform_version else "cuda"]

    def open(self, guest: crossbuf.Device) -> None:
        devices = self.lib.local_devices(backend="cpu" if self.on_host else "gpu")
        self.spec = next(device for device in devices if device.local_hardware_id == self.ordinal)

    def array(self, data: Host) -> Any:
        return self.lib.device_put(data, self.spec) * 1

    def numpy(self, array: Any) -> Any:
        return np.array(array)

    def view(self, lent: Any) -> Any:
        return self.lib.numpy.from_dlpack(lent)


class Warp(Library):
    module = "warp"

    @staticmethod
    def apis(lib: Any) -> list[str]:
        return ["cpu", "cuda"] if lib.is_cuda_available() else ["cpu"]

    def open(self, guest: crossbuf.Device) -> None:
        self.spec = self.lib.get_device("cpu" if self.on_host else f"cuda:{self.ordinal}")
        self._stream = None if self.on_host else self.lib.Stream(self.spec)

    def stream_current(self) -> Any:
        return self.lib.ScopedStream(self._stream)

    def array(self, data: Host) -> Any:
        return self.lib.array(data, dtype=self.lib.dtype_from_numpy(data.dtype), device=self.spec)

    def numpy(self, array: Any) -> Any:
        return array.numpy()

    def assign(self, target: Any, source: Any) -> None:
        self.lib.copy(target, source)


class Numba(Library):
    module = "numba.cuda"

    @staticmethod
    def apis(lib: Any) -> list[str]:
        return ["cuda"] if lib.is_available() and lib.stream() else []

    def open(self, guest: crossbuf.Device) -> None:
        with self.stream_current():
            self.spec = self.lib.stream()

    def stream_current(self) -> Any:
        return self.lib.gpus[self.ordinal]

    def array(self, data: Host) -> Any:
        return self.lib.to_device(data, stream=self.spec)

    def numpy(self, array: Any) -> Any:
        data = array.copy_to_host(stream=self.spec)
        self.spec.synchronize()
        return data

    def view(self, lent: Any) -> Any:
        return self.lib.as_cuda_array(lent, sync=False)

    def assign(self, target: Any, source: Any) -> None:
        target.copy_to_device(source, stream=self.spec)


class CudaCore(Library):
    module = "cuda.core"

    @staticmethod
    def apis(lib: Any) -> list[str]:
        lib.Device().set_current()
        return ["cuda"]

    def open(self, guest: crossbuf.Device) -> None:
        self._device = self.lib.Device(self.ordinal)
        self._device.set_current()
        self.spec = self.options["stream"] = self._device.create_stream()

    def stream_current(self) -> Any:
        self._device.set_current()
        return nullcontext()

    def _viewed(self, buffer: Any, like: Any) -> Any:
        views = import_module("cuda.core.utils").StridedMemoryView
        return views.from_buffer(buffer, like.shape, dtype=like.dtype)

    def _on_host(self, data: Host) -> Any:
        return self.lib.Buffer.from_handle(data.ctypes.data, data.nbytes)

    def array(self, data: Host) -> Any:
        buffer = self._device.allocate(data.nbytes, stream=self.spec)
        buffer.copy_from(self._on_host(data), stream=self.spec)
        self.spec.sync()
        return self._viewed(buffer, data)

    def numpy(self, array: Any) -> Any:
        data = np.empty(array.shape, array.dtype)
        array.exporting_obj.copy_to(self._on_host(data), stream=self.spec)
        self.spec.sync()
        return data

    def view(self, lent: Any) -> Any:
        return self._viewed(self.lib.Buffer.from_handle(lent.ptr, lent.nbytes), lent)

    def assign(self, target: Any, source: Any) -> None:
        target.exporting_obj.copy_from(source.exporting_obj, stream=self.spec)

    def pointer(self, array: Any) -> int:
        return int(array.ptr)


class ArrayFire(Library):
    """Through the C API, since the constructors of its two Python packages differ."""

    module = "arrayfire"
    usual_apis = ("cuda", "opencl")

    @staticmethod
    def apis(lib: Any) -> list[str]:
        from ..._adapters import arrayfire_library as native

        found = []
        for backend in (native.CPU, native.CUDA, native.OPENCL):
            with suppress(crossbuf.DriverError):
                native.Library().call("af_set_backend", backend)
                found.append(native.NAMES[backend])
        return found

    def open(self, guest: crossbuf.Device) -> None:
        from ..._adapters.arrayfire_library import Library

        self.spec, self._native = guest, Library()

    def stream_current(self) -> Any:
        from ..._adapters.arrayfire_library import NAMES

        native, api = self._native, self.spec.api
        native.call("af_set_backend", next(number for number, name in NAMES.items() if name == api))
        if api == "opencl":
            native.adopt_queue(self.spec.native)
        elif api == "cuda":
            numbers = range(native.get(c_int, "af_get_device_count"))
            ordinals = [native.get(c_int, "afcu_get_native_id", number) for number in numbers]
            native.call("af_set_device", ordinals.index(self.ordinal))
        return nullcontext()

    def array(self, data: Host) -> Any:
        from ..._adapters.arrayfire import DTYPES

        array, columns = self.lib.Array(), np.asfortranarray(data)
        self._native.call("af_release_array", array.arr)
        form = data.ndim, (c_longlong * data.ndim)(*data.shape), DTYPES.index(data.dtype)
        self._native.call("af_create_array", byref(array.arr), c_void_p(columns.ctypes.data), *form)
        return array

    def numpy(self, array: Any) -> Any:
        from ..._adapters.arrayfire import DTYPES

        shape = self._native.per_axis("af_get_dims", array.arr)
        axes, code = (self._native.get(c_int, name, array.arr) for name in ("af_get_numdims", "af_get_type"))
        data = np.empty(shape[:axes], DTYPES[code], "F")
        self._native.call("af_get_data_ptr", c_void_p(data.ctypes.data), array.arr)
        return data

    def view(self, lent: Any) -> None:
        return None

    def pointer(self, array: Any) -> None:
        return None


KINDS: dict[str, type[Library]] = {
    "torch": Torch,
    "cupy": CuPy,
    "jax": Jax,
    "warp": Warp,
    "numba": Numba,
    "cuda.core": CudaCore,
    "arrayfire": ArrayFire,
}


def apis(name: str) -> list[str]:
    """Those on which the library can be checked: none if it is not installed."""
    kind = KINDS[name]
    try:
        return kind.apis(import_module(kind.module)) if _installed(kind.module) else []
    except Exception as error:
        raise crossbuf.Unsupported(f"{name} is installed, but does not start: {error}") from error


def _installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:
        return False


@cache
def opened(name: str, guest: crossbuf.Device) -> Library:
    return KINDS[name](guest)
