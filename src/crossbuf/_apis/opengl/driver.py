"""One context's functions, with what it supports and helpers for its queries and errors."""

import re
from collections.abc import Callable
from typing import Any

from ..._core.errors import DriverError, Unsupported, null_handle
from ..._core.ffi import Functions, ffi
from ..._core.operations import Call, expect_return, unchecked_call
from . import constants as c
from .binding import SIGNATURES

_NEVER = (99, 0)
_ERRORS = {
    c.INVALID_ENUM: "GL_INVALID_ENUM",
    c.INVALID_VALUE: "GL_INVALID_VALUE",
    c.INVALID_OPERATION: "GL_INVALID_OPERATION",
    c.OUT_OF_MEMORY: "GL_OUT_OF_MEMORY",
    c.INVALID_FRAMEBUFFER_OPERATION: "GL_INVALID_FRAMEBUFFER_OPERATION",
    c.CONTEXT_LOST: "GL_CONTEXT_LOST: the device was reset, so the context must be made anew",
}
_ROW_REVERSALS = {
    "GL_MESA_pack_invert": c.PACK_INVERT_MESA,
    "GL_ANGLE_pack_reverse_row_order": c.PACK_REVERSE_ROW_ORDER_ANGLE,
}
_COMPUTE_SHADERS = {
    "GL_ARB_compute_shader",
    "GL_ARB_separate_shader_objects",
    "GL_ARB_shader_storage_buffer_object",
    "GL_ARB_shading_language_420pack",
}
CUBE_FACES = range(c.TEXTURE_CUBE_MAP_POSITIVE_X, c.TEXTURE_CUBE_MAP_POSITIVE_X + 6)
TEXTURE_BINDINGS = {
    c.TEXTURE_2D: c.TEXTURE_BINDING_2D,
    c.TEXTURE_RECTANGLE: c.TEXTURE_BINDING_RECTANGLE,
    c.TEXTURE_3D: c.TEXTURE_BINDING_3D,
    c.TEXTURE_2D_ARRAY: c.TEXTURE_BINDING_2D_ARRAY,
    c.TEXTURE_CUBE_MAP: c.TEXTURE_BINDING_CUBE_MAP,
    c.TEXTURE_2D_MULTISAMPLE: c.TEXTURE_BINDING_2D_MULTISAMPLE,
}


class Driver(Functions):
    """Only the context's own thread uses it, so its scratch values need no lock."""

    def __init__(self, find: Callable[[str], int]) -> None:
        super().__init__("gl", SIGNATURES, find)
        self.int32 = ffi.new("int[4]")
        self.float32 = ffi.new("float *")
        self.int64 = ffi.new("int64_t *")
        self.version_text = self.text(c.VERSION)
        if not self.version_text:
            self.raise_pending("glGetString")
        self.es = self.version_text.startswith("OpenGL ES")
        numbers = re.search(r"(\d+)\.(\d+)", self.version_text)
        self.version = (int(numbers[1]), int(numbers[2])) if numbers else (0, 0)
        if self.version < ((3, 0) if self.es else (3, 3)):
            raise Unsupported(f"crossbuf needs OpenGL 3.3 or ES 3.0, and this is {self.version_text!r}.")
        self.extensions = {
            ffi.string(self.GetStringi(c.EXTENSIONS, index)).decode()
            for index in range(self.integer(c.NUM_EXTENSIONS))
        }
        self.has_barrier = self._has((4, 2), (3, 1), "GL_ARB_shader_image_load_store")
        # NVIDIA gives just the version that was asked for, and the rest as extensions. ES's has other names.
        self.has_labels = self._has((4, 3), (3, 2), *(() if self.es else ("GL_KHR_debug",)))
        self.has_storage = self._has((4, 4), _NEVER, "GL_ARB_buffer_storage", "GL_EXT_buffer_storage")
        self.has_named_calls = self._has((4, 5), _NEVER, "GL_ARB_direct_state_access")
        self.has_sub_images = self._has((4, 5), _NEVER, "GL_ARB_get_texture_sub_image")
        self.has_image_copies = self._has((4, 3), (3, 2), "GL_ARB_copy_image")
        self.has_layered_attachments = self._has(
            (3, 2), (3, 2), "GL_EXT_geometry_shader", "GL_OES_geometry_shader"
        )
        self.has_level_queries = self._has((3, 3), (3, 1))
        self.has_viewports = self._has((4, 1), _NEVER, "GL_ARB_viewport_array") or (
            self.version >= (3, 2) and "GL_OES_viewport_array" in self.extensions
        )
        self.has_compute_shaders = self.extensions >= _COMPUTE_SHADERS
        self.legacy = not self.es and not self.integer(c.CONTEXT_PROFILE_MASK) & c.CONTEXT_CORE_PROFILE_BIT
        # The pixel-store switches, if any, that turn what is read upside down.
        self.row_reversals = [key for name, key in _ROW_REVERSALS.items() if name in self.extensions]

    def _has(self, desktop: tuple[int, int], es: tuple[int, int], *extensions: str) -> bool:
        return self.version >= (es if self.es else desktop) or not self.extensions.isdisjoint(extensions)

    def text(self, name: int) -> str:
        pointer = self.GetString(name)
        return str(ffi.string(pointer).decode(errors="replace")) if pointer else ""

    def integer(self, name: int) -> int:
        self.GetIntegerv(name, self.int32)
        return self.int32[0]  # type: ignore[no-any-return]

    def query(self, function: Any, *arguments: int) -> int:
        """The result of a `glGet...iv` function; 0 if it fails."""
        self.int32[0] = 0
        function(*arguments, self.int32)
        return self.int32[0]  # type: ignore[no-any-return]

    def generate(self, call: str, table: Functions | None = None) -> int:
        """A new name from `call`, which is a function of `table` if it is not one of these."""
        name = ffi.new("unsigned *")
        getattr(table or self, call)(1, name)
        if not name[0]:
            raise self.gave_nothing("gl" + call)
        return int(name[0])

    def take_error(self) -> int:
        """The first pending error. The rest are cleared."""
        first: int = self.GetError()
        if first:
            # A lost context may report errors for ever.
            for _ in range(16):
                if not self.GetError():
                    break
        return first

    def checked(self, name: str, *arguments: int) -> None:
        """Make a call that needs no binding, and raise its error."""
        get_error = self.GetError
        if get_error():
            self.take_error()
        getattr(self, name)(*arguments)
        if code := get_error():
            self.take_error()
            raise failure("gl" + name, code)

    def checking(self, name: str, *arguments: object) -> list[Call]:
        """`checked` for a program."""

        def discard(_: int) -> None:
            self.take_error()

        def fail(code: int) -> None:
            self.take_error()
            raise failure("gl" + name, code)

        return [
            expect_return(0, self.GetError, otherwise=discard),
            unchecked_call(getattr(self, name), *arguments),
            expect_return(0, self.GetError, otherwise=fail),
        ]

    def gave_nothing(self, call: str) -> DriverError:
        """Why `call` returned no object."""
        code = self.take_error()
        return failure(call, code) if code else null_handle("opengl", call)

    def raise_pending(self, call: str) -> None:
        if code := self.take_error():
            raise failure(call, code)


def failure(call: str, code: int) -> DriverError:
    return DriverError("opengl", call, code, _ERRORS.get(code, ""))
