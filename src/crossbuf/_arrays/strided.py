"""Any library's array, reduced to where its elements are."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._core.context import Context, Queue
from .._core.memory import Memory
from .._core.operations import new_cell
from .colour import Colour
from .views import View, share_bytes


class Planes(NamedTuple):
    """A YUV picture: luma, and then U and V, in two planes or interleaved in one."""

    planes: tuple["Strided", ...]
    colour: Colour

    @property
    def chroma(self) -> tuple["Strided", "Strided"]:
        """The planes that hold U and V."""
        return self.planes[1], self.planes[-1]

    def views(self) -> tuple[View, ...]:
        return tuple(plane.view() for plane in self.planes)

    def form(self) -> object:
        """What a compiled program depends on."""
        forms = [(p.shape, p.strides, p.offset % 4, type(p.data), p.queue) for p in self.planes[1:]]
        return self.colour, *forms

    def overlap(self) -> bool:
        """Whether two planes have a byte in common. They may well be interleaved, or lie side by side."""
        for first, second in combinations(self.planes, 2):
            (data, start), (other, other_start) = first.start(), second.start()
            if data == other and share_bytes(first.view(), second.view(other_start - start)):
                return True
        return False


class Pixels(NamedTuple):
    """What an `(H, W, C)` array's numbers mean, where its library says so. Grey has no `order`."""

    order: str | None
    white: int


class Recogniser(NamedTuple):
    """A quick way to see that another array of a type would be described as one was, but for its address."""

    # Gives the address, or `None` if the array differs. It may raise instead.
    address_of: Callable[[Any], int | None]
    on_written: Callable[[Any], object] | None = None


@dataclass(slots=True, eq=False, repr=False)
class Strided:
    """The first element lies `offset` bytes into the API's buffer object `data`, or at that address."""

    context: Context
    data: Any
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    owner: Any
    queue: Queue = None
    # Whether the array's library goes on to use it on `queue`, so that the host need not wait.
    ordered: bool = False
    # Why the array cannot be written, if it cannot.
    read_only: str | None = None
    # NumPy has no such dtype: `dtype` is then uint16.
    bfloat16: bool = False
    on_written: Callable[[], None] | None = None
    # If this is a copy on the host: the device, which crossbuf cannot reach, that has the user's array.
    copied_from: str | None = None
    # If `data` is a part of another buffer object: that object, and where in it the part starts.
    parent: tuple[Any, int] | None = None
    # Given the user's array and this description, it makes what lets later calls skip `describe`.
    recogniser: "Callable[[Any, Strided], Recogniser | None] | None" = None
    # If this is a YUV picture's luma, standing for all of its planes.
    yuv: Planes | None = None
    # If this is a video frame of RGB or grey.
    pixels: Pixels | None = None

    @property
    def planes(self) -> tuple["Strided", ...]:
        return self.yuv.planes if self.yuv else (self,)

    @property
    def colour_frame_size(self) -> tuple[int, ...] | None:
        """For a video frame that only a colour image can make sense of, its shape without channels."""
        if self.yuv:
            return self.shape
        return self.shape[:-1] if self.pixels and self.pixels.order else None

    def view(self, offset: int = 0) -> View:
        return View(self.shape, self.strides, self.dtype, offset)

    def start(self) -> tuple[Any, int]:
        """The outermost buffer object, and where in it the first element lies."""
        data, start = self.parent or (self.data, 0)
        return data, start + self.offset

    def extent(self) -> tuple[int, int]:
        """The offsets of the lowest byte, and of the one after the highest."""
        if 0 in self.shape:
            return self.offset, self.offset
        low = high = self.offset
        for count, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                low += (count - 1) * stride
            else:
                high += (count - 1) * stride
        return low, high + self.dtype.itemsize

    def overlaps(self, memory: Memory) -> bool:
        if self.yuv:
            return any(plane.overlaps(memory) for plane in self.yuv.planes)
        data, start = self.parent or (self.data, 0)
        if memory.image or not memory.stable or data != memory.data:
            return False
        low, high = self.extent()
        return start + low < memory.offset + memory.layout.nbytes and memory.offset < start + high


class Operand:
    """The user's array, as a compiled `write` or `read` refers to it. Each call fills it in anew.

    Attributes:
        array: Its description. A call that takes a shortcut has none, so operations on the host and on
            streams use it only while they are emitted.
        address: Its `offset`, for driver calls.
        owner: What keeps its memory allocated. Like `array`, it is `None` between calls.
        chroma: For YUV, the offsets of the planes that hold U and V.
    """

    __slots__ = ("address", "array", "chroma", "owner")

    def __init__(self, array: Any = None, address: int = 0, owner: object = None) -> None:
        self.array = array
        self.address = new_cell(address)
        self.owner = owner
        self.chroma = (new_cell(), new_cell()) if getattr(array, "yuv", None) else ()

    def fill(self, array: Strided) -> None:
        self.array, self.owner = array, array.owner
        self.address[()] = array.offset
        if array.yuv:
            for cell, plane in zip(self.chroma, array.yuv.chroma, strict=True):
                cell[()] = plane.offset

    def clear(self) -> None:
        self.array = self.owner = None
