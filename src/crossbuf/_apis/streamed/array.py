"""The array that users get."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..._arrays import dlpack
from ..._arrays.strided import Recogniser, Strided
from ..._core.errors import StateError
from ..._core.layout import Layout, c_strides
from ..._core.untraced import hide_from_tracer
from .driver import LEGACY_STREAM

if TYPE_CHECKING:
    from .context import StreamedContext


class DeviceArray:
    """C-contiguous device memory, for `torch.from_dlpack`, `cupy.from_dlpack` and the like, or a kernel."""

    __slots__ = ("__weakref__", "_address", "_consumers", "_context", "_layout", "_lease", "_stream")

    def __init__(
        self, context: "StreamedContext", layout: Layout, address: int, stream: int, lease: object
    ) -> None:
        self._context = context
        self._layout = layout
        self._address = address
        self._stream = stream
        self._lease = lease
        # The other streams that were given the array.
        self._consumers: tuple[int, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._layout.dtype

    @property
    def nbytes(self) -> int:
        return self._layout.nbytes

    @property
    def stream(self) -> int:
        """The handle of the stream on which the memory is ready."""
        return self._stream

    @property
    def ptr(self) -> int:
        if not self._address:
            raise StateError("This array's `access` block has ended, and its memory is no longer mapped.")
        return self._address

    def __repr__(self) -> str:
        return f"<crossbuf array {self.shape} {self.dtype} on {self._context.api}:{self._context.ordinal}>"

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "data": (self.ptr if self.nbytes else 0, False),
            "strides": None,
            "stream": self._stream or LEGACY_STREAM,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._context.calls.dlpack_device, self._context.ordinal

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        device = self.__dlpack_device__()
        if copy or (dl_device is not None and tuple(dl_device) != device):
            raise BufferError("This array is exported in place only. Use the resource's `read` for a copy.")
        capsule = dlpack.export(self.ptr, self.shape, self.dtype, device, self._lease, max_version)
        consumer = stream if stream and stream != LEGACY_STREAM else self._context.default_queue
        if consumer not in (-1, self._stream):
            self._context.order(self._stream, consumer)
            if consumer not in self._consumers:
                self._consumers += (consumer,)
        return capsule

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        title = self._context.calls.title
        raise TypeError(f"This array is in {title} memory. Use the resource's `read` for a NumPy array.")

    def _crossbuf_strided(self) -> Strided:
        # Users may have queued work on any stream that was given the array.
        for consumer in self._consumers:
            self._context.order(consumer, self._stream)
        shape, dtype = self._layout.shape, self._layout.dtype
        strides = c_strides(shape, dtype.itemsize)
        described = Strided(self._context, None, self.ptr, shape, strides, dtype, self, self._stream, True)
        described.recogniser = _recogniser
        return described


def _recogniser(array: DeviceArray, _: Strided) -> Recogniser:
    form = array._context, array._layout, array._stream, ()

    def address_of(other: DeviceArray) -> int | None:
        alike = (other._context, other._layout, other._stream, other._consumers) == form
        return other._address if alike else None

    return Recogniser(address_of)


hide_from_tracer()
