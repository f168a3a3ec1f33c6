"""The calls that the shared logic makes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..._core import handles
from ..._core.cdata import new_integer
from ..._core.errors import Error, null_handle
from ..._core.ffi import Functions
from ..._core.layout import Box
from ..._core.operations import Call, Cell, expect_nonzero, expect_return, pointer_to

# An integer, or the binding's own object that converts to one. It is never null.
Opaque = Any

# The drivers agree on these numbers.
INVALID_VALUE, NOT_READY = 1, 600
LEGACY_STREAM, PER_THREAD_STREAM = 1, 2
HOST_PORTABLE, HOST_MAPPED = 1, 2
MEMORY_TYPES = {
    "opaque-fd": 1,
    handles.DMA_BUF: 1,
    "opaque-win32": 2,
    handles.KMT: 3,
    handles.D3D12_HEAP: 4,
    handles.D3D12_RESOURCE: 5,
}
SEMAPHORE_TYPES = {
    "binary-fd": 1,
    "binary-win32": 2,
    handles.BINARY_KMT: 3,
    handles.D3D12_FENCE: 4,
    "timeline-fd": 9,
    "timeline-win32": 10,
}
ARRAY_FORMATS = {"u1": 0x1, "u2": 0x2, "u4": 0x3, "i1": 0x8, "i2": 0x9, "i4": 0xA, "f2": 0x10, "f4": 0x20}
_ELEMENTS = {number: element for element, number in ARRAY_FORMATS.items()}


class Place(NamedTuple):
    """One end of a copy. `kind` is `"Host"`, `"Device"` or `"Array"`, as in the fields of a 3D copy."""

    kind: str
    handle: Any
    row_pitch: int = 0
    slice_pitch: int = 0

    def dense(self, row: int, box: Box) -> bool:
        rows_join = box.height == 1 or self.row_pitch == row
        return self.kind != "Array" and rows_join and (box.depth == 1 or self.slice_pitch == row * box.height)


class ArrayShape(NamedTuple):
    """`depth` is 0 unless it is a volume. `element` is a key of `ARRAY_FORMATS`."""

    width: int
    height: int
    depth: int
    element: str
    channels: int


def describe_array(description: Any, shape: ArrayShape) -> None:
    """Fill in what the drivers' 3D array descriptors have in common."""
    description.Width, description.Height, description.Depth = shape[:3]
    description.NumChannels = shape.channels


def described_shape(description: Any) -> ArrayShape:
    """The reverse of `describe_array`. `element` is empty for a format that crossbuf never asks for."""
    element = _ELEMENTS.get(int(description.Format), "")
    return ArrayShape(
        description.Width, description.Height, description.Depth, element, description.NumChannels
    )


def describe_handle(description: Any, kind: str, value: int) -> None:
    if kind in handles.FD_KINDS:
        description.handle.fd = value
    else:
        description.handle.win32.handle = value


