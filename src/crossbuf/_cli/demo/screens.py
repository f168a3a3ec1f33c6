"""Where frames go: a window, or an image in a context without one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import moderngl
import PIL.Image

import crossbuf

from ..._apis.opengl.context import current
from ..._apis.opengl.headless import headless_context

TITLE = "crossbuf demo"


def _current_moderngl() -> Any:
    # moderngl's own loader asks for library names that only development packages have.
    moderngl.init_context(SimpleNamespace(load_opengl_function=current().system.find))
    return moderngl.get_context()


class Offscreen:
    def __init__(self, size: tuple[int, int]) -> None:
        self.gl = _current_moderngl()
        if max(size) > (limit := self.gl.info["GL_MAX_TEXTURE_SIZE"]):
            raise crossbuf.Unsupported(f"This OpenGL driver draws at most {limit} pixels a side.")
        self._target = self.gl.framebuffer([self.gl.texture(size, 4)])

    def target(self) -> Any:
        return self._target

    def present(self) -> None:
        self.gl.finish()

    def save(self, path: Path) -> None:
        with crossbuf.share(self._target) as frame:
            pixels = frame.read(flip=True)
        PIL.Image.fromarray(pixels[..., :3]).save(path, "PNG")


class Window:
    def __init__(self, glfw: Any, handle: Any) -> None:
        self._glfw = glfw
        self._handle = handle
        glfw.make_context_current(handle)
        glfw.set_input_mode(handle, glfw.STICKY_KEYS, True)
        self.gl = _current_moderngl()
        self.keep_to_refresh_rate(False)

    def keep_to_refresh_rate(self, keep: bool) -> None:
        self._glfw.swap_interval(int(keep))

    def target(self) -> Any:
        size = self._glfw.get_framebuffer_size(self._handle)
        self.gl.screen.viewport = self.gl.screen.scissor = (0, 0, *(max(1, side) for side in size))
        return self.gl.screen

    def present(self) -> None:
        self._glfw.swap_buffers(self._handle)
        self._glfw.poll_events()

    def dismissed(self) -> bool:
        glfw = self._glfw
        return bool(glfw.window_should_close(self._handle) or glfw.get_key(self._handle, glfw.KEY_ESCAPE))


Screen = Window | Offscreen


@contextmanager
def offscreen(size: tuple[int, int], near: crossbuf.Device | None = None) -> Iterator[Offscreen]:
    with headless_context(near=None if near is None else near._context):
        yield Offscreen(size)


@contextmanager
def window(size: tuple[int, int]) -> Iterator[Window]:
    """Raises `Unsupported` where there is no display, or none with OpenGL 3.3."""
    import glfw

    glfw.ERROR_REPORTING = "raise"
    with ExitStack() as undo:
        try:
            glfw.init()
            undo.callback(glfw.terminate)
            glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3)
            glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 3)
            glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
            handle = glfw.create_window(*size, TITLE, None, None)
        except glfw.GLFWError as error:
            raise crossbuf.Unsupported(f"GLFW reports {error}") from error
        yield Window(glfw, handle)
