"""moderngl with several contexts. tests/opengl has its kinds of object."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import glfw
import moderngl
import numpy as np
import pyglet
import pytest

import crossbuf

from . import gl_state
from .contract import Contract, Kind
from .guests import picture

W, H = 8, 4
MINIFIED = {
    "vertex_shader": """#version 330
        void main() { gl_Position = vec4(gl_VertexID % 2 * 4 - 1, gl_VertexID / 2 * 4 - 1, 0, 1); }""",
    "fragment_shader": """#version 330
        uniform sampler2D image; out vec4 colour;
        void main() { colour = texture(image, gl_FragCoord.xy / vec2(2, 1)); }""",
}


def pictures(seed):
    return picture(H, W, 4, seed=seed)


def texture_of(gl, values):
    return gl.texture((W, H), 4, values)


def with_mipmaps(gl, values):
    texture = texture_of(gl, values)
    texture.build_mipmaps()
    return texture


def drawn_small(gl, texture):
    target = gl.simple_framebuffer((2, 1))
    target.use(), texture.use()
    gl.vertex_array(gl.program(**MINIFIED), []).render(vertices=3)
    return np.frombuffer(target.read(), np.uint8)


def write(gl, obj, values):
    obj.write(values)


class TestEGL(Contract):
    kinds = {
        "texture": Kind(texture_of, pictures, update=write),
        "mipmaps": Kind(with_mipmaps, pictures, draw=drawn_small),
        "buffer": Kind(lambda gl, values: gl.buffer(values), pictures, np.ravel, update=write),
        "framebuffer": Kind(lambda gl, values: gl.framebuffer([texture_of(gl, values)]), pictures),
    }
    switches_contexts = False
    settings = {"backend": "egl"}

    def open(self):
        return moderngl.create_standalone_context(**self.settings)

    def destroy(self, gl):
        gl.__enter__()
        gl_state.release()
        gl.release()

    def make_current(self, gl):
        gl.__enter__()

    def draw(self, gl, obj):
        return np.frombuffer(obj.read(), np.uint8)

    def test_only_an_object_of_another_context_gets_an_activation(self, windows):
        """An activation keeps calls off the extension's shortcuts."""
        first, second = (self.made(gl, self.kinds["texture"], 0) for gl in windows)
        with crossbuf.share(first) as switching, crossbuf.share(second) as plain:
            assert switching._state.ownership.activation and not plain._state.ownership.activation

    def test_an_object_of_a_released_context_is_refused(self, windows):
        texture = texture_of(gl := self.open(), pictures(0))
        self.destroy(gl)
        self.make_current(windows[0])
        with pytest.raises(crossbuf.ContextError, match="released"):
            crossbuf.share(texture)

    def test_a_context_that_another_thread_holds_is_refused(self, windows):
        def in_a_context_of_its_own(call):
            bystander = texture_of(gl := self.open(), pictures(2))
            try:
                with pytest.raises(crossbuf.ContextError, match="another thread") as caught:
                    call()
                assert "context=" not in str(caught.value) and bystander.read() == pictures(2).tobytes()
            finally:
                self.destroy(gl)

        texture = texture_of(gl := self.open(), pictures(0))
        with crossbuf.share(texture, context=gl) as image, ThreadPoolExecutor(1) as worker:
            for call in (image.read, image.close, lambda: crossbuf.share(texture)):
                worker.submit(in_a_context_of_its_own, call).result()
            gl_state.release()
            assert (worker.submit(image.read).result() == pictures(0)).all()
        self.destroy(gl)


def test_a_loader_written_in_python_keeps_what_it_notes(monkeypatch):
    class Loader:
        __slots__ = ("entries",)
        standalone = True

    def enter(_):
        loader.entries = [*loader.entries, "entered"]

    loader, gl = Loader(), moderngl.Context.__new__(moderngl.Context)
    loader.entries = before = []
    gl.mglo = SimpleNamespace(_context=loader, release=lambda: None)
    monkeypatch.setattr(moderngl.Context, "__enter__", enter)
    with crossbuf._adapters.ask("activate", gl):
        assert (before, loader.entries) == ([], ["entered"])


class TestGLX(TestEGL):
    settings = {}

    def test_a_context_that_shares_objects_is_used_as_it_is(self, windows):
        texture = self.made(windows[0], self.kinds["texture"], 0)
        windows[0].finish()
        sharing = moderngl.create_context(share=True, **self.settings)
        with crossbuf.share(texture) as image:
            assert image.home == crossbuf.device("opengl")
            image.write(pictures(1))
        self.destroy(sharing)
        self.make_current(windows[0])
        assert texture.read() == pictures(1).tobytes()

    def test_a_with_block_still_restores_the_earlier_context(self, windows):
        texture = self.made(windows[0], self.kinds["texture"], 0)
        self.make_current(windows[1])
        before = gl_state.snapshot()
        with windows[0], crossbuf.share(texture) as image:
            image.write(pictures(1))
        assert gl_state.snapshot() == before


@pytest.fixture
def two_windows():
    """moderngl keeps no handle for the context that it makes when it has no default one."""
    assert glfw.init()
    moderngl.create_standalone_context().release()
    gl_state.release()
    made = []
    for seed in range(2):
        glfw.make_context_current(window := glfw.create_window(W, H, "crossbuf", None, None))
        made.append((window, texture_of(moderngl.create_context(), pictures(seed))))
    yield made
    glfw.terminate()


def test_contexts_that_are_attached_to_windows(two_windows):
    (first_window, first), (second_window, second) = two_windows
    assert first.glo == second.glo
    with pytest.raises(crossbuf.ContextError, match="context="):
        crossbuf.share(first)
    with crossbuf.share(first, context=first_window) as image:
        image.write(pictures(2))
    glfw.make_context_current(first_window)
    with crossbuf.share(first) as one, crossbuf.share(second) as two:
        two.write(pictures(3))
        assert one.read().tobytes() == first.read() == pictures(2).tobytes()
    glfw.make_context_current(second_window)
    assert second.read() == pictures(3).tobytes()


def test_an_attached_context_whose_window_was_made_anew():
    """pyglet keeps its context, and replaces the window, as it goes to full screen."""
    window = pyglet.window.Window(W, H)
    moderngl.create_context()
    texture = texture_of(moderngl.create_context(), pictures(0))
    window._recreate(["fullscreen"])
    window.switch_to()
    before = gl_state.snapshot()
    with crossbuf.share(texture) as image:
        image.write(pictures(1))
    assert gl_state.snapshot() == before and texture.read() == pictures(1).tobytes()
    window.close()
