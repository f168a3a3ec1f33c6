"""WGL contexts: crossbuf's own, a window's, and one made current by `context=`."""

import ctypes
from types import SimpleNamespace

import glfw
import moderngl
import pytest

import crossbuf
from crossbuf._apis.opencl import binding, discovery, registration
from crossbuf._apis.opengl.headless import headless_context
from crossbuf._apis.opengl.systems import WGL
from tests.conformance.checks import same
from tests.support.party import pattern


def test_a_headless_context_puts_back_the_one_before(stage):
    stage.parties("opengl")
    before = crossbuf.device("opengl")
    with crossbuf.buffer(4, "uint8", home="opengl") as outer, headless_context():
        assert crossbuf.device("opengl") != before
        with pytest.raises(crossbuf.ContextError, match="another is"):
            outer.read()
    assert crossbuf.device("opengl") == before


def test_a_windows_framebuffer_is_read_through_context():
    assert glfw.init()
    window = glfw.create_window(160, 40, "test", None, None)

    class Toolkit:
        def make_current(self):
            glfw.make_context_current(window)

    Toolkit().make_current()
    context = moderngl.create_context()
    context.clear(1, 0, 1, 1)
    texture = context.texture((10, 6), 4)
    WGL().release()
    with crossbuf.share(crossbuf.GLFramebuffer(0), context=Toolkit()) as screen:
        assert screen.shape[:2] == (40, 160) and (screen.read()[..., :3] == (255, 0, 255)).all()
    with crossbuf.share(texture, context=Toolkit()) as image:
        image.write(pattern(1))
        same(image.read(), pattern(1))
    assert not WGL().current_context()
    Toolkit().make_current()
    assert texture.read() == pattern(1).tobytes()
    glfw.destroy_window(window)


def test_a_window_may_be_destroyed_before_its_resource_is_closed():
    assert glfw.init()
    with crossbuf.share(window := glfw.create_window(160, 40, "test", None, None)) as screen:
        screen.read()
        glfw.destroy_window(window)
        with pytest.raises(crossbuf.ContextError, match="destroyed"):
            screen.read()
    assert screen.closed


def test_a_moderngl_object_is_found_in_its_own_context():
    contexts, textures = [], []
    for _ in range(2):
        contexts.append(moderngl.create_standalone_context())
        textures.append(contexts[-1].texture((10, 6), 4, pattern(1).tobytes()))
    with crossbuf.share(textures[0]) as image:
        image.write(pattern(2))
    assert textures[1].read() == pattern(1).tobytes()
    with contexts[0]:
        assert textures[0].read() == pattern(2).tobytes()
    WGL().release()
    for context in contexts:
        context.release()


def test_opencl_is_asked_to_share_with_the_context_and_its_hdc(monkeypatch):
    """Wine's OpenCL cannot share, so this goes only as far as the two calls that take the properties."""
    asked = []
    real = crossbuf.device("opencl").native.device

    def find_device(properties, name, size, found, _):
        asked.append(properties)
        found[0] = real.int_ptr
        return 0

    def refuse_context(properties, *arguments):
        asked.append(properties)
        arguments[-1][0] = -1000

    claiming = SimpleNamespace(extensions="cl_khr_gl_sharing")
    for name in ("int_ptr", "platform", "type", "vendor", "vendor_id", "name", "driver_version"):
        setattr(claiming, name, getattr(real, name))
    table = SimpleNamespace(GetGLContextInfoKHR=find_device)
    monkeypatch.setattr(registration, "extension_calls", lambda platform: table)
    monkeypatch.setattr(binding.calls, "CreateContext", refuse_context)

    wgl = ctypes.WinDLL("opengl32.dll")
    wgl.wglGetCurrentContext.restype = wgl.wglGetCurrentDC.restype = ctypes.c_ssize_t
    with headless_context():
        assert discovery._sharing_context(claiming, crossbuf.device("opengl")._context) is None
        # CL_CONTEXT_PLATFORM, CL_GL_CONTEXT_KHR and CL_WGL_HDC_KHR.
        expected = [0x1084, real.platform.int_ptr, 0x2008, wgl.wglGetCurrentContext(), 0x200B]
        assert asked == [[*expected, wgl.wglGetCurrentDC(), 0]] * 2
