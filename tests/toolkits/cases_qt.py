from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from OpenGL import GL

import crossbuf

from .contract import Contract, Kind
from .drawing import clear, draw_points, draw_texture, lit, positions_of
from .guests import picture
from .qt import APP, QtCore, QtGui, QtOpenGL, QtOpenGLWidgets, QtTest, QtWidgets, delete, pixels_of, shown

W, H = 64, 48
Texture, Framebuffer = QtOpenGL.QOpenGLTexture, QtOpenGL.QOpenGLFramebufferObject
current = QtGui.QOpenGLContext.currentContext


def view_class(base):
    class View(base):
        def draw(self):
            pass

        def resized(self, width, height):
            pass

        def resizeGL(self, width, height):
            self.resized(width, height)

        def paintGL(self):
            clear(self.width(), self.height())
            self.draw()

    return View


Widget, Window = view_class(QtOpenGLWidgets.QOpenGLWidget), view_class(QtOpenGL.QOpenGLWindow)


@pytest.fixture(scope="module", params=[Widget, Window], ids=["widget", "window"])
def open_view(request):
    view = shown(request.param(), W, H)
    yield view
    view.close()


@pytest.fixture
def view(open_view):
    open_view.makeCurrent()
    yield open_view
    for name in ("draw", "resized"):
        vars(open_view).pop(name, None)
    open_view.makeCurrent()


@pytest.fixture(scope="module")
def other():
    other = shown(Widget(), W, H)
    yield other
    other.close()


def new_texture(width=W, height=H):
    texture = Texture(Texture.Target.Target2D)
    texture.setFormat(Texture.TextureFormat.RGBA8_UNorm)
    texture.setSize(width, height)
    texture.allocateStorage()
    return texture


def test_texture(view, guest):
    texture = new_texture()
    view.draw = lambda: draw_texture(texture.textureId())
    with crossbuf.share(texture, context=view) as image:
        for seed in range(2):
            guest.put(image, picture(H, W, 4, seed=seed))
            assert (pixels_of(view) == picture(H, W, 4, seed=seed)).all()


def test_buffer(view, guest):
    buffer = QtOpenGL.QOpenGLBuffer()
    buffer.create(), buffer.bind(), buffer.allocate(16)
    view.draw = lambda: (buffer.bind(), draw_points(2))
    with crossbuf.share(buffer, shape=(-1, 2), dtype="float32", context=view) as points:
        for wanted in ([[3, 5], [40, 9]], [[7, 60], [8, 1]]):
            guest.put(points, positions_of(wanted, W, H))
            assert lit(pixels_of(view)) == wanted


def test_framebuffer_object(view, guest):
    target = Framebuffer(W, H, Framebuffer.Attachment.Depth)
    view.draw = lambda: draw_texture(target.texture())
    target.bind()
    GL.glClearDepth(0.25), GL.glClear(GL.GL_DEPTH_BUFFER_BIT)
    target.release()
    with crossbuf.share(target, attachment="depth") as depth:
        assert np.allclose(guest.get(depth), 0.25, atol=1e-4)
    with crossbuf.share(target, context=view) as image:
        guest.put(image, picture(H, W, 4))
        assert (pixels_of(view) == picture(H, W, 4)).all()


def test_the_view_itself(view, other):
    texture = new_texture()
    with crossbuf.share(texture) as image:
        image.write(picture(H, W, 4))
    view.draw = lambda: draw_texture(texture.textureId())
    pixels_of(view)
    other.makeCurrent()
    with crossbuf.share(view) as screen:
        assert (screen.read()[..., :3] == picture(H, W, 4)[..., :3]).all()


def test_a_texture_made_from_a_qimage_shows_writes_when_minified(view):
    source = QtGui.QImage(4 * W, 4 * H, QtGui.QImage.Format.Format_RGBA8888)
    source.fill(0)
    texture = Texture(source)
    texture.setMinificationFilter(Texture.Filter.NearestMipMapNearest)
    view.draw = lambda: draw_texture(texture.textureId())
    with crossbuf.share(texture, context=view) as image:
        image.write(picture(H, W, 4).repeat(4, 0).repeat(4, 1))
        assert (pixels_of(view) == picture(H, W, 4)).all()


@pytest.mark.parametrize("another_is_current", [True, False])
def test_from_a_timer(view, other, guest, another_is_current):
    texture, loop, after = new_texture(), QtCore.QEventLoop(), []
    view.draw = lambda: draw_texture(texture.textureId())

    def tick():
        try:
            other.makeCurrent() if another_is_current else other.doneCurrent()
            before = current(), GL.glGetIntegerv(GL.GL_FRAMEBUFFER_BINDING) if current() else None
            guest.put(image, picture(H, W, 4))
            now = current(), GL.glGetIntegerv(GL.GL_FRAMEBUFFER_BINDING) if current() else None
            after.append(now == before and (GL.glGetString(GL.GL_VERSION) is not None) == another_is_current)
        finally:
            loop.quit()

    with crossbuf.share(texture, context=view) as image:
        QtCore.QTimer.singleShot(0, tick)
        loop.exec()
        assert after == [True]
        assert (pixels_of(view) == picture(H, W, 4)).all()


def test_a_bare_context(view, other):
    texture = new_texture()
    view.draw = lambda: draw_texture(texture.textureId())
    other.makeCurrent()
    with crossbuf.share(texture, context=view.context()) as image:
        image.write(picture(H, W, 4))
    assert current() is other.context()
    assert (pixels_of(view) == picture(H, W, 4)).all()


