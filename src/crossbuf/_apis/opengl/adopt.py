"""Turns the name of a user's OpenGL object into memory, asking the driver what it is."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from numpy.typing import DTypeLike

from ..._core.errors import DriverError, StateError, Unsupported
from ..._core.layout import Layout, ShapeLike, fit_buffer, fit_image
from ..._core.memory import Memory, closed_on_failure
from ..._core.natives import GLBuffer, GLFramebuffer, GLRenderbuffer, GLTexture
from ..._core.observations import GLObservation
from ..._core.operations import Call, expect_in_cell, in_python, new_cell, pointer_to
from . import constants as c
from . import formats
from .buffers import MUTABLE, Buffer, buffer_parameter
from .changes import Changes
from .context import GLContext
from .driver import CUBE_FACES, TEXTURE_BINDINGS, Driver
from .formats import Format
from .images import Image
from .observations import observe
from .surfaces import MultisampledTexture, Renderbuffer, WindowSurface, describe_renderbuffer
from .textures import Storage, Texture, describe_texture

_LAYERED = (c.TEXTURE_3D, c.TEXTURE_2D_ARRAY, c.TEXTURE_CUBE_MAP)
_ATTACHABLE = (c.TEXTURE_2D, c.TEXTURE_2D_MULTISAMPLE, c.TEXTURE_RECTANGLE, *_LAYERED)
# In the order of `_Attachment`'s fields. A renderbuffer has only the first two.
_ATTACHMENT_KEYS = (
    c.FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE,
    c.FRAMEBUFFER_ATTACHMENT_OBJECT_NAME,
    c.FRAMEBUFFER_ATTACHMENT_TEXTURE_LEVEL,
    c.FRAMEBUFFER_ATTACHMENT_TEXTURE_LAYER,
    c.FRAMEBUFFER_ATTACHMENT_TEXTURE_CUBE_MAP_FACE,
    c.FRAMEBUFFER_ATTACHMENT_LAYERED,
)


class _Claim(NamedTuple):
    """What the user says an object is."""

    shape: ShapeLike | None
    dtype: DTypeLike | None


class _Attachment(NamedTuple):
    kind: int
    name: int
    level: int = 0
    layer: int = 0
    face: int = 0
    # Every layer or face is attached, for a shader to choose among.
    layered: int = 0


def adopt(context: GLContext, native: object, shape: ShapeLike | None, dtype: DTypeLike | None) -> Memory:
    if isinstance(native, GLObservation):
        with closed_on_failure(adopt(context, native.source, None, None)) as frame:
            assert isinstance(frame, Image)
            return observe(frame, native, shape, dtype)
    claim = _Claim(shape, dtype)
    if isinstance(native, GLTexture) and native.target == c.RENDERBUFFER:
        native = GLRenderbuffer(native.id)
    memory: Memory
    if isinstance(native, GLBuffer):
        memory = _buffer(context, native, claim)
    elif isinstance(native, GLTexture):
        memory = _texture(context, native, claim)
    elif isinstance(native, GLRenderbuffer):
        memory = _renderbuffer(context, native, claim)
    else:
        assert isinstance(native, GLFramebuffer)
        memory = (_attachment if native.id else _window)(context, native, claim)
    return memory


def keep_mipmaps(memory: Memory) -> None:
    if not isinstance(memory, Texture) or memory.format.integer or memory.target == c.TEXTURE_RECTANGLE:
        raise ValueError("mipmaps=True needs a texture that can have them, of a normalised or float format.")
    memory.mipmaps = True
    # Making the levels later would move the storage from under a registration.
    memory.make_mipmaps()


def _not_found(what: str, advice: str = "") -> ValueError:
    return ValueError(
        f"The current OpenGL context has no {what}. A name counts once it has been bound.{advice}"
    )


def _buffer(context: GLContext, native: GLBuffer, claim: _Claim) -> Buffer:
    gl = context.gl
    if not gl.IsBuffer(native.id):
        raise _not_found(f"buffer {native.id}")
    size = buffer_parameter(gl, native.id, c.BUFFER_SIZE)
    if not size:
        raise ValueError(f"OpenGL buffer {native.id} has no storage yet. Give it some, as by glBufferData.")
    immutable = gl.has_storage and buffer_parameter(gl, native.id, c.BUFFER_IMMUTABLE_STORAGE)
    flags = buffer_parameter(gl, native.id, c.BUFFER_STORAGE_FLAGS) if immutable else MUTABLE
    return Buffer(context, fit_buffer(size, *claim), native.id, size, flags, None)


def _layout(gl: Driver, what: str, storage: Storage, volume: bool, claim: _Claim) -> tuple[Layout, Format]:
    if not storage.width or not storage.height:
        raise ValueError(f"OpenGL {what} has no storage yet. Give it a size and a format first.")
    format = formats.of_internal(storage.internal, gl.es)
    full = ((storage.depth,) if volume else ()) + (storage.height, storage.width, format.channels)
    return fit_image(f"OpenGL {what}", full, format.dtype, format.normalized, *claim), format


def _texture(
    context: GLContext, native: GLTexture, claim: _Claim, level: int = 0, layer: int | None = None
) -> Image:
    if native.target not in TEXTURE_BINDINGS and native.target not in CUBE_FACES:
        raise Unsupported(
            f"Texture target 0x{native.target:04X} cannot be shared. 2D, rectangle, 3D, 2D array and cube "
            "map textures can."
        )
    storage = describe_texture(context.gl, native.id, native.target, level)
    if storage is None:
        raise _not_found(f"texture {native.id} of target 0x{native.target:04X}", " Is its target another?")
    layout, format = _layout(
        context.gl, f"texture {native.id}", storage, native.target in _LAYERED and layer is None, claim
    )
    if native.target == c.TEXTURE_2D_MULTISAMPLE:
        return MultisampledTexture(context, layout, format, native)
    return Texture(context, layout, format, native, level, layer)


def _renderbuffer(context: GLContext, native: GLRenderbuffer, claim: _Claim) -> Image:
    storage, _ = describe_renderbuffer(context.gl, native.id)
    if storage is None:
        raise _not_found(f"renderbuffer {native.id}")
    return Renderbuffer(
        context, *_layout(context.gl, f"renderbuffer {native.id}", storage, False, claim), native
    )


def _attachment_query(gl: Driver, point: int) -> Callable[[int], int]:
    return lambda key: gl.query(gl.GetFramebufferAttachmentParameteriv, c.READ_FRAMEBUFFER, point, key)


def _point(native: GLFramebuffer) -> int:
    if native.attachment == "depth":
        return c.DEPTH_ATTACHMENT
    return c.COLOR_ATTACHMENT0 + (native.attachment if isinstance(native.attachment, int) else 0)


def _keys(gl: Driver, kind: int) -> tuple[int, ...]:
    """What can be asked about that kind of attachment."""
    if kind == c.RENDERBUFFER:
        return _ATTACHMENT_KEYS[:2]
    return _ATTACHMENT_KEYS if gl.has_layered_attachments else _ATTACHMENT_KEYS[:-1]


def _checking(
    gl: Driver, native: GLFramebuffer, attached: _Attachment, check: Callable[[], None]
) -> list[Call]:
    """Queries that call `check` only if an answer differs."""
    if not gl.has_named_calls:
        return [in_python(check)]
    cell, query = new_cell(), partial(expect_in_cell, otherwise=lambda _: check())
    keys = _keys(gl, attached.kind)
    ask = (gl.GetNamedFramebufferAttachmentParameteriv, native.id, _point(native))
    return [
        query(value, cell, *ask, key, pointer_to(cell, "int *"))
        for key, value in zip(keys, attached, strict=False)
    ]


def _attached(gl: Driver, native: GLFramebuffer) -> _Attachment | None:
    index = native.attachment if isinstance(native.attachment, int) else 0
    if not gl.IsFramebuffer(native.id) or index >= gl.integer(c.MAX_COLOR_ATTACHMENTS):
        return None
    ask = _attachment_query(gl, _point(native))
    with Changes(gl, "glGetFramebufferAttachmentParameteriv") as changes:
        changes.bind(c.READ_FRAMEBUFFER, native.id)
        kind = ask(c.FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE)
        return _Attachment(*map(ask, _keys(gl, kind))) if kind else None


def _attachment(context: GLContext, native: GLFramebuffer, claim: _Claim) -> Image:
    gl = context.gl
    attached = _attached(gl, native)
    if attached is None:
        raise _not_found(f"framebuffer {native.id} with attachment {native.attachment!r}")
    if attached.kind == c.RENDERBUFFER:
        image = _renderbuffer(context, GLRenderbuffer(attached.name), claim)
    else:
        # Before OpenGL 4.5 the only way to learn a texture's target is to try them.
        targets = (target for target in _ATTACHABLE if describe_texture(gl, attached.name, target))
        target = attached.face if attached.face and not attached.layered else next(targets, None)
        if target is None:
            raise Unsupported(f"Framebuffer {native.id}'s texture is of a target that cannot be shared.")
        layer = attached.layer if target in _LAYERED and not attached.layered else None
        image = _texture(context, GLTexture(attached.name, target), claim, attached.level, layer)

    def check_still_attached() -> None:
        gl.take_error()
        if _attached(gl, native) != attached:
            raise StateError(
                f"OpenGL framebuffer {native.id} was deleted, or has another attachment. Share it again."
            )

    image.shared_as, image.check_attached = native, check_still_attached
    image.checking_attached = _checking(gl, native, attached, check_still_attached)
    return image


def _window(context: GLContext, native: GLFramebuffer, claim: _Claim) -> Image:
    gl = context.gl
    height, width = context.system.surface_size()
    if not height or native.attachment not in ("color", "depth", 0):
        raise ValueError(f"The current OpenGL context has no window with attachment {native.attachment!r}.")
    try:
        with Changes(gl, "glGetFramebufferAttachmentParameteriv") as changes:
            changes.bind(c.READ_FRAMEBUFFER, 0)
            changes.bind(c.DRAW_FRAMEBUFFER, 0)
            internal = _window_depth_format(gl) if native.attachment == "depth" else _window_colour_format(gl)
    except DriverError:
        raise ValueError(f"The window has no {native.attachment} buffer.") from None
    return WindowSurface(
        context, *_layout(gl, "window", Storage(width, height, 1, internal), False, claim), native
    )


def _window_colour_format(gl: Driver) -> int:
    ask = _attachment_query(
        gl, c.BACK if gl.es else c.BACK_LEFT if gl.integer(c.DOUBLEBUFFER) else c.FRONT_LEFT
    )
    if (bits := ask(c.FRAMEBUFFER_ATTACHMENT_RED_SIZE)) != 8:
        raise Unsupported(f"The window has {bits} bits of red, and only 8-bit windows can be shared.")
    return c.RGBA8 if ask(c.FRAMEBUFFER_ATTACHMENT_ALPHA_SIZE) else c.RGB8


def _window_depth_format(gl: Driver) -> int:
    bits = _attachment_query(gl, c.DEPTH)(c.FRAMEBUFFER_ATTACHMENT_DEPTH_SIZE)
    stencil = _attachment_query(gl, c.STENCIL)(c.FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) != c.NONE
    if bits == 16:
        return c.DEPTH_COMPONENT16
    if bits == 24:
        return c.DEPTH24_STENCIL8 if stencil else c.DEPTH_COMPONENT24
    return c.DEPTH32F_STENCIL8 if stencil else c.DEPTH_COMPONENT32
