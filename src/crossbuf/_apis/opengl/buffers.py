"""OpenGL buffers."""

import ctypes
from typing import TYPE_CHECKING, Self

from ..._core.context import Queue
from ..._core.errors import StateError, Unsupported
from ..._core.hostmem import address_of, array_at, zeroed_pages
from ..._core.layout import Box, Bytes, Layout
from ..._core.lease import Lease
from ..._core.memory import GLObject, Memory
from ..._core.natives import GLBuffer
from ..._core.operations import Call, Operation, expect_in_cell, new_cell, pointer_to, python_operation
from . import constants as c
from .changes import Changes
from .driver import Driver
from .marks import mark
from .names import new_name

if TYPE_CHECKING:
    from ..._arrays.strided import Operand
    from .context import GLContext

READ_WRITE = c.MAP_READ_BIT | c.MAP_WRITE_BIT
PERSISTENT = READ_WRITE | c.MAP_PERSISTENT_BIT | c.MAP_COHERENT_BIT
# What mutable storage allows.
MUTABLE = READ_WRITE | c.DYNAMIC_STORAGE_BIT


def buffer_parameter(gl: Driver, name: int, parameter: int) -> int:
    if gl.has_named_calls:
        gl.GetNamedBufferParameteri64v(name, parameter, gl.int64)
    else:
        before = gl.integer(c.COPY_READ_BUFFER)
        gl.BindBuffer(c.COPY_READ_BUFFER, name)
        gl.GetBufferParameteri64v(c.COPY_READ_BUFFER, parameter, gl.int64)
        gl.BindBuffer(c.COPY_READ_BUFFER, before)
    return gl.int64[0]  # type: ignore[no-any-return]


