"""Buffers and images."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from types import EllipsisType
from typing import Any, Literal, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._core.handles import Handle
from .._core.layout import ShapeLike
from .._core.native import extension
from .._core.stream_protocols import stream_handle
from .._routes.handle_sharing import Timepoint
from .._routes.route import Route
from . import copies
from .block import Batch, Block, Request, block_program, check_mode
from .device import Device
from .devices import DeviceSpec
from .results import Result
from .state import State
from .transfer import run_transfer

Mode = Literal["read", "readwrite", "overwrite"]
Channels = Literal["first", "last"] | None
Region = int | slice | EllipsisType | Sequence[int | slice | EllipsisType] | None


class Resource:
    """What buffers and images have in common. Get one from `share`, `buffer` or `image`."""

    __slots__ = ("__weakref__", "_state")

    def __init__(self, state: State) -> None:
        self._state = state

    @property
    def shape(self) -> tuple[int, ...]:
        return self._state.memory.layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._state.memory.layout.dtype

    @property
    def nbytes(self) -> int:
        return self._state.memory.layout.nbytes

    @property
    def home(self) -> Device:
        """The device that uses the resource outside `access` blocks."""
        return self._state.public_home

    @property
    def native(self) -> Any:
        """The home's own object, such as a `GLBuffer` with its `id`."""
        return self._state.native()

    @property
    def closed(self) -> bool:
        return self._state.ownership.closed

    def access(
        self,
        device: DeviceSpec,
        mode: Mode = "readwrite",
        *,
        stream: object = None,
        raw: bool = False,
        like: Any = None,
        wait: Timepoint | None = None,
        signal: Timepoint | None = None,
    ) -> AbstractContextManager[Any, None]:
        """Lend the resource to `device` for a `with` block.

        Entry orders the device's queue after the home's. Exit does the reverse.

        Args:
            device: The guest.
            mode: `"read"`, `"readwrite"`, or `"overwrite"`, which may discard the contents.
            stream: The CUDA or HIP stream or OpenCL queue to order, in place of the device's.
            raw: Give an image as a `CUarray`, `hipArray_t` or `pyopencl.Image`, not as an array.
            like: Any array of the library whose array the block is to give. A torch tensor has its
                version raised at the exit, so that a later `backward` through it raises.
            wait: For a resource shared by handle, a semaphore `Handle` and a value to wait for on entry.
            signal: Likewise, to signal on exit. Without one, exit waits on the host.

        Returns:
            A context manager. It yields a `numpy.ndarray` on the CPU, a `pyopencl.array.Array` on
            OpenCL, an array with DLPack, `__cuda_array_interface__`, `ptr` and `stream` on CUDA and
            HIP, and their own object on OpenGL, Vulkan and Direct3D 12.
        """
        if like is not None:
            from .like import LikeBlock, conversion

            block = self.access(device, mode, stream=stream, wait=wait, signal=signal)
            return LikeBlock(block, conversion(like, [self._state], device, mode, raw), listed=False)
        known = self._state.block_shortcuts
        if known and wait is None and signal is None:
            handle = None if stream is None else stream_handle(stream)
            if warm := extension.repeat_block(known, self, stream, device, mode, handle, raw):
                return warm  # type: ignore[no-any-return]
        if mode != "readwrite" and mode != "overwrite" and mode != "read":
            check_mode(mode)
        return Block(self, (device, mode, stream, raw), wait, signal)

    def _block(self, request: Request) -> Block:
        """The extension calls this if it finds the resource busy as it enters a block of its own."""
        return Block(self, request, None, None)

    def write(
        self,
        array: Any,
        *,
        device: DeviceSpec = None,
        flip: bool = False,
        channels: Channels = None,
        region: Region = None,
        field: str | None = None,
        value_range: tuple[float, float] | None = None,
        order: str | None = None,
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
        resize: Literal["nearest", "bilinear"] | None = None,
        axes: str | None = None,
        tiles: tuple[int, int] | None = None,
        stream: object = None,
        wait: Timepoint | None = None,
        signal: Timepoint | None = None,
    ) -> None:
        """Copy `array` in, converting it on its own device.

        Args:
            array: Of any library, device, strides, dtype and byte order; or a `YUV`, a resource or a `Frame`.
            device: Upload a host array to this device as it is, and convert it there.
            flip: Reverse the rows, within the region.
            channels: Whether an image array has its channels `"first"` or `"last"`, if both fit.
            region: Slices and integers that index the resource. The rest is preserved.
            field: One field of a structured buffer.
            value_range: The array's values for an image's black and white; 0 to 1 for floats.
            order: The array's channels, such as `"bgr"` or `"argb"`. `x` is padding.
            mean: The array holds `(value - mean) / std`. One number, or one for each of its channels.
            std: Likewise.
            resize: How to scale an array whose height and width are not the region's.
            axes: The array's axes, such as `"NCHW"`. N or D counts layers or tiles.
            tiles: The rows and columns of a grid of equal tiles, over which the array's first axis runs.
            stream: Where a device array's copy runs, in place of its library's current stream.
            wait: As for `access`.
            signal: As for `access`.
        """
        options = (flip, channels, region, field, value_range, order, mean, std, resize, axes, tiles)
        known, handle = self._state.transfer_shortcuts, None if stream is None else stream_handle(stream)
        if (
            known
            and device is None
            and extension.repeat_transfer(known, array, True, handle, wait, signal, options)
        ):
            return
        if hasattr(type(array), "_as_resource"):
            copies.copy(self, array, True, options, device, stream, wait, signal)
        else:
            run_transfer([self._state], array, True, options, device, stream, wait, signal)

    def read(
        self,
        out: Any = None,
        *,
        device: DeviceSpec = None,
        dtype: DTypeLike | None = None,
        like: Any = None,
        flip: bool = False,
        channels: Channels = None,
        region: Region = None,
        field: str | None = None,
        value_range: tuple[float, float] | None = None,
        order: str | None = None,
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
        resize: Literal["nearest", "bilinear"] | None = None,
        axes: str | None = None,
        tiles: tuple[int, int] | None = None,
        stream: object = None,
        wait: Timepoint | None = None,
        signal: Timepoint | None = None,
    ) -> Any:
        """Copy the contents out: the reverse of `write`, with the same options.

        Args:
            out: The array to fill, of any library and device; or a `YUV` or a resource.
            device: Without `out`, where to make the new array; NumPy by default.
            dtype: The new array's type: the resource's, or float32 with `value_range`, `mean` or `std`.
            like: An array, in whose library and on whose device to make the new one.

        Returns:
            `out`, or the new array.
        """
        options = (flip, channels, region, field, value_range, order, mean, std, resize, axes, tiles)
        if out is None:
            result = Result(device, dtype, like)
            return run_transfer([self._state], None, False, options, None, stream, wait, signal, result)
        if device is not None or dtype is not None or like is not None:
            Result(device, dtype, like).refuse_with_out()
        known, handle = self._state.transfer_shortcuts, None if stream is None else stream_handle(stream)
        if known and extension.repeat_transfer(known, out, False, handle, wait, signal, options):
            return out
        if isinstance(out, Resource):
            copies.copy(self, out, False, options, None, stream, wait, signal)
            return out
        if hasattr(type(out), "_as_resource"):
            raise ValueError("out cannot be written: a feed's frame is read-only.")
        return run_transfer([self._state], out, False, options, None, stream, wait, signal)

    def _as_resource(self) -> AbstractContextManager[Self]:
        """As a feed's frame gives its resource."""
        return nullcontext(self)

    def route(self, device: DeviceSpec, *, raw: bool = False) -> Route:
        """How `access` shares the resource with `device`, and why not in a better way."""
        state = self._state
        # A route that is already planned takes no driver call, so it can be asked for inside a block too.
        known = state.named.get(device) if isinstance(device, str) else state.device(device)
        if link := state.links.planned.get(known._context) if known else None:
            state.links.check_allowed(link, raw)
            return link.route(raw)

        def plan() -> Route:
            guest = state.device(device)
            return state.links.to(guest._context, guest._queue, raw).route(raw)

        return state.run(plan)

    def explain(self, device: DeviceSpec, mode: Mode = "readwrite") -> str:
        """What a block on `device` does as it is entered and left, one operation a line.

        The text is for people, and its wording may change.
        """
        check_mode(mode)
        return self._state.run(lambda: str(block_program(self._state, (device, mode, None, False))))

    def export(self, kind: str | None = None) -> Handle:
        """A new handle to the memory, for `from_handle` or another program. Close it when it has been used.

        From then on, use the resource only through `access`, `write` and `read`, even on its home.

        Args:
            kind: The kind of handle, if the resource can export several.
        """
        return self._state.run(lambda: self._state.export(kind))

    def resize(self, shape: ShapeLike, *, keep: bool = False) -> None:
        """Wait for all work, and replace the memory, and `native`, with zeros of a new shape.

        Args:
            keep: Keep the elements whose indices the new shape has too.
        """
        self._state.run(lambda: self._state.resize(shape, keep))

    def close(self) -> None:
        """Wait for all work, and free what crossbuf made. Closing twice is harmless."""
        state = self._state
        if not state.ownership.closed or state.pending_frees:
            state.run(state.close, closing=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_state"):
            self._state.close_later()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"A crossbuf.{type(self).__name__} cannot be copied or pickled. `read` gives its contents."
        )

    def __repr__(self) -> str:
        where = "closed" if self.closed else f"in {self._state.public_home._context}"
        return f"<crossbuf.{type(self).__name__} {self.shape} {self.dtype}, {where}>"


