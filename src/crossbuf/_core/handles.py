"""Typed operating-system handles to memory and semaphores."""

import operator
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cache
from typing import Any, NoReturn, Self

import numpy as np

from . import oshandles
from .errors import StateError, Unsupported
from .identity import Identity

WINDOWS = sys.platform == "win32"
OPAQUE, BINARY, TIMELINE = (
    f"{kind}-{'win32' if WINDOWS else 'fd'}" for kind in ("opaque", "binary", "timeline")
)
DMA_BUF, HOST, KMT = "dma-buf", "host", "opaque-win32-kmt"
BINARY_KMT = "binary-win32-kmt"
# Best first.
BINARY_KINDS = (BINARY, BINARY_KMT) if WINDOWS else (BINARY,)
# These are global names, which nobody closes or duplicates.
_KMT_KINDS = (KMT, BINARY_KMT)
D3D12_RESOURCE, D3D12_HEAP, D3D12_FENCE = "d3d12-resource", "d3d12-heap", "d3d12-fence"
D3D12_MEMORY = (D3D12_RESOURCE, D3D12_HEAP)
FD_KINDS = ("opaque-fd", DMA_BUF, "binary-fd", "timeline-fd")
MEMORY_KINDS = ("opaque-fd", DMA_BUF, "opaque-win32", KMT, *D3D12_MEMORY, HOST)
COUNTER_KINDS = ("timeline-fd", "timeline-win32", D3D12_FENCE)
_PUBLIC_KINDS = (*MEMORY_KINDS, *COUNTER_KINDS)
_KINDS = (*_PUBLIC_KINDS, "binary-fd", "binary-win32", BINARY_KMT)
_TILINGS = (None, "packed", "optimal", "linear", "drm")
VK_IMAGE_LAYOUT_GENERAL = 1

# The newest version of what crosses to another process. Version 2 adds `stored_channels`.
_FORMAT = 2


@dataclass(eq=False)
class Handle:
    """A handle to memory, for `from_handle`, or to a semaphore, for `wait=` and `signal=`.

    One that you make refers to your descriptor, which stays yours. One from `export`, or received
    through `multiprocessing`, has a descriptor of its own until it is closed or collected.

    Attributes:
        kind: `"opaque-fd"`, `"dma-buf"`, `"opaque-win32"`, `"opaque-win32-kmt"`, `"d3d12-resource"`,
            `"d3d12-heap"` or `"host"` (shared host memory); `"timeline-fd"`, `"timeline-win32"` or
            `"d3d12-fence"` for a semaphore.
        value: The file descriptor or Win32 handle.
        size: The whole allocation's size in bytes, which is often more than the data's.
        offset: Where the buffer or image starts in it.
        dedicated: Whether the allocation was made for this one buffer or image, as a
            `"d3d12-resource"` always is.
        tiling: `None` for a buffer. For an image, `"optimal"`, `"linear"`, `"drm"` (implied by
            `modifier`), or `"packed"`: rows one after another, as in an array.
        shape: The resource's shape, unless it is given to `from_handle`.
        dtype: Its dtype, likewise.
        normalized: As for `image`.
        device_uuid: The exporter's GPU, if known.
        device_luid: The same, as Windows names it.
        driver_uuid: The exporter's driver, if known.
        exporter: The exporting API. CUDA imports memory from `cuMemCreate` only if this is `"cuda"`.
        memory_type: A Vulkan exporter's memory type index.
        buffer_size: A Vulkan exporter's `VkBuffer` size, if it is dedicated and longer than the data.
        usage: A Vulkan exporter's usage flags; by default all that the format allows.
        layout: The `VkImageLayout` in which an image changes hands.
        drm_format: A dma-buf image's fourcc code, which implies its dtype and channels.
        modifier: Its DRM format modifier.
        row_pitch: Its bytes from one row to the next.
        stored_channels: 4 if `shape` has three channels and the image's format has four, of which crossbuf
            keeps the last opaque.
    """

    kind: str
    value: int
    size: int = 0
    _: KW_ONLY
    offset: int = 0
    dedicated: bool = False
    tiling: str | None = None
    shape: tuple[int, ...] | None = None
    dtype: np.dtype[Any] | None = None
    normalized: bool | None = None
    device_uuid: bytes | None = None
    device_luid: bytes | None = None
    driver_uuid: bytes | None = None
    exporter: str | None = None
    memory_type: int | None = None
    buffer_size: int | None = None
    usage: int | None = None
    layout: int = VK_IMAGE_LAYOUT_GENERAL
    drm_format: int | None = None
    modifier: int | None = None
    row_pitch: int | None = None
    stored_channels: int | None = None
    _owned: bool = field(default=False, init=False, repr=False)
    _closed: bool = field(default=False, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.kind not in _KINDS:
            raise ValueError(f"A handle's kind is one of {', '.join(_PUBLIC_KINDS)}; not {self.kind!r}.")
        self.dedicated = self.dedicated or self.kind == D3D12_RESOURCE
        if self.modifier is not None:
            self.tiling = self.tiling or "drm"
        if self.tiling not in _TILINGS:
            raise ValueError(f"tiling is one of {_TILINGS}, not {self.tiling!r}.")
        if self.stored_channels not in (None, 4):
            raise ValueError(f"stored_channels is 4 or None, not {self.stored_channels!r}.")
        for name, bits in _INTEGER_BITS.items():
            if (given := getattr(self, name)) is not None or name in ("value", "size", "offset", "layout"):
                if not hasattr(given, "__index__"):
                    raise TypeError(f"A handle's {name} is an integer, not {given!r}.")
                if not 0 <= operator.index(given) < 1 << bits:
                    raise ValueError(f"A handle's {name} cannot be {given}.")
                setattr(self, name, operator.index(given))
        _teach_multiprocessing()

    @property
    def closed(self) -> bool:
        return self._closed

    def close(self) -> None:
        """Close the descriptor, if it is this handle's own. What was imported from it lives on."""
        owned, self._owned, self._closed = self._owned, False, True
        if owned and self.kind not in _KMT_KINDS:
            oshandles.close(self.value)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "A Handle cannot be copied or pickled. `multiprocessing` can send it to another process."
        )


