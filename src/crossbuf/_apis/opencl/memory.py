"""OpenCL buffers and images."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import pyopencl as cl
import pyopencl.array

from ..._arrays.plan import identity_pass
from ..._core.errors import DriverError, Unsupported
from ..._core.layout import Box, Bytes, Layout
from ..._core.lease import Lease
from ..._core.memory import Memory
from ..._core.program import execute
from .binding import not_null, pyopencl_errors
from .queues import Queue

if TYPE_CHECKING:
    from .context import CLContext

_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}


class CLMemory(Memory):
    context: "CLContext"

    def __init__(self, context: "CLContext", layout: Layout, data: Any, lease: Lease | None) -> None:
        super().__init__(context, layout)
        self.data = data
        self.handle: int = data.int_ptr
        self.lease = lease
        # For an object that is shared with another API: whether OpenCL has it now.
        self.acquired = False

    def close(self) -> None:
        self.data = self.host = None
        if self.lease:
            self.lease.release()


def counted(context: "CLContext", kind: str) -> Lease:
    """pyopencl frees its objects once the user's arrays are gone too, so this only counts one."""
    return Lease(context, f"opencl {kind}", lambda: None)


class Buffer(CLMemory):
    # Where it is mapped, while the host has it.
    mapped_at = 0
    has_block_end = True
    _array: Any = None
    # The queues of the arrays that users were given, if those need to be known.
    given_to: set[Queue] | None = None

    def native(self, queue: Queue) -> Any:
        # Making an array takes longer than a hand-over does.
        if self._array is None or self._array.queue is not queue.native:
            data = self.data if self.layout.nbytes else None
            if self.given_to is not None:
                self.given_to.add(queue)
            self._array = pyopencl.array.Array(queue.native, self.layout.shape, self.layout.dtype, data=data)
        return self._array

    def end_block(self, native: Any, queue: Queue) -> None:
        if native.events:
            join_events(native, queue)
            native.events.clear()

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        self._transfer("EnqueueWriteBuffer", rows, box, queue)

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        self._transfer("EnqueueReadBuffer", rows, box, queue)

    def _transfer(self, call: str, rows: Bytes, box: Box, queue: Queue) -> None:
        layout = self.layout
        if (length := layout.run_length(box)) and rows.flags.c_contiguous:
            queue.transfer(call, self.handle, rows, self.context, self.offset + layout.offset(box), length)
        else:
            origins = (self._origin(box), [0, 0, 0], rows.shape[::-1])
            pitches = (layout.row_pitch, layout.slice_pitch, rows.strides[1], rows.strides[0])
            queue.transfer(f"{call}Rect", self.handle, rows, self.context, *origins, *pitches)

    def _origin(self, box: Box) -> list[int]:
        return [self.offset + box.x * self.layout.texel, box.y, box.z]

    def copy_from(self, source: "Buffer", box: Box, queue: Queue) -> None:
        layout, handles = self.layout, (source.handle, self.handle)
        if length := layout.run_length(box):
            start = layout.offset(box)
            queue.enqueue("EnqueueCopyBuffer", *handles, source.offset + start, self.offset + start, length)
        else:
            origins = (
                source._origin(box),
                self._origin(box),
                [box.width * layout.texel, box.height, box.depth],
            )
            queue.enqueue(
                "EnqueueCopyBufferRect", *handles, *origins, *(layout.row_pitch, layout.slice_pitch) * 2
            )

    def close(self) -> None:
        if self.mapped_at and not self.context.lost:
            # Releasing a buffer ends its mapping too, so a device that fails here loses nothing.
            with suppress(DriverError):
                execute(self.context.host_sharing.emit_to_device([self], self.context.default_queue))
                self.context.drain(self.context.default_queue)
        self._array = None
        super().close()


def join_events(array: Any, queue: Queue) -> None:
    """Order `queue` after the operations that pyopencl has recorded on `array`."""
    foreign = []
    for event in array.events:
        source = event.get_info(cl.event_info.COMMAND_QUEUE)
        if source is None or source.int_ptr != queue.handle:
            foreign.append(event.int_ptr)
            if source is not None:
                source.flush()
    if foreign:
        queue.barrier(foreign)


