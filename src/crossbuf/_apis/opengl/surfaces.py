"""Images that only a framebuffer reaches: renderbuffers, multisampled textures and the window."""

from functools import partial
from typing import TYPE_CHECKING, Any

from ..._core.context import Queue
from ..._core.errors import StateError, Unsupported
from ..._core.layout import Box, Layout
from ..._core.memory import GLObject
from ..._core.natives import GLFramebuffer, GLRenderbuffer, GLTexture
from ..._core.operations import Operation, expect_in_cell, new_cell, pointer_to, unchecked_call
from . import constants as c
from .changes import Changes, binding, setting
from .driver import Driver
from .formats import Format
from .pixels import Pixels
from .textures import CarriedImage, Storage, check_storage, describe_texture, emit_packing

if TYPE_CHECKING:
    from ..._arrays.strided import Operand
    from .context import GLContext

_STORAGE_KEYS = (
    c.RENDERBUFFER_WIDTH,
    c.RENDERBUFFER_HEIGHT,
    c.RENDERBUFFER_INTERNAL_FORMAT,
    c.RENDERBUFFER_SAMPLES,
)


def describe_renderbuffer(gl: Driver, name: int) -> tuple[Storage | None, int]:
    """Its storage, or `None` if there is no such renderbuffer, and its sample count."""
    if not gl.IsRenderbuffer(name):
        return None, 0
    with Changes(gl, "glGetRenderbufferParameteriv") as changes:
        changes.bind(c.RENDERBUFFER, name)
        width, height, internal, samples = (
            gl.query(gl.GetRenderbufferParameteriv, c.RENDERBUFFER, key) for key in _STORAGE_KEYS
        )
    return Storage(width, height, 1, internal), samples


class Surface(CarriedImage):
    """Filled, and resolved if it is multisampled, by a blit from or to a texture of its format."""

    copy_steps = 2

    def __init__(
        self, context: "GLContext", layout: Layout, format: Format, native: Any, multisampled: bool
    ) -> None:
        super().__init__(context, layout, format, native)
        self.name: int = native.id
        self._multisampled = multisampled
        if multisampled:
            self.read_only = "a multisampled image can only be read"

    def gl_object(self) -> GLObject:
        raise Unsupported(
            f"{'a multisampled image' if self._multisampled else 'a window'} cannot be registered"
        )

    def bind_for_reading(self, changes: Changes, layer: int) -> None:
        (self._carrier if self._multisampled else self).bind_framebuffer(changes, c.READ_FRAMEBUFFER)

    def pack(self, pixels: Pixels, box: Box, arguments: tuple[int, int]) -> None:
        if self._multisampled:
            self._carrier.blit_from(self, box)
        self.read_pixels(pixels, box, arguments)

    def unpack(self, pixels: Pixels, box: Box) -> None:
        self.unpack_by_blit(pixels, box)


class Renderbuffer(Surface):
    def __init__(self, context: "GLContext", layout: Layout, format: Format, native: GLRenderbuffer) -> None:
        self._storage, samples = describe_renderbuffer(context.gl, native.id)
        super().__init__(context, layout, format, native, samples > 0)
        self.label = f"renderbuffer {native.id}"
        self._samples = samples
        # Whether its downloads are a program's own calls. sRGB would need a switch turned off.
        self._simple = context.gl.has_named_calls and not (
            context.gl.legacy or samples or format.oddity == "sRGB"
        )

    def emit_checks(self) -> list[Operation]:
        context, storage, cell = self.context, self._storage, new_cell()
        if not (context.gl.has_named_calls and storage):
            return super().emit_checks()
        query = partial(expect_in_cell, otherwise=lambda _: self.check())
        calls = [
            query(
                value,
                cell,
                context.gl.GetNamedRenderbufferParameteriv,
                self.name,
                key,
                pointer_to(cell, "int *"),
            )
            for key, value in zip(_STORAGE_KEYS, (*storage[:2], storage.internal, self._samples), strict=True)
        ]
        return [*context.emit_checks(), Operation(context, f"check {self}", self.checking_attached + calls)]

    def emit_download(self, rows: "Operand", box: Box, queue: Queue) -> list[Operation]:
        if not self._simple:
            return super().emit_download(rows, box, queue)
        context, gl, format = self.context, self.context.gl, self.format
        context.check()
        self.check()
        with Changes(gl, "glCheckFramebufferStatus") as changes:
            self.bind_for_reading(changes, 0)
        place = (box.x, box.y, box.width, box.height, format.components, format.scalar)
        calls = [
            binding(gl, c.READ_FRAMEBUFFER, self._framebuffer),
            # The name may be that of a new renderbuffer by now.
            unchecked_call(
                gl.FramebufferRenderbuffer, c.READ_FRAMEBUFFER, self.attachment, c.RENDERBUFFER, self.name
            ),
            *gl.checking("ReadPixels", *place, rows.address),
        ]
        return [
            *context.emit_wait(queue),
            emit_packing(context, box.width * self.layout.texel),
            context.once(
                "no clamp",
                lambda: Operation(context, "", [setting(gl, gl.ClampColor, c.CLAMP_READ_COLOR, 0)]),
            ),
            Operation(context, f"download {self}", calls),
        ]

    def check(self) -> None:
        super().check()
        self.context.gl.take_error()
        now, samples = describe_renderbuffer(self.context.gl, self.name)
        check_storage(f"renderbuffer {self.name}", self._storage, now)
        if (samples > 0) != self._multisampled:
            raise StateError(f"OpenGL renderbuffer {self.name} changed its sample count. Share it again.")

    def gl_object(self) -> GLObject:
        if self.format.oddity:
            raise Unsupported(f"{self.format.oddity} formats cannot be registered")
        return super().gl_object() if self._multisampled else GLObject(self.name, c.RENDERBUFFER)

    def attach(self, binding: int, layer: int) -> None:
        self.context.gl.FramebufferRenderbuffer(binding, self.attachment, c.RENDERBUFFER, self.name)


class MultisampledTexture(Surface):
    def __init__(self, context: "GLContext", layout: Layout, format: Format, native: GLTexture) -> None:
        super().__init__(context, layout, format, native, multisampled=True)
        self.label = f"texture {native.id}"
        self._storage = describe_texture(context.gl, native.id, native.target)

    def check(self) -> None:
        super().check()
        now = describe_texture(self.context.gl, self.name, c.TEXTURE_2D_MULTISAMPLE)
        check_storage(f"texture {self.name}", self._storage, now)

    def attach(self, binding: int, layer: int) -> None:
        self.context.gl.FramebufferTexture2D(binding, self.attachment, c.TEXTURE_2D_MULTISAMPLE, self.name, 0)


class WindowSurface(Surface):
    """Framebuffer 0, through whichever colour buffers the application reads from and draws to."""

    def __init__(self, context: "GLContext", layout: Layout, format: Format, native: GLFramebuffer) -> None:
        with Changes(context.gl, "glGetIntegerv") as changes:
            changes.bind(c.DRAW_FRAMEBUFFER, 0)
            multisampled = context.gl.integer(c.SAMPLE_BUFFERS) > 0
        super().__init__(context, layout, format, native, multisampled)
        self.label = "the window"

    def check(self) -> None:
        if (size := self.context.system.surface_size()) != self.layout.shape[:2]:
            raise StateError(f"The window went from {self.layout.shape[:2]} to {size}. Share it again.")

    def attach(self, binding: int, layer: int) -> None:
        """The window system has done that."""

    def bind_framebuffer(self, changes: Changes, binding: int, layer: int = 0) -> None:
        changes.bind(binding, 0)
