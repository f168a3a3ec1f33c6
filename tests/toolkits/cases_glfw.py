import ctypes
from types import SimpleNamespace

import glfw
import numpy as np
import pytest
from OpenGL import GL
from OpenGL.arrays.vbo import VBO

import crossbuf
from crossbuf._apis.opengl import systems

from . import gl_state
from .contract import Contract, Kind
from .drawing import clear, draw_points, draw_texture, lit, positions_of
from .guests import picture

W, H = 64, 48


@pytest.fixture(scope="module", autouse=True)
def library():
    assert glfw.init()
    yield
    glfw.terminate()


@pytest.fixture(scope="module")
def windows():
    return [glfw.create_window(W, H, "crossbuf", None, None) for _ in range(2)]


@pytest.fixture
def window(windows):
    glfw.make_context_current(windows[0])
    clear(W, H)
    return windows[0]


def pixels():
    frame = GL.glReadPixels(0, 0, W, H, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE)
    return np.frombuffer(frame, np.uint8).reshape(H, W, 4)


def test_a_texture_name_with_another_window_current(window, windows, guest):
    name = GL.glGenTextures(1)
    GL.glBindTexture(GL.GL_TEXTURE_2D, name)
    GL.glTexParameteri(GL.GL_TEXTURE_2D, GL.GL_TEXTURE_MIN_FILTER, GL.GL_NEAREST)
    with pytest.raises(ValueError, match="no storage yet"):
        crossbuf.share(crossbuf.GLTexture(name))
    with pytest.raises(TypeError, match=r"GLTexture\(name\)"):
        crossbuf.share(name)
    GL.glTexImage2D(GL.GL_TEXTURE_2D, 0, GL.GL_RGBA8, W, H, 0, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, None)
    glfw.make_context_current(windows[1])
    with crossbuf.share(crossbuf.GLTexture(name), context=window) as image, crossbuf.share(window) as screen:
        guest.put(image, picture(H, W, 4))
        assert ctypes.addressof(glfw.get_current_context().contents) == ctypes.addressof(windows[1].contents)
        glfw.make_context_current(window)
        draw_texture(name)
        assert (pixels() == picture(H, W, 4)).all()
        glfw.make_context_current(None)
        assert (guest.get(screen) == picture(H, W, 4)).all()
        assert not glfw.get_current_context()


def test_a_vbo_that_was_never_bound(window, guest):
    vbo = VBO(np.zeros((2, 2), np.float32))
    with crossbuf.share(vbo) as points:
        assert (points.shape, points.dtype) == ((2, 2), np.float32)
        assert GL.glGetIntegerv(GL.GL_ARRAY_BUFFER_BINDING) == 0
        vbo[:1] = np.ones((1, 2), np.float32)
        guest.put(points, positions_of([[3, 5], [40, 9]], W, H))
        with vbo:
            draw_points(2)
    assert lit(pixels()) == [[3, 5], [40, 9]]


def texture_of(window, values):
    GL.glBindTexture(GL.GL_TEXTURE_2D, name := GL.glGenTextures(1))
    GL.glTexParameteri(GL.GL_TEXTURE_2D, GL.GL_TEXTURE_MIN_FILTER, GL.GL_NEAREST)
    GL.glTexImage2D(GL.GL_TEXTURE_2D, 0, GL.GL_RGBA8, W, H, 0, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, values)
    return crossbuf.GLTexture(name)


def window_showing(window, values):
    clear(W, H)
    draw_texture(texture_of(window, values).id)
    return window


def pictures(seed):
    return picture(H, W, 4, seed=seed)


class TestGlfw(Contract):
    kinds = {
        "texture": Kind(texture_of, pictures, needs_context=True),
        "vbo": Kind(
            lambda window, places: VBO(places),
            lambda seed: positions_of([[seed, 5], [40, 9]], W, H),
            update=lambda window, vbo, places: vbo.set_array(places),
            needs_context=True,
        ),
        "window": Kind(window_showing, pictures, rendered=True, draw=lambda *_: pixels()),
    }

    def open(self):
        return glfw.create_window(W, H, "crossbuf", None, None)

    def destroy(self, window):
        glfw.destroy_window(window)

    def make_current(self, window):
        glfw.make_context_current(window)

    def draw(self, window, obj):
        clear(W, H)
        if isinstance(obj, VBO):
            with obj:
                draw_points(2)
        else:
            draw_texture(obj.id)
        return pixels()

    def state(self):
        return ctypes.cast(glfw.get_current_context(), ctypes.c_void_p).value


class TestGlfwWhereTheDriverCannotTell(TestGlfw):
    """As on WGL and CGL, only the adapter knows that a window is gone."""

    kinds = {"window": TestGlfw.kinds["window"]}

    @pytest.fixture(autouse=True)
    def silent_driver(self, monkeypatch):
        monkeypatch.setattr(systems.GLX, "destroyed", lambda *_: False)


def test_a_resource_without_context_closes_after_its_window(window):
    glfw.make_context_current(doomed := glfw.create_window(W, H, "crossbuf", None, None))
    image = crossbuf.image((H, W, 4), "uint8", home="opengl")
    glfw.make_context_current(window)
    with pytest.raises(crossbuf.ContextError, match="when a resource is made"):
        image.read()
    glfw.destroy_window(doomed)
    with image, pytest.raises(crossbuf.ContextError, match="destroyed"):
        image.read()


def test_a_block_may_destroy_the_window_that_was_current_before_it(window):
    glfw.make_context_current(doomed := glfw.create_window(W, H, "crossbuf", None, None))
    with crossbuf.share(window) as screen, screen.access("cpu", "read"):
        glfw.destroy_window(doomed)
    assert not glfw.get_current_context()


def test_a_context_argument_that_comes_to_mean_another_context_is_named(window, windows):
    switch = SimpleNamespace(make_current=lambda: glfw.make_context_current(window))
    with crossbuf.share(texture_of(window, pictures(0)), context=switch) as image:
        switch.make_current = lambda: glfw.make_context_current(windows[1])
        glfw.make_context_current(None)
        with pytest.raises(crossbuf.ContextError, match="context= made another"):
            image.read()
        assert not gl_state.snapshot()["current"][0]
        glfw.make_context_current(window)