class Buffer(Memory):
    """`size` and `flags` are those of the GL storage. Without a `lease`, the buffer is the user's."""

    context: "GLContext"
    # Whether its storage is another API's, so that `upload` often has to go by way of a copy.
    imported = False

    def __init__(
        self, context: "GLContext", layout: Layout, name: int, size: int, flags: int, lease: Lease | None
    ) -> None:
        super().__init__(context, layout)
        self.name = name
        self.size = size
        self.flags = flags
        self.lease = lease
        # Whether crossbuf has it mapped for the length of a block.
        self.lent = False
        self.label = f"buffer {name}"
        self._native = GLBuffer(name)
        self._mark: Call | None = None

    def sealed(self) -> Self:
        """Note that the storage is crossbuf's and immutable, so only its identity needs checking."""
        gl = self.context.gl
        if gl.has_labels:
            self._mark = mark(gl.ObjectLabel, gl.GetObjectLabel, c.BUFFER, self.name)
        return self

    def emit_checks(self) -> list[Operation]:
        context, gl, text = self.context, self.context.gl, f"check {self}"
        if self._mark:
            # No other context has an object with this label, so the context's own fingerprint adds nothing.
            return [
                context.emit_checks()[0],
                Operation(context, text, [self._mark._replace(otherwise=self._recheck)]),
            ]
        if not gl.has_named_calls:
            return [*context.emit_checks(), python_operation(context, text, self.check)]
        cell = new_cell()

        def has(key: int, value: int) -> Call:
            query = (gl.GetNamedBufferParameteri64v, self.name, key, pointer_to(cell, "int64_t *"))
            return expect_in_cell(value, cell, *query, otherwise=self._recheck)

        # If the buffer is gone, a query writes nothing.
        calls = [has(c.BUFFER_SIZE, self.size), *([] if self.lease else [has(c.BUFFER_MAPPED, 0)])]
        return [*context.emit_checks(), Operation(context, text, calls)]

    def _recheck(self, _: object) -> None:
        self.context.check()
        if not self.context.gl.IsBuffer(self.name):
            # The query failed. Any other pending error is the user's to find.
            self.context.gl.take_error()
        self.check()

    def native(self, queue: Queue) -> GLBuffer:
        return self._native

    def gl_object(self) -> GLObject:
        if not self.size:
            raise Unsupported("the buffer has no storage")
        return GLObject(self.name, 0, [self.lease], self.mapped)

    def check(self) -> None:
        gl = self.context.gl
        if not gl.IsBuffer(self.name):
            raise StateError(f"OpenGL buffer {self.name} was deleted. Close a resource before its object.")
        if (size := buffer_parameter(gl, self.name, c.BUFFER_SIZE)) != self.size:
            raise StateError(
                f"OpenGL buffer {self.name} went from {self.size} to {size} bytes. Close the resource "
                "before resizing its object, and share it again after."
            )
        if self.lease is None and not self.lent and self.mapped and not self._mapped_persistently:
            raise StateError(f"OpenGL buffer {self.name} is mapped by other code. Unmap it first.")

    @property
    def mapped(self) -> bool:
        return bool(buffer_parameter(self.context.gl, self.name, c.BUFFER_MAPPED))

    @property
    def _mapped_persistently(self) -> bool:
        return bool(
            buffer_parameter(self.context.gl, self.name, c.BUFFER_ACCESS_FLAGS) & c.MAP_PERSISTENT_BIT
        )

    def map(self, access: int) -> Bytes:
        gl = self.context.gl
        with Changes(gl, "glMapBufferRange") as changes:
            changes.bind(c.COPY_READ_BUFFER, self.name)
            address = gl.MapBufferRange(c.COPY_READ_BUFFER, 0, self.size, access)
        if not address:
            raise gl.gave_nothing("glMapBufferRange")
        return array_at(address, (self.size,), owner=self.lease)

    def unmap(self) -> None:
        gl = self.context.gl
        with Changes(gl, "glUnmapBuffer") as changes:
            changes.bind(c.COPY_READ_BUFFER, self.name)
            gl.UnmapBuffer(c.COPY_READ_BUFFER)

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        gl = self.context.gl
        self.context.barrier()
        # A driver may do glBufferSubData on the host, ahead of a semaphore. A copy waits its turn.
        direct = self.flags & c.DYNAMIC_STORAGE_BIT and self.name not in self.context.awaited_buffers
        if direct and gl.has_named_calls:
            gl.checked("NamedBufferSubData", self.name, box.x, box.width, address_of(rows))
        elif direct:
            with Changes(gl, "glBufferSubData") as changes:
                changes.bind(c.COPY_WRITE_BUFFER, self.name)
                gl.BufferSubData(c.COPY_WRITE_BUFFER, box.x, box.width, address_of(rows))
        else:
            carrier = mutable_buffer(self.context, self.layout, box.width, address_of(rows))
            self.copy_from(carrier.name, 0, box)
            carrier.discard()

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        gl = self.context.gl
        self.context.wait(queue)
        if gl.has_named_calls:
            gl.checked("GetNamedBufferSubData", self.name, box.x, box.width, address_of(rows))
            return
        if not gl.es:
            with Changes(gl, "glGetBufferSubData") as changes:
                changes.bind(c.COPY_READ_BUFFER, self.name)
                gl.GetBufferSubData(c.COPY_READ_BUFFER, box.x, box.width, address_of(rows))
            return
        # ES reads buffers only by mapping, which this one may not allow.
        carrier = mutable_buffer(self.context, self.layout, box.width, 0)
        carrier.copy_from(self.name, box.x, box._replace(x=0))
        ctypes.memmove(address_of(rows), address_of(carrier.map(c.MAP_READ_BIT)), box.width)
        carrier.discard()

    def emit_upload(self, rows: "Operand", box: Box, queue: Queue) -> list[Operation]:
        context, gl = self.context, self.context.gl
        if self.imported or not (gl.has_named_calls and self.flags & c.DYNAMIC_STORAGE_BIT):
            return super().emit_upload(rows, box, queue)
        calls = gl.checking("NamedBufferSubData", self.name, box.x, box.width, rows.address)
        before = context.emit_before_upload(context.awaited_buffers, self.name)
        return [*before, Operation(context, f"upload {self}", calls)]

    def emit_download(self, rows: "Operand", box: Box, queue: Queue) -> list[Operation]:
        context, gl = self.context, self.context.gl
        if not gl.has_named_calls:
            return super().emit_download(rows, box, queue)
        calls = gl.checking("GetNamedBufferSubData", self.name, box.x, box.width, rows.address)
        return [*context.emit_wait(queue), Operation(context, f"download {self}", calls)]

    def copy_from(self, source: int, source_offset: int, box: Box) -> None:
        gl = self.context.gl
        with Changes(gl, "glCopyBufferSubData") as changes:
            changes.bind(c.COPY_READ_BUFFER, source)
            changes.bind(c.COPY_WRITE_BUFFER, self.name)
            gl.CopyBufferSubData(c.COPY_READ_BUFFER, c.COPY_WRITE_BUFFER, source_offset, box.x, box.width)

    def discard(self) -> None:
        """Delete a buffer that no user has seen."""
        assert self.lease is not None
        self.lease.release()

    def close(self) -> None:
        if self.lent and not self.context.lost and self.context.gl.IsBuffer(self.name) and self.mapped:
            self.unmap()
        self.lent = False
        self.host = self.lease = None


def mutable_buffer(context: "GLContext", layout: Layout, size: int, contents: int) -> Buffer:
    gl = context.gl
    name, lease = new_name(context, "buffer")
    with Changes(gl, "glBufferData") as changes:
        changes.bind(c.COPY_WRITE_BUFFER, name)
        gl.BufferData(c.COPY_WRITE_BUFFER, size, contents, c.DYNAMIC_COPY)
    return Buffer(context, layout, name, size, MUTABLE, lease)


def allocate_buffer(context: "GLContext", layout: Layout, host_visible: bool) -> Buffer:
    gl = context.gl
    size = max(layout.nbytes, 1)
    # Pages that are only read cost the host no memory.
    zeros = zeroed_pages(size)
    if not (context.maps_persistently and (host_visible or context.software)):
        return mutable_buffer(context, layout, size, address_of(zeros))
    name, lease = new_name(context, "buffer")
    flags = PERSISTENT | c.DYNAMIC_STORAGE_BIT | c.CLIENT_STORAGE_BIT
    with Changes(gl, "glBufferStorage") as changes:
        changes.bind(c.COPY_WRITE_BUFFER, name)
        (gl.BufferStorageEXT if gl.es else gl.BufferStorage)(
            c.COPY_WRITE_BUFFER, size, address_of(zeros), flags
        )
    return Buffer(context, layout, name, size, flags, lease).sealed()