class Image(CLMemory):
    image = True
    # The driver stores the channels in another order than RGBA, so only a kernel may copy them.
    swizzled = False

    def native(self, queue: Queue) -> Any:
        return self.data

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        self._transfer("EnqueueWriteImage", rows, box, queue)

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        self._transfer("EnqueueReadImage", rows, box, queue)

    def _transfer(self, call: str, rows: Bytes, box: Box, queue: Queue) -> None:
        pitches = (rows.strides[1], rows.strides[0] if self.layout.volume else 0)
        queue.transfer(call, self.handle, rows, self.context, box[:3], box[3:], *pitches)

    def exchange(self, buffer: Buffer, box: Box, queue: Queue, *, fill: bool) -> None:
        """Copy from `buffer`, to `fill` the image, or else to it."""
        layout = self.layout
        if self.swizzled or (not layout.run_length(box) and self.context.converter.can_address(self)):
            step = identity_pass(layout, box, fill)
            self.context.converter.launcher(step, buffer, self, queue)(buffer)
            return
        # These calls take no pitch, so any other part goes row by row.
        parts = [box]
        if not layout.run_length(box):
            rows = ((y, z) for z in range(box.z, box.z + box.depth) for y in range(box.y, box.y + box.height))
            parts = [Box(box.x, y, z, box.width, 1, 1) for y, z in rows]
        for part in parts:
            start = buffer.offset + layout.offset(part)
            if fill:
                queue.enqueue(
                    "EnqueueCopyBufferToImage", buffer.handle, self.handle, start, part[:3], part[3:]
                )
            else:
                queue.enqueue(
                    "EnqueueCopyImageToBuffer", self.handle, buffer.handle, part[:3], part[3:], start
                )


def new_buffer(context: "CLContext", flags: int = 0, **source: object) -> Any:
    with pyopencl_errors():
        return not_null(
            cl.Buffer(context.cl_context, cl.mem_flags.READ_WRITE | flags, **source), "clCreateBuffer"
        )


def check_size(context: "CLContext", nbytes: int) -> None:
    if nbytes > (limit := context.cl_device.max_mem_alloc_size):
        raise Unsupported(f"{nbytes:,} bytes are past the limit of {context}, {limit:,} at a time.")


@contextmanager
def _allocating(context: "CLContext", nbytes: int) -> Iterator[int]:
    """Gives the flags for new memory, with which a CPU runtime allocates it while it can still refuse."""
    try:
        yield cl.mem_flags.ALLOC_HOST_PTR if context.is_cpu else 0
    except DriverError as error:
        if context.is_cpu and error.code == cl.status_code.OUT_OF_HOST_MEMORY:
            raise Unsupported(f"The host cannot allocate {nbytes:,} bytes.") from error
        raise


def empty_buffer(context: "CLContext", nbytes: int) -> Any:
    with _allocating(context, nbytes) as flags:
        return new_buffer(context, flags, size=nbytes)


def allocate_buffer(context: "CLContext", layout: Layout, queue: Queue) -> Buffer:
    size = max(layout.nbytes, 1)
    data = empty_buffer(context, size)
    queue.enqueue("EnqueueFillBuffer", data.int_ptr, b"\0", 1, 0, size)
    context.wait(queue)
    return Buffer(context, layout, data, counted(context, "buffer"))


def check_reach(data: Any, layout: Layout) -> None:
    """Refuse a buffer that a driver made of another API's memory, if it stops short of `layout`."""
    with pyopencl_errors():
        if data.size < layout.nbytes:
            raise Unsupported(f"OpenCL made a buffer of {data.size:,} bytes out of {layout.nbytes:,}")


def image_format(layout: Layout) -> Any:
    if layout.channels not in _ORDERS:
        raise Unsupported("OpenCL has no images of three channels. Leave out raw=True, or use four.")
    dtype = layout.dtype
    if dtype.kind == "f":
        kind = "FLOAT" if dtype.itemsize == 4 else "HALF_FLOAT"
    else:
        prefixes = {"u": "UNORM", "i": "SNORM"} if layout.normalized else {"u": "UNSIGNED", "i": "SIGNED"}
        kind = f"{prefixes[dtype.kind]}_INT{8 * dtype.itemsize}"
    return cl.ImageFormat(getattr(cl.channel_order, _ORDERS[layout.channels]), getattr(cl.channel_type, kind))


def allocate_image(context: "CLContext", layout: Layout) -> Image:
    if not context.cl_device.image_support:
        raise Unsupported(f"{context} has no images. Leave out raw=True.")
    size = layout.whole[3:] if layout.volume else layout.whole[3:5]
    format, kind = (
        image_format(layout),
        cl.mem_object_type.IMAGE3D if layout.volume else cl.mem_object_type.IMAGE2D,
    )
    with _allocating(context, layout.nbytes) as flags, pyopencl_errors():
        if format not in cl.get_supported_image_formats(context.cl_context, cl.mem_flags.READ_WRITE, kind):
            raise Unsupported(f"{context} has no images of format {format}. Leave out raw=True.")
        data = not_null(
            cl.create_image(context.cl_context, cl.mem_flags.READ_WRITE | flags, format, size),
            "clCreateImage",
        )
    return Image(context, layout, data, counted(context, "image"))
