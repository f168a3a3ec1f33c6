"""OpenGL textures."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from ..._core.context import Queue
from ..._core.errors import DriverError, StateError, Unsupported
from ..._core.hostmem import address_of, zeroed_pages
from ..._core.layout import Box, Bytes, Layout
from ..._core.lease import Lease
from ..._core.memory import GLObject
from ..._core.natives import GLTexture
from ..._core.operations import (
    Call,
    Cell,
    Operation,
    expect_in_cell,
    new_cell,
    pointer_to,
    python_operation,
)
from . import constants as c
from . import formats
from .buffers import Buffer
from .changes import Changes
from .driver import CUBE_FACES, Driver
from .formats import Format
from .guessing import guess_storage
from .images import Image
from .names import new_name
from .pixels import Pixels, packing_rows, set_packing, set_unpacking, unpacking_rows

if TYPE_CHECKING:
    from ..._arrays.strided import Operand
    from .context import GLContext

_SIZE_AND_FORMAT = (c.TEXTURE_WIDTH, c.TEXTURE_HEIGHT, c.TEXTURE_INTERNAL_FORMAT)
_NORM16 = "GL_EXT_texture_norm16"


class Storage(NamedTuple):
    """What the driver says of a texture level or a renderbuffer."""

    width: int
    height: int
    depth: int
    internal: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}x{self.depth} in format 0x{self.internal:04X}"


def binding_target(target: int) -> int:
    return c.TEXTURE_CUBE_MAP if target in CUBE_FACES else target


def describe_texture(
    gl: Driver, name: int, target: int, level: int = 0, likely: Storage | None = None
) -> Storage | None:
    """`None` if there is no such texture of that target. A cube whose faces differ has no size."""
    if not gl.IsTexture(name):
        return None
    try:
        with Changes(gl, "glBindTexture") as changes:
            changes.bind(binding_target(target), name)
            if target != c.TEXTURE_CUBE_MAP:
                return _describe_bound(gl, target, level, likely)
            faces = {_describe_bound(gl, face, level, likely) for face in CUBE_FACES}
            return faces.pop()._replace(depth=6) if len(faces) == 1 else Storage(0, 0, 0, 0)
    except DriverError as error:
        if error.code in (c.INVALID_OPERATION, c.INVALID_ENUM):
            return None
        raise


def _describe_bound(gl: Driver, target: int, level: int, likely: Storage | None) -> Storage:
    if not gl.has_level_queries:
        gl.raise_pending("glBindTexture")
        return Storage(*guess_storage(gl, target, level, likely))
    parameters = (c.TEXTURE_WIDTH, c.TEXTURE_HEIGHT, c.TEXTURE_DEPTH, c.TEXTURE_INTERNAL_FORMAT)
    return Storage(*[gl.query(gl.GetTexLevelParameteriv, target, level, key) for key in parameters])


def check_storage(what: str, before: Storage | None, now: Storage | None) -> None:
    if now is None:
        raise StateError(f"OpenGL {what} was deleted. Close a resource before its object.")
    if now != before:
        raise StateError(
            f"OpenGL {what} went from {before} to {now}. Close the resource before respecifying its "
            "object, and share it again after."
        )


def emit_packing(context: "GLContext", pitch: int) -> Operation:
    """Prepares for a download into dense rows on the host."""
    return context.once(
        ("pack", pitch % 8), lambda: Operation(context, "", packing_rows(context.gl, 0, pitch))
    )


class CarriedImage(Image):
    """An image that can be reached by blits from and to a 2D texture of its format."""

    @cached_property
    def _carrier(self) -> "Texture":
        layout = self.layout.with_shape(self.layout.shape[1:]) if self.layout.volume else self.layout
        return allocate_texture(self.context, layout, like=self.format)

    def unpack_by_blit(self, pixels: Pixels, box: Box) -> None:
        for index in range(box.depth):
            self._carrier.update(pixels.slice(index), box._replace(z=0, depth=1))
            self.blit_from(self._carrier, box._replace(z=box.z + index))

    def close(self) -> None:
        if "_carrier" in vars(self):
            self._carrier.close()
        super().close()


class Texture(CarriedImage):
    """One level of a texture. With a `layer`, that slice alone, as a 2D image."""

    def __init__(
        self,
        context: "GLContext",
        layout: Layout,
        format: Format,
        native: GLTexture,
        level: int = 0,
        layer: int | None = None,
    ) -> None:
        super().__init__(context, layout, format, native)
        self.name = native.id
        self.target = native.target
        self.label = f"texture {self.name}"
        self.mipmaps = False
        self.copy_steps = 2 if format.stencil else 1
        self._level = level
        self._layer = layer
        self._storage = describe_texture(context.gl, self.name, self.target, level)
        gl, small = context.gl, layout.nbytes < 1 << 31
        # The common case takes a third of the calls.
        self._simple = (
            gl.has_named_calls
            and not gl.legacy
            and self.target == c.TEXTURE_2D
            and small
            and not format.stencil
        )

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        if self.name in self.context.awaited_textures:
            # A driver may write the texels from the host, ahead of the semaphore.
            self.context.wait(queue)
        super().upload(rows, box, queue)

    def emit_upload(self, rows: "Operand", box: Box, queue: Queue) -> list[Operation]:
        if not self._simple:
            return super().emit_upload(rows, box, queue)
        context, pitch = self.context, box.width * self.layout.texel
        return [
            *context.emit_before_upload(context.awaited_textures, self.name),
            context.once(
                ("unpack", pitch % 8), lambda: Operation(context, "", unpacking_rows(context.gl, 0, pitch, 0))
            ),
            Operation(context, f"upload {self}", self._updating(box, rows.address)),
        ]

    def emit_download(self, rows: "Operand", box: Box, queue: Queue) -> list[Operation]:
        if not self._simple or box != self.layout.whole:
            return super().emit_download(rows, box, queue)
        context = self.context
        return [
            *context.emit_wait(queue),
            emit_packing(context, self.layout.row_pitch),
            Operation(context, f"download {self}", self._getting(rows.address)),
        ]

    def copying_from(self, buffer: Buffer, box: Box) -> list[Call] | None:
        """`copy_from` as a program's calls, in the common case."""
        if not self._simple:
            return None
        layout = self.layout
        row_length = 0 if box.width == layout.whole.width else layout.whole.width
        state = unpacking_rows(self.context.gl, buffer.name, layout.row_pitch, row_length)
        return state + self._updating(box, layout.offset(box))

    def copying_to(self, buffer: Buffer, box: Box) -> list[Call] | None:
        """`copy_to` as a program's calls, in the common case."""
        if not self._simple or box != self.layout.whole:
            return None
        return packing_rows(self.context.gl, buffer.name, self.layout.row_pitch) + self._getting(0)

    def _updating(self, box: Box, start: int | Cell) -> list[Call]:
        place = (self.name, self._level, box.x, box.y, box.width, box.height)
        kind = (self.format.components, self.format.scalar)
        return self.context.gl.checking("TextureSubImage2D", *place, *kind, start)

    def _getting(self, start: int | Cell) -> list[Call]:
        place = (self.name, self._level, self.format.components, self.format.scalar)
        return self.context.gl.checking("GetTextureImage", *place, self.layout.nbytes, start)

    def check(self) -> None:
        if self.check_attached:
            self.check_attached()
        self.context.gl.take_error()
        now = describe_texture(self.context.gl, self.name, self.target, self._level, self._storage)
        check_storage(f"texture {self.name}", self._storage, now)

    def emit_checks(self) -> list[Operation]:
        context, storage, cell = self.context, self._storage, new_cell()
        if not (self._simple and storage):
            return super().emit_checks()
        query = partial(expect_in_cell, otherwise=lambda _: self.check())
        calls = list(self.checking_attached)
        for key, value in zip(_SIZE_AND_FORMAT, (*storage[:2], storage.internal), strict=True):
            arguments = (self.name, self._level, key, pointer_to(cell, "int *"))
            calls.append(query(value, cell, context.gl.GetTextureLevelParameteriv, *arguments))
        return [*context.emit_checks(), Operation(context, f"check {self}", calls)]

    def gl_object(self) -> GLObject:
        if self.format.oddity:
            raise Unsupported(f"{self.format.oddity} formats cannot be registered")
        if self._level or self._layer is not None or self.target == c.TEXTURE_CUBE_MAP:
            raise Unsupported("a whole cube map, a single layer or a lower level cannot be registered")
        return GLObject(self.name, self.target, self.leases)

    def emit_written(self) -> list[Operation]:
        return (
            [python_operation(self.context, f"make the mipmaps of {self}", self.make_mipmaps)]
            if self.mipmaps
            else []
        )

    def make_mipmaps(self) -> None:
        gl = self.context.gl
        with Changes(gl, "glGenerateMipmap") as changes:
            changes.bind(binding_target(self.target), self.name)
            gl.GenerateMipmap(binding_target(self.target))

    def attach(self, binding: int, layer: int) -> None:
        gl = self.context.gl
        if self.target in (c.TEXTURE_3D, c.TEXTURE_2D_ARRAY):
            gl.FramebufferTextureLayer(
                binding, self.attachment, self.name, self._level, layer + (self._layer or 0)
            )
        else:
            gl.FramebufferTexture2D(binding, self.attachment, self._face(layer), self.name, self._level)

    def _face(self, layer: int) -> int:
        return CUBE_FACES[layer] if self.target == c.TEXTURE_CUBE_MAP else self.target

    def unpack(self, pixels: Pixels, box: Box) -> None:
        # Updating depth alone leaves the stencil undefined.
        (self.unpack_by_blit if self.format.stencil else self.update)(pixels, box)

    def update(self, pixels: Pixels, box: Box) -> None:
        gl, format = self.context.gl, self.format
        with Changes(gl, "glTexSubImage") as changes:
            changes.bind(binding_target(self.target), self.name)
            set_unpacking(gl, changes, pixels, self.layout.texel)
            if self.target in (c.TEXTURE_3D, c.TEXTURE_2D_ARRAY):
                box = box._replace(z=box.z + (self._layer or 0))
                gl.TexSubImage3D(
                    self.target, self._level, *box, format.components, format.scalar, pixels.start
                )
                return
            for index in range(box.depth):
                gl.TexSubImage2D(
                    *(self._face(box.z + index), self._level, box.x, box.y, box.width, box.height),
                    *(format.components, format.scalar, pixels.slice(index).start),
                )

    def packs(self, box: Box) -> bool:
        return box == self.layout.whole or self._layer is not None or self.context.gl.es or self._packs_parts

    @property
    def _packs_parts(self) -> bool:
        # The call counts its bytes in an int, and wants all of a cube's faces to exist.
        small = self.layout.nbytes < 1 << 31
        return self.context.gl.has_sub_images and small and self.target not in CUBE_FACES

    def pack(self, pixels: Pixels, box: Box, arguments: tuple[int, int]) -> None:
        gl = self.context.gl
        if gl.es or self._layer is not None:
            self.read_pixels(pixels, box, arguments)
            return
        with Changes(gl, "glGetTexImage") as changes:
            set_packing(gl, changes, pixels, self.layout.texel)
            if box != self.layout.whole:
                gl.GetTextureSubImage(self.name, self._level, *box, *arguments, (1 << 31) - 1, pixels.start)
                return
            changes.bind(binding_target(self.target), self.name)
            for index in range(6 if self.target == c.TEXTURE_CUBE_MAP else 1):
                gl.GetTexImage(self._face(index), self._level, *arguments, pixels.slice(index).start)


