import warnings
from contextlib import contextmanager

import numpy as np
import pytest
from vispy import app, gloo, scene

import crossbuf

from .contract import Contract, Kind
from .guests import picture
from .qt import APP, BINDING, QtGui, delete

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
    for empty in (scene.Image(), scene.Markers(), scene.Line(), scene.Mesh(), gloo.VertexBuffer()):
        with pytest.raises(ValueError, match="set_data"):
            crossbuf.share(empty)
    with pytest.raises(crossbuf.Unsupported, match='method="gl"'):
        crossbuf.share(scene.Line(places(0)[:, :2], method="agg"))
    with pytest.raises(TypeError, match="base"):
        crossbuf.share(gloo.VertexBuffer(np.zeros((4, 2), np.float32))[1:])


def test_bytes_that_would_be_rescaled_under_clim_are_warned_of(canvas):
    def make(data):
        return alone(canvas, scene.Image(data.astype("float32"), clim=(0, 255), texture_format="auto"))

    make(data := picture(H, W))
    expected = canvas.render()
    with crossbuf.share(make(picture(H, W, seed=1))) as shared:
        with pytest.warns(UserWarning, match=r"value_range=\(0, 1\) to keep") as caught:
            shared.write(data)
        assert caught[0].filename == __file__ and (canvas.render() != expected).any()
        shared.write(data, value_range=(0, 1))
        assert (canvas.render() == expected).all()


def test_bytes_for_a_clim_of_one_are_not_warned_of(canvas):
    visual = alone(canvas, scene.Image(np.zeros((H, W), "f4"), clim=(0, 1), texture_format="auto"))
    with warnings.catch_warnings(action="error"), crossbuf.share(visual) as shared:
        shared.write(picture(H, W))


@pytest.mark.parametrize("flushed", [False, True])
@pytest.mark.parametrize("shared_before", [False, True])
def test_a_bound_framebuffer_stays_bound(canvas, flushed, shared_before):
    texture, target = gloo.Texture2D(picture(4, 4, 4)), gloo.FrameBuffer(gloo.RenderBuffer((H, W, 4)))
    canvas.set_current()
    shared = crossbuf.share(texture) if shared_before else None
    canvas.set_current()
    with target:
        gloo.clear("red")
        if flushed:
            canvas.context.flush_commands()
        with shared or crossbuf.share(texture) as resource:
            resource.write(picture(4, 4, 4))
        gloo.clear((0, 1, 0, 1))
    with target:
        assert (target.read() == (0, 255, 0, 255)).all()


def places(seed):
    return (values((6, 3), seed) + 5) * np.float32([6, 4, 0])


def triangles(vertices, **options):
    return scene.Mesh(vertices, np.uint32([[0, 1, 2], [3, 4, 5]]), **options)


def kind_of(make, data, **rest):
    return Kind(lambda canvas, given: alone(canvas, make(given)), data, **rest)


def mesh_kind(**options):
    lit = {"warns": "normals", "draws_alike": False} if options.get("shading") == "smooth" else {}
    return kind_of(
        lambda vertices: triangles(vertices, **options),
        lambda seed: places(seed) + values((6, 3), seed) * np.float32([0, 0, 4]),
        convert=lambda vertices: vertices.reshape(2, 3, 3),
        **lit,
    )


def set_data(canvas, visual, data):
    visual.set_data(data)


def texture_of(canvas, values):
    canvas.context.glir.associate((texture := gloo.Texture2D(values)).glir)
    return texture


def pixels_of_texture(canvas, texture):
    with gloo.FrameBuffer(texture) as target:
        return target.read()


def canvas_showing(canvas, values):
    alone(canvas, scene.Image(values))
    return canvas


def painted(canvas, _):
    canvas.native.repaint()
    APP.processEvents()
    return canvas.render()[..., :3]


def test_a_version_without_a_private_name_is_refused(canvas):
    line = scene.Line(np.zeros((4, 3), np.float32))
    alone(canvas, line)
    buffer = vars(line._line_visual).pop("_pos_vbo")
    with pytest.raises(crossbuf.Unsupported, match=r"`_pos_vbo`.*tested with vispy 0\.17"):
        crossbuf.share(line)
    line._line_visual.unfreeze()
    line._line_visual._pos_vbo = buffer


class TestVispy(Contract):
    kinds = {
        "image": kind_of(*KINDS["image"], update=set_data),
        "volume": kind_of(*KINDS["volume"]),
        "markers": kind_of(lambda at: scene.Markers(pos=at), places, options={"field": "a_position"}),
        "line": kind_of(scene.Line, places, update=set_data),
        "flat mesh": mesh_kind(shading="flat"),
        "smooth mesh": mesh_kind(shading="smooth"),
        "texture": Kind(texture_of, KINDS["rgba"][1], update=set_data, draw=pixels_of_texture),
        "canvas": Kind(
            canvas_showing,
            KINDS["rgba"][1],
            lambda read: read[..., :3],
            rendered=True,
            draw=painted,
            options={"flip": True},
        ),
    }

    def open(self):
        canvas = scene.SceneCanvas(size=(W, H), show=True)
        canvas.central_widget.add_view().camera = scene.PanZoomCamera((0, 0, W, H))
        return canvas

    def destroy(self, canvas):
        canvas.close()
        delete(canvas.native)

    def make_current(self, canvas):
        canvas.set_current()

    def draw(self, canvas, visual):
        return canvas.render()

    def state(self):
        canvas = gloo.get_current_canvas()
        environment = canvas.context.shared.parser.env
        return canvas, canvas.context._do_CURRENT_command, [*environment["fb_stack"]]

    @contextmanager
    def drawing(self, canvas):
        with gloo.FrameBuffer(gloo.RenderBuffer((H, W, 4))):
            canvas.context.flush_commands()
            yield

    def test_a_gloo_object_is_refused_by_any_canvas_but_its_own(self, windows):
        texture = self.made(canvas := self.open(), self.kinds["texture"], 0)
        self.drawn(canvas, self.kinds["texture"], texture)
        with pytest.raises(crossbuf.ContextError, match="another canvas"):
            crossbuf.share(texture, context=windows[0])
        self.destroy(canvas)
        with pytest.raises(crossbuf.ContextError, match="closed"):
            crossbuf.share(texture)
