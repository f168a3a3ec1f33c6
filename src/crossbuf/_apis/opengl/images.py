"""What textures and framebuffer attachments have in common: reading and filling them."""

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._core.context import Queue
from ..._core.errors import Unsupported
from ..._core.layout import Box, Bytes, Layout
from ..._core.lease import Lease
from ..._core.memory import Memory
from ..._core.operations import Call, Operation, python_operation
from . import constants as c
from .buffers import Buffer
from .changes import Changes
from .formats import Format
from .names import new_name
from .pixels import Pixels, set_packing

if TYPE_CHECKING:
    from .context import GLContext

_SCALARS = {c.UNSIGNED_BYTE: "u1", c.UNSIGNED_SHORT: "u2", c.UNSIGNED_INT: "u4", c.INT: "i4", c.FLOAT: "f4"}


class Image(Memory):
    image = True
    context: "GLContext"

    def __init__(self, context: "GLContext", layout: Layout, format: Format, native: Any) -> None:
        super().__init__(context, layout)
        self.format = format
        self.shared_as = native
        # For an image that was shared as a framebuffer's attachment.
        self.check_attached: Callable[[], None] | None = None
        # The same check as a program's calls.
        self.checking_attached: list[Call] = []
        self.leases: list[Lease] = []
        self._framebuffer = 0
        self._read_arguments: tuple[int, int] | None = None
        if context.gl.es and format.depth:
            self.read_only = "OpenGL ES cannot fill a depth image from floats"

    def native(self, queue: Queue) -> Any:
        return self.shared_as

    def check(self) -> None:
        if self.check_attached:
            self.check_attached()

    def emit_checks(self) -> list[Operation]:
        return [*self.context.emit_checks(), python_operation(self.context, f"check {self}", self.check)]

    @abstractmethod
    def unpack(self, pixels: Pixels, box: Box) -> None:
        """Fill `box` from `pixels`."""

    @abstractmethod
    def pack(self, pixels: Pixels, box: Box, arguments: tuple[int, int]) -> None:
        """Fill `pixels` from `box`, in the given `format` and `type`."""

    @abstractmethod
    def attach(self, binding: int, layer: int) -> None:
        """Attach a slice to the framebuffer that is bound at `binding`."""

    def packs(self, box: Box) -> bool:
        """Whether `pack` takes this box. It always takes the whole image."""
        return True

    @property
    def attachment(self) -> int:
        if self.format.stencil:
            return c.DEPTH_STENCIL_ATTACHMENT
        return c.DEPTH_ATTACHMENT if self.format.depth else c.COLOR_ATTACHMENT0

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        self.context.barrier()
        self.unpack(Pixels.of(rows), box)

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        self.context.wait(queue)
        arguments = self.read_arguments()
        if arguments != (self.format.components, self.format.scalar):
            self._download_widened(rows, box, arguments)
        elif self.packs(box):
            self.pack(Pixels.of(rows), box, arguments)
        else:
            whole, layout = np.empty(self.layout.nbytes, np.uint8), self.layout
            self.pack(Pixels.of(layout.rows(whole, layout.whole)), layout.whole, arguments)
            rows[...] = layout.rows(whole, box)

    def _download_widened(self, rows: Bytes, box: Box, arguments: tuple[int, int]) -> None:
        format = self.format
        wide = np.empty((box.depth, box.height, box.width, 1 if format.depth else 4), _SCALARS[arguments[1]])
        self.pack(Pixels.of(wide.view(np.uint8).reshape(box.depth, box.height, -1)), box, arguments)
        values = wide[..., : format.channels] / 0xFFFFFFFF if format.depth else wide[..., : format.channels]
        rows[...] = values.astype(format.dtype, order="C").view(np.uint8).reshape(rows.shape)

    def copy_from(self, buffer: Buffer, box: Box) -> None:
        self.unpack(self._pixels_in(buffer, box), box)

    def copy_to(self, buffer: Buffer, box: Box) -> None:
        box = box if self.packs(box) else self.layout.whole
        self.pack(self._pixels_in(buffer, box), box, self.read_arguments())

    def _pixels_in(self, buffer: Buffer, box: Box) -> Pixels:
        return Pixels(buffer.name, self.layout.offset(box), self.layout.row_pitch, self.layout.slice_pitch)

    def check_copyable(self) -> None:
        if self.read_arguments() != (self.format.components, self.format.scalar):
            raise Unsupported("this OpenGL ES driver reads the image's format only widened, on the host")

    def read_arguments(self) -> tuple[int, int]:
        """The `format` and `type` to read in. ES offers few, and they may be wider than the texels."""
        if self._read_arguments is None:
            exact = (self.format.components, self.format.scalar)
            self._read_arguments = self._es_read_arguments(exact) if self.context.gl.es else exact
        return self._read_arguments

    def _es_read_arguments(self, exact: tuple[int, int]) -> tuple[int, int]:
        gl, format = self.context.gl, self.format
        if format.depth:
            if "GL_NV_read_depth" not in gl.extensions:
                raise Unsupported("this OpenGL ES driver cannot read depth: it lacks GL_NV_read_depth")
            floats = format.internal in (c.DEPTH_COMPONENT32F, c.DEPTH32F_STENCIL8)
            return exact if floats else (c.DEPTH_COMPONENT, c.UNSIGNED_INT)
        if format.normalized and format.dtype.kind == "i":
            raise Unsupported("OpenGL ES may clamp a signed normalised format's negative values on reading")
        with Changes(gl, "glGetIntegerv") as changes:
            self.bind_for_reading(changes, 0)
            offered = (
                gl.integer(c.IMPLEMENTATION_COLOR_READ_FORMAT),
                gl.integer(c.IMPLEMENTATION_COLOR_READ_TYPE),
            )
        if offered == exact:
            return exact
        if format.integer:
            return c.RGBA_INTEGER, c.INT if format.dtype.kind == "i" else c.UNSIGNED_INT
        return c.RGBA, c.FLOAT if format.dtype.kind == "f" else format.scalar

    def bind_for_reading(self, changes: Changes, layer: int) -> None:
        self.bind_framebuffer(changes, c.READ_FRAMEBUFFER, layer)

    def bind_framebuffer(self, changes: Changes, binding: int, layer: int = 0) -> None:
        """Bind a framebuffer of our own with one slice attached, so that the user's stay untouched."""
        gl = self.context.gl
        fresh = not self._framebuffer
        if fresh:
            name, lease = new_name(self.context, "framebuffer")
            self.leases.append(lease)
            self._framebuffer = name
        if fresh and self.format.depth:
            changes.bind(c.READ_FRAMEBUFFER, self._framebuffer)
            gl.ReadBuffer(c.NONE)
            with Changes(gl, "glDrawBuffers") as drawing:
                drawing.bind(c.DRAW_FRAMEBUFFER, self._framebuffer)
                gl.DrawBuffers(1, [c.NONE])
        changes.bind(binding, self._framebuffer)
        self.attach(binding, layer)
        if gl.CheckFramebufferStatus(binding) != c.FRAMEBUFFER_COMPLETE:
            raise Unsupported(
                f"the driver cannot attach format 0x{self.format.internal:04X} to a framebuffer"
            )

    def blit_from(self, source: "Image", box: Box) -> None:
        """Copy a 2D image's part of `box` to the box's first slice. A stencil is left alone."""
        gl = self.context.gl
        with Changes(gl, "glBlitFramebuffer") as changes:
            self.bind_framebuffer(changes, c.DRAW_FRAMEBUFFER, box.z)
            source.bind_framebuffer(changes, c.READ_FRAMEBUFFER)
            changes.disable(c.SCISSOR_TEST)
            if self.context.has_rasterizer_discard:
                changes.disable(c.RASTERIZER_DISCARD)
            if not gl.es:
                changes.disable(c.FRAMEBUFFER_SRGB)
            corners = (box.x, box.y, box.x + box.width, box.y + box.height)
            mask = c.DEPTH_BUFFER_BIT if self.format.depth else c.COLOR_BUFFER_BIT
            gl.BlitFramebuffer(*corners, *corners, mask, c.NEAREST)

    def read_pixels(self, pixels: Pixels, box: Box, arguments: tuple[int, int]) -> None:
        gl = self.context.gl
        for index in range(box.depth):
            with Changes(gl, "glReadPixels") as changes:
                self.bind_for_reading(changes, box.z + index)
                set_packing(gl, changes, pixels, self._texel_size(arguments))
                if not gl.es:
                    changes.disable(c.FRAMEBUFFER_SRGB)
                    changes.set(gl.ClampColor, c.CLAMP_READ_COLOR, 0)
                gl.ReadPixels(box.x, box.y, box.width, box.height, *arguments, pixels.slice(index).start)

    def _texel_size(self, arguments: tuple[int, int]) -> int:
        if self.format.depth or arguments == (self.format.components, self.format.scalar):
            return self.layout.texel
        return 4 * np.dtype(_SCALARS[arguments[1]]).itemsize

    def close(self) -> None:
        while self.leases:
            self.leases.pop().release()