def new_texture(context: "GLContext", layout: Layout) -> tuple[GLTexture, Lease]:
    """A name without storage."""
    gl, size = context.gl, layout.whole[3:]
    if max(size) > (limit := context.limits[layout.volume]):
        raise Unsupported(f"Shape {layout.shape} is past the limit of {context}, {limit} texels a side.")
    if gl.es and layout.normalized and layout.dtype.itemsize == 2 and _NORM16 not in gl.extensions:
        raise Unsupported(f"{context} lacks {_NORM16}. Use float16, or normalized=False.")
    name, lease = new_name(context, "texture")
    return GLTexture(name, c.TEXTURE_3D if layout.volume else c.TEXTURE_2D), lease


def set_filters(gl: Driver, target: int, format: Format) -> None:
    """Make the bound texture complete without mipmaps."""
    filterable = not format.integer and not (gl.es and format.dtype.itemsize == 4)
    for parameter in (c.TEXTURE_MIN_FILTER, c.TEXTURE_MAG_FILTER):
        gl.TexParameteri(target, parameter, c.LINEAR if filterable else c.NEAREST)


def allocate_texture(context: "GLContext", layout: Layout, like: Format | None = None) -> Texture:
    """A zeroed texture or, in the format `like`, one to blit through."""
    gl, format = context.gl, like or formats.of_layout(layout)
    native, lease = new_texture(context, layout)
    zeros = None if like else zeroed_pages(layout.nbytes)
    with Changes(gl, "glTexImage") as changes:
        changes.bind(native.target, native.id)
        set_filters(gl, native.target, format)
        set_unpacking(gl, changes, Pixels(0, 0, layout.row_pitch, layout.slice_pitch), layout.texel)
        contents = (*formats.storage_arguments(format), 0 if zeros is None else address_of(zeros))
        if layout.volume:
            gl.TexImage3D(native.target, 0, format.internal, *layout.whole[3:], 0, *contents)
        else:
            gl.TexImage2D(native.target, 0, format.internal, *layout.whole[3:5], 0, *contents)
    texture = Texture(context, layout, format, native)
    texture.leases.append(lease)
    return texture
