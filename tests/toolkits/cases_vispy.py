import numpy as np
import pytest
from vispy import app, gloo, scene

import crossbuf

from .guests import picture
from .qt import BINDING, QtGui

app.use_app(BINDING)
W, H = 64, 48


@pytest.fixture(scope="module")
def canvas():
    with scene.SceneCanvas(size=(W, H), show=True) as canvas:
        canvas.central_widget.add_view().camera = scene.PanZoomCamera((0, 0, W, H))
        yield canvas


def alone(canvas, visual):
    view = canvas.central_widget.children[0]
    for child in list(view.scene.children):
        if child is not view.camera:
            child.parent = None
    view.add(visual)
    return visual


def values(shape, seed):
    return np.random.default_rng(seed).uniform(-5, 5, shape).astype(np.float32)


def image(data):
    return scene.Image(data, clim=(-5, 5), texture_format="auto")


def volume(data):
    return scene.Volume(data, clim=(-5, 5), texture_format="auto")


KINDS = {
    "image": (image, lambda seed: values((H, W), seed)),
    "rgba": (scene.Image, lambda seed: picture(H, W, 4, seed=seed)),
    "rgb": (scene.Image, lambda seed: picture(H, W, 3, seed=seed)),
    "volume": (volume, lambda seed: values((4, 20, 30), seed)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_visual_that_was_never_drawn(canvas, guest, kind):
    make, data = KINDS[kind]
    expected = []
    for seed in (1, 2):
        alone(canvas, make(data(seed)))
        expected.append(canvas.render())
    assert (expected[0] != expected[1]).any()
    with crossbuf.share(alone(canvas, make(data(0)))) as resource:
        for seed in (1, 2):
            guest.put(resource, data(seed))
            assert (canvas.render() == expected[seed - 1]).all()


def test_markers(canvas, guest):
    places = [(values((6, 3), seed) + 5) * (6, 4, 0) for seed in range(2)]
    alone(canvas, scene.Markers(pos=places[1], face_color="red"))
    expected = canvas.render()
    with crossbuf.share(alone(canvas, scene.Markers(pos=places[0], face_color="red"))) as markers:
        assert (canvas.render() != expected).any()
        records = guest.get(markers)
        records["a_position"] = places[1]
        guest.put(markers, records)
        assert (canvas.render() == expected).all()


@pytest.mark.parametrize("kind", ["image", "volume"])
def test_a_write_outlasts_queued_uploads_and_a_wider_clim(canvas, kind):
    make, data = KINDS[kind]
    alone(canvas, make(data(2))).clim = (-9, 9)
    expected = canvas.render()
    with crossbuf.share(visual := alone(canvas, make(data(0)))) as resource:
        visual.set_data(data(1))
        resource.write(data(2))
        visual.clim = (-9, 9)
        assert (canvas.render() == expected).all()
        visual.set_data(data(1)[..., :7])
        with pytest.raises(crossbuf.StateError, match="again"):
            resource.write(data(2))


def test_scaling_that_would_surprise_is_warned_of(canvas):
    alone(canvas, scene.Image(values((H, W), 1), clim=(-5, 5)))
    expected = canvas.render()
    visual = alone(canvas, scene.Image(values((H, W), 0), clim=(-5, 5)))
    with pytest.warns(UserWarning, match='texture_format="auto"') as caught, crossbuf.share(visual) as shared:
        shared.write(values((H, W), 1), value_range=visual.clim)
        assert np.abs(canvas.render().astype(int) - expected).max() <= 3
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="Set its clim"):
        crossbuf.share(alone(canvas, scene.Image(np.zeros((H, W), "f4"), texture_format="auto"))).close()


def test_gloo_objects(canvas, guest):
    program = gloo.Program(
        "#version 120\nattribute vec2 at; varying vec2 uv;\n"
        "void main() { uv = at; gl_Position = vec4(2*at - 1, 0, 1); }",
        "uniform sampler2D image; varying vec2 uv; void main() { gl_FragColor = texture2D(image, uv); }",
    )
    program["image"] = texture = gloo.Texture2D(np.zeros((H, W, 4), np.uint8))
    program["at"] = corners = gloo.VertexBuffer(np.zeros((4, 2), np.float32))
    order = gloo.IndexBuffer(np.zeros(4, np.uint32))
    target = gloo.FrameBuffer(gloo.RenderBuffer((H, W, 4)))
    contents = {texture: picture(H, W, 4), corners: list(np.ndindex(2, 2)), order: range(4)}
    for obj, content in contents.items():
        with crossbuf.share(obj) as resource:
            assert resource.shape == np.shape(content)
            guest.put(resource, content)
    canvas.set_current()
    with target:
        gloo.set_viewport(0, 0, W, H)
        gloo.set_state(blend=False, depth_test=False, cull_face=False)
        program.draw("triangle_strip", order)
        assert (target.read()[::-1] == picture(H, W, 4)).all()
    with crossbuf.share(target) as drawn:
        assert (guest.get(drawn) == picture(H, W, 4)).all()


def test_the_other_canvas_stays_current(canvas):
    alone(canvas, scene.Image(picture(H, W, 4)))
    expected = canvas.render()
    visual = alone(canvas, scene.Image(picture(H, W, 4, seed=1)))
    with scene.SceneCanvas(size=(W, H), show=True) as other:
        other.set_current()
        with crossbuf.share(visual) as resource:
            resource.write(picture(H, W, 4))
        assert gloo.get_current_canvas() is other
        assert QtGui.QOpenGLContext.currentContext() is other.native.context()
    assert (canvas.render() == expected).all()


def test_what_cannot_be_shared_says_why(canvas):
    for empty in (scene.Image(), scene.Markers(), gloo.VertexBuffer()):
        with pytest.raises(ValueError, match="set_data"):
            crossbuf.share(empty)
    with pytest.raises(TypeError, match="base"):
        crossbuf.share(gloo.VertexBuffer(np.zeros((4, 2), np.float32))[1:])