def test_sharing_while_drawing_keeps_the_bound_framebuffer(view):
    target = Framebuffer(W, H)
    target.bind()
    crossbuf.share(new_texture(), context=view).close()
    assert GL.glGetIntegerv(GL.GL_FRAMEBUFFER_BINDING) == target.handle()
    target.release()


def test_without_context_another_one_is_refused(view, other):
    with crossbuf.share(new_texture()) as image:
        other.makeCurrent()
        with pytest.raises(crossbuf.ContextError):
            image.write(picture(H, W, 4))
        view.makeCurrent()


def test_resizing(view, guest):
    made = {}

    def resized(width, height):
        if made:
            made["image"].close()
            made["texture"].destroy()
        made["texture"] = new_texture(width, height)
        made["image"] = crossbuf.share(made["texture"], context=view)

    view.resized, view.draw = resized, lambda: draw_texture(made["texture"].textureId())
    resized(W, H)
    for width, height in ((90, 70), (W, H)):
        screen = crossbuf.share(view)
        view.resize(width, height)
        for _ in range(500):
            if made["image"].shape == (height, width, 4) and pixels_of(view).shape == (height, width, 4):
                break
            QtTest.QTest.qWait(10)
        guest.put(made["image"], picture(height, width, 4))
        assert (pixels_of(view) == picture(height, width, 4)).all()
        with screen, pytest.raises(crossbuf.StateError, match="again"):
            screen.read()
    made["image"].close()
    APP.processEvents()


def test_objects_without_storage_say_how_to_get_some(view):
    with pytest.raises(ValueError, match="allocateStorage"):
        crossbuf.share(Texture(Texture.Target.Target2D))
    with pytest.raises(ValueError, match="allocate"):
        crossbuf.share(QtOpenGL.QOpenGLBuffer())
    with pytest.raises(crossbuf.ContextError, match="initializeGL"):
        crossbuf.share(new_texture(), context=type(view)())
    with pytest.raises(TypeError, match="QOpenGLTexture"):
        crossbuf.share(QtGui.QImage())


def texture_of(view, values):
    texture = new_texture()
    fill(view, texture, values)
    return texture


def fill(view, texture, values):
    GL.glBindTexture(GL.GL_TEXTURE_2D, texture.textureId())
    GL.glTexSubImage2D(GL.GL_TEXTURE_2D, 0, 0, 0, W, H, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, values)


def buffer_of(view, places):
    buffer = QtOpenGL.QOpenGLBuffer()
    buffer.create(), buffer.bind(), buffer.allocate(places, places.nbytes)
    return buffer


def view_showing(view, values):
    view.shown_texture = texture_of(view, values)
    return view


def pictures(seed):
    return picture(H, W, 4, seed=seed)


def moved_to_another_window(view):
    """As when a dock is floated: Qt destroys the widget's context, and gives it a new one."""
    view.frame = QtWidgets.QWidget()
    view.setParent(view.frame)
    shown(view.frame, W, H)
    return view


class TestQt(Contract):
    kinds = {
        "texture": Kind(texture_of, pictures, update=fill, needs_context=True),
        "buffer": Kind(
            buffer_of,
            lambda seed: positions_of([[seed, 5], [40, 9]], W, H),
            needs_context=True,
            share={"shape": (-1, 2), "dtype": "float32"},
        ),
        "view": Kind(view_showing, pictures, lambda read: read[..., :3], rendered=True),
    }

    def open(self):
        return shown(Widget(), W, H)

    def destroy(self, view):
        delete(getattr(view, "frame", view))

    def make_current(self, view):
        view.makeCurrent()

    def draw(self, view, obj):
        if isinstance(obj, QtOpenGL.QOpenGLBuffer):
            view.draw = lambda: (obj.bind(), draw_points(2))
        else:
            view.draw = lambda: draw_texture(getattr(obj, "shown_texture", obj).textureId())
        return pixels_of(view)[..., :3]

    def state(self):
        return current(), current().surface()

    @pytest.mark.parametrize("moment", ["after use", "in a block"])
    def test_the_context_may_be_replaced(self, windows, moment):
        self.outlive(windows[0], moment, moved_to_another_window)

    def test_a_buffer_of_another_context_is_refused(self, windows):
        buffer, _namesake = (self.made(view, self.kinds["buffer"], 0) for view in windows)
        with pytest.raises(crossbuf.ContextError, match="another context"):
            crossbuf.share(buffer)

    @pytest.mark.parametrize("kind_of", [Texture, Framebuffer])
    def test_an_object_that_may_be_another_views_is_warned_of(self, windows, kind_of):
        texture = self.made(windows[0], self.kinds["texture"], 0)
        obj = texture if kind_of is Texture else Framebuffer(W, H)
        with pytest.warns(UserWarning, match="Pass its view as context="):
            crossbuf.share(obj).close()

    def test_a_subclass_of_a_texture_is_shared(self, windows):
        windows[0].makeCurrent()
        texture = type("Mine", (Texture,), {"__module__": "mine"})(Texture.Target.Target2D)
        texture.setFormat(Texture.TextureFormat.RGBA8_UNorm), texture.setSize(W, H), texture.allocateStorage()
        with crossbuf.share(texture, context=windows[0]) as image:
            image.write(pictures(1))
        assert (self.drawn(windows[0], self.kinds["texture"], texture) == pictures(1)[..., :3]).all()

    def test_another_thread_is_refused(self, windows):
        with crossbuf.share(self.made(windows[0], self.kinds["texture"], 0), context=windows[0]) as image:
            with (
                ThreadPoolExecutor(1) as worker,
                pytest.raises(crossbuf.ContextError, match="another thread"),
            ):
                worker.submit(image.read).result()
            assert (image.read() == pictures(0)).all()