_INTEGER_BITS = {
    **dict.fromkeys(("size", "offset", "buffer_size", "row_pitch"), 48),
    "value": 63 if WINDOWS else 31,
    "memory_type": 5,
    "usage": 32,
    "layout": 31,
    "drm_format": 32,
    "modifier": 64,
}


def identity_of(handle: Handle) -> Identity:
    return Identity(handle.device_uuid, handle.device_luid)


def owning(handle: Handle) -> Handle:
    """Make `handle` the owner of its value."""
    handle._owned = True
    if handle.kind in FD_KINDS:
        oshandles.keep_from_children(handle.value)
    return handle


def duplicate(handle: Handle, **changes: Any) -> Handle:
    value = handle.value if handle.kind in _KMT_KINDS else oshandles.duplicate(handle.value)
    return owning(replace(handle, value=value, **changes))


def check_open(handle: Handle) -> None:
    """Raise unless the value is something that a driver could import."""
    if handle.closed:
        raise StateError("The handle is closed.")
    if handle.kind != HOST and (handle.kind in FD_KINDS) == WINDOWS:
        raise Unsupported(f"A handle of kind {handle.kind} has no meaning on this operating system.")
    if handle.kind not in _KMT_KINDS:
        oshandles.check(handle.value, handle.kind, handle.size)


@contextmanager
def consumed(handle: Handle) -> Iterator[int]:
    """A value for an import call that takes over a descriptor, but leaves a Win32 handle with its caller."""
    if handle.kind in FD_KINDS:
        with oshandles.given_away(handle.value) as descriptor:
            yield descriptor
    else:
        yield handle.value


@cache
def _teach_multiprocessing() -> None:
    from multiprocessing.reduction import ForkingPickler

    ForkingPickler.register(Handle, _send)


def _send(handle: Handle) -> tuple[Any, ...]:
    if handle.closed:
        raise StateError(
            "The handle was closed before it could be sent. A multiprocessing queue or pool sends it later, "
            "on another thread: keep it open until the other process has it, or put `resource.export()` "
            "there without closing it."
        )
    check_open(handle)
    described = {part.name: getattr(handle, part.name) for part in fields(handle) if part.init}
    sent = None if handle.kind in _KMT_KINDS else oshandles.for_sending(handle.value)
    if handle.stored_channels is None:
        # Any release can receive it then.
        del described["stored_channels"]
    return _receive, (1 if handle.stored_channels is None else 2, sent, described)


def _receive(version: int, sent: Any, described: dict[str, Any]) -> Handle:
    if sent is not None:
        described["value"] = sent.detach()
    if not 1 <= version <= _FORMAT:
        if sent is not None:
            oshandles.close(described["value"])
        raise Unsupported(
            f"The handle is in format {version}, from a newer crossbuf. This one reads up to {_FORMAT}."
        )
    return owning(Handle(**described))