class Driver(ABC):
    """Each method is a driver call or two on the current device, and raises `DriverError` if one fails.

    Those whose names end in -ing make no call, but give one for a program.
    """

    api: str
    # The API's name in messages.
    title: str
    # What the names of its functions start with.
    prefix: str
    dlpack_device: int
    # The handle of the legacy default stream.
    default_stream: int
    # The functions that programs call, by their names without the prefix.
    functions: Functions
    launch_function: str
    # The attribute of a pointer that is its device's number.
    ordinal_attribute: int
    # Whether asking for an event spoils a graph capture that its stream has begun since.
    query_spoils_capture = False

    @abstractmethod
    def failure(self, name: str, code: int) -> Error: ...

    def forget_error(self) -> None:  # noqa: B027
        """Clear the driver's record of the last error, if it keeps one."""

    def checked(self, name: str, *arguments: object) -> Call:
        return expect_return(
            0, getattr(self.functions, name), *arguments, otherwise=partial(self._fail, name)
        )

    def giving(self, cell: Cell, name: str, *arguments: object) -> Call:
        """A call that gives a handle or an address through its first parameter."""
        function = getattr(self.functions, name)
        return expect_nonzero(
            cell, function, pointer_to(cell), *arguments, otherwise=partial(self._fail, name)
        )

    def _fail(self, name: str, code: int) -> None:
        raise self.failure(name, code) if code else null_handle(self.api, self.prefix + name)

    @abstractmethod
    def device_count(self) -> int:
        """Raises `Unsupported` if the driver has no device."""

    @abstractmethod
    def current_device(self) -> int: ...

    def devices_of(self, pointers: Iterable[int]) -> list[int | None]:
        """None for an address that the driver does not know."""
        found: list[int | None] = []
        ordinal, ask = new_integer(), self.functions.PointerGetAttribute
        for pointer in pointers:
            code = ask(ordinal, self.ordinal_attribute, pointer) if 0 < pointer < 1 << 63 else INVALID_VALUE
            if code == INVALID_VALUE:
                self.forget_error()
            elif code:
                raise self.failure("PointerGetAttribute", code)
            found.append(None if code else ordinal[0])
        return found

    @abstractmethod
    def device_of_stream(self, stream: int) -> int: ...

    @abstractmethod
    def synchronize_device(self) -> None: ...

    @abstractmethod
    def synchronize(self, stream: int) -> None: ...

    def stream_done(self, stream: int) -> bool:
        code = self.functions.StreamQuery(stream)
        if code and code != NOT_READY:
            raise self.failure("StreamQuery", code)
        return not code

    @abstractmethod
    def is_capturing(self, stream: int) -> bool:
        """Whether work on the stream would join or spoil a graph capture. False after a failure."""

    @abstractmethod
    def exchange_capture_mode(self, mode: int) -> int:
        """Set the thread's mode, and return the one that it had. It does not raise."""

    @abstractmethod
    def new_stream(self) -> int:
        """One that does not synchronise with the legacy default stream."""

    @abstractmethod
    def new_event(self) -> int: ...

    def record(self, event: int, stream: int) -> None:
        if code := self.functions.EventRecord(event, stream):
            raise self.failure("EventRecord", code)

    @abstractmethod
    def wait_for_event(self, stream: int, event: int, flags: int) -> None: ...

    @abstractmethod
    def allocate(self, size: int) -> int: ...

    @abstractmethod
    def free(self, address: int) -> None: ...

    @abstractmethod
    def allocate_host(self, size: int, flags: int) -> int: ...

    @abstractmethod
    def free_host(self, address: int) -> None: ...

    @abstractmethod
    def register_host(self, address: int, size: int, flags: int) -> None: ...

    @abstractmethod
    def unregister_host(self, address: int) -> None: ...

    @abstractmethod
    def device_address(self, host: int) -> int: ...

    @abstractmethod
    def new_array(self, shape: ArrayShape) -> Opaque: ...

    @abstractmethod
    def destroy_array(self, array: Opaque) -> None: ...

    @abstractmethod
    def shape_of_array(self, array: Opaque) -> ArrayShape | None:
        """None if the driver will not say."""

    @abstractmethod
    def size_of_allocation(self, address: int) -> int | None:
        """None if the driver will not say."""

    @abstractmethod
    def fill(self, address: int, byte: int, size: int, stream: int) -> None: ...

    @abstractmethod
    def copy_bytes(self, source: Place, target: Place, size: int, stream: int) -> None: ...

    @abstractmethod
    def describe_copy(self, fields: dict[str, Any], source_kind: str, target_kind: str) -> Opaque:
        """The driver's structure for a 3D copy. `fields` has all of it but the two memory types."""

    @abstractmethod
    def field_of_copy(self, copy: Opaque, name: str) -> Cell: ...

    @abstractmethod
    def copy_box(self, copy: Opaque, stream: int) -> None: ...

    @abstractmethod
    def copying_box(self, copy: Opaque, stream: int) -> Call: ...

    @abstractmethod
    def copying_bytes(self, target: Cell, source: Cell, size: int, stream: int) -> Call: ...

    def launching(
        self, kernel: int, groups: Sequence[int], group_size: Sequence[int], stream: int, arguments: int
    ) -> Call:
        """In two dimensions. `arguments` is the address of an array of pointers to them."""
        return self.checked(self.launch_function, kernel, *groups, 1, *group_size, 1, 0, stream, arguments, 0)

    def destroy_surface(self, surface: int) -> None:
        raise NotImplementedError

    def array_for_users(self, array: int) -> Opaque:
        return array

    @abstractmethod
    def register_buffer(self, name: int) -> int: ...

    @abstractmethod
    def register_image(self, name: int, target: int) -> int: ...

    @abstractmethod
    def unregister(self, resource: int) -> None: ...

    @abstractmethod
    def import_memory(self, handle: handles.Handle) -> Opaque:
        """The handle stays the caller's."""

    @abstractmethod
    def destroy_import(self, imported: Opaque) -> None: ...

    @abstractmethod
    def imported_buffer(self, imported: Opaque, offset: int, size: int) -> int: ...

    @abstractmethod
    def imported_levels(self, imported: Opaque, offset: int, shape: ArrayShape, drawn_to: bool) -> Opaque:
        """A mipmapped array of one level."""

    @abstractmethod
    def first_level(self, levels: Opaque) -> Opaque: ...

    @abstractmethod
    def destroy_levels(self, levels: Opaque) -> None: ...

    @abstractmethod
    def import_semaphore(self, handle: handles.Handle) -> Opaque:
        """The handle stays the caller's."""

    @abstractmethod
    def destroy_semaphore(self, semaphore: Opaque) -> None: ...

    @abstractmethod
    def wait_for_semaphore(self, semaphore: Opaque, value: int, stream: int) -> None:
        """`value` is 0 for a binary one."""

    @abstractmethod
    def signal_semaphore(self, semaphore: Opaque, value: int, stream: int) -> None: ...