class Buffer(Resource):
    """Linear memory, of any shape and dtype."""

    __slots__ = ()


class Image(Resource):
    """Texels, as `(H, W)`, `(H, W, C)` or `(D, H, W, C)`. Row 0 is row 0 of the image's memory."""

    __slots__ = ()

    @property
    def normalized(self) -> bool:
        """Whether its integers stand for 0 to 1 or, if they are signed, -1 to 1."""
        return self._state.memory.layout.normalized


def access(
    resources: Iterable[Buffer | Image],
    device: DeviceSpec,
    mode: Mode = "readwrite",
    *,
    stream: object = None,
    raw: bool = False,
    like: Any = None,
    wait: Timepoint | None = None,
    signal: Timepoint | None = None,
) -> AbstractContextManager[list[Any], None]:
    """Lend several resources, in one hand-over for each home and route among them.

    The block gets a list. The rest is as for one resource.
    """
    if isinstance(resources, Resource):
        raise TypeError("crossbuf.access takes several resources. For one, call its own `access`.")
    listed = list(resources)
    for resource in listed:
        if not isinstance(resource, Resource):
            raise TypeError(f"crossbuf.access takes buffers and images, not {type(resource).__name__}.")
    if len(set(listed)) != len(listed):
        raise ValueError("A resource is listed twice.")
    check_mode(mode)
    batch = Batch(listed, (device, mode, stream, raw), wait, signal)
    if like is None:
        return batch
    from .like import LikeBlock, conversion

    states = [resource._state for resource in listed]
    return LikeBlock(batch, conversion(like, states, device, mode, raw), listed=True)
