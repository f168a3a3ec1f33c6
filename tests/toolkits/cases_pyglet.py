import numpy as np
import pyglet
import pytest
from pyglet import gl

import crossbuf

from .contract import Contract, Kind
from .guests import Guest, picture

W, H = 64, 48


@pytest.fixture(scope="module")
def window():
    window = pyglet.window.Window(W, H)
    yield window
    window.close()


def pixels_of(window, draw):
    window.switch_to()
    window.dispatch_events()
    window.clear()
    draw()
    frame = np.empty((H, W, 4), np.uint8)
    gl.glReadPixels(0, 0, W, H, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, frame.ctypes.data)
    return frame[..., :3]


def image_data(values):
    return pyglet.image.ImageData(*values.shape[1::-1], "RGBA"[: values.shape[2]], values.tobytes())


@pytest.mark.parametrize("channels", [3, 4])
def test_texture(window, guest, channels):
    sprite = pyglet.sprite.Sprite(texture := image_data(picture(H, W, channels)).get_texture())
    for seed, obj in enumerate((texture, sprite), 1):
        with crossbuf.share(obj) as image:
            guest.put(image, values := picture(*image.shape, seed=seed))
            assert (pixels_of(window, sprite.draw) == values[..., :3]).all()


@pytest.mark.parametrize("name", ["write", "cpu", "cuda", "opencl"])
def test_a_region_of_an_atlas_is_all_that_is_touched(window, name):
    guest = Guest(name)
    atlas = pyglet.image.atlas.TextureAtlas(W, H)
    atlas.texture.blit_into(image_data(expected := picture(H, W, 4)), 0, 0, 0)
    regions = [atlas.add(image_data(picture(20, 25, 4, seed=seed))) for seed in range(4)]
    for seed, region in enumerate(regions):
        expected[region.y :, region.x :][:20, :25] = picture(20, 25, 4, seed=seed)
    assert region.x and region.y
    inside = expected[region.y :, region.x :][:20, :25]
    with crossbuf.share(region) as image:
        assert image.shape == (20, 25, 4)
        assert (guest.get(image) == inside).all()
        inside[...] = picture(20, 25, 4, seed=9)
        guest.put(image, inside)
        image.write(picture(2, 3, 4), region=np.s_[1:3, 4:7], flip=True)
        inside[1:3, 4:7] = picture(2, 3, 4)[::-1]
        assert (image.read(region=np.s_[2:, 5:]) == inside[2:, 5:]).all()
    assert (pixels_of(window, pyglet.sprite.Sprite(atlas.texture).draw) == expected[..., :3]).all()


def test_a_layer_of_a_texture_array(window):
    array = pyglet.image.TextureArray.create(W, H, max_depth=3)
    layers = [array.add(image_data(picture(H, W, 4, seed=seed))) for seed in range(2)]
    with crossbuf.share(layers[1]) as image:
        image.write(picture(H, W, 4, seed=5))
    for layer, seed in zip(layers, (0, 5), strict=True):
        assert (
            pixels_of(window, pyglet.sprite.Sprite(layer).draw) == picture(H, W, 4, seed=seed)[..., :3]
        ).all()


def test_a_vertex_lists_buffer(window, guest):
    place = "in vec2 at; void main() { gl_Position = vec4((at + .5) / vec2(32, 24) - 1, 0, 1); }"
    program = pyglet.gl.current_context.create_program(
        (f"#version 330\n{place}", "vertex"),
        ("#version 330\nout vec4 colour; void main() { colour = vec4(1); }", "fragment"),
    )
    batch = pyglet.graphics.Batch()
    points = program.vertex_list(2, gl.GL_POINTS, batch, at=("f", [0, 0, 1, 1]))
    with crossbuf.share(points.domain.attrib_name_buffers["at"]) as buffer:
        assert (buffer.shape[1], buffer.dtype) == (2, np.float32)
        points.at[:2] = 9, 9
        guest.put(buffer, np.resize([[5, 3], [60, 40]], buffer.shape))
        frame = pixels_of(window, lambda: (program.use(), batch.draw()))
        assert np.argwhere(frame.any(axis=-1)).tolist() == [[3, 5], [40, 60]]


def test_a_plain_buffer(window, guest):
    buffer = pyglet.graphics.vertexbuffer.BufferObject(24)
    with crossbuf.share(buffer) as shared:
        guest.put(shared, picture(24))
    buffer.bind()
    gl.glGetBufferSubData(gl.GL_ARRAY_BUFFER, 0, 24, (found := np.empty(24, np.uint8)).ctypes.data)
    assert (found == picture(24)).all()


def test_a_framebuffer_and_the_window(window):
    sprite = pyglet.sprite.Sprite(texture := pyglet.image.Texture.create(W, H))
    framebuffer = pyglet.image.Framebuffer()
    framebuffer.attach_texture(texture)
    with crossbuf.share(framebuffer) as image, crossbuf.share(window) as screen:
        image.write(picture(H, W, 4))
        assert (pixels_of(window, sprite.draw) == picture(H, W, 4)[..., :3]).all()
        assert (screen.read()[..., :3] == picture(H, W, 4)[..., :3]).all()


def test_another_window_stays_current(window):
    sprite = pyglet.sprite.Sprite(pyglet.image.Texture.create(W, H))
    with crossbuf.share(sprite) as image:
        other = pyglet.window.Window(W, H)
        before = crossbuf.device("opengl")
        image.write(picture(H, W, 4))
        assert gl.current_context is other.context and crossbuf.device("opengl") == before
        other.close()
    assert (pixels_of(window, sprite.draw) == picture(H, W, 4)[..., :3]).all()


def test_what_cannot_be_shared_says_why(window):
    with pytest.raises(ValueError, match="get_texture"):
        crossbuf.share(image_data(picture(2, 2, 4)))
    texture = pyglet.image.Texture.create(4, 4)
    with pytest.raises(ValueError, match="outside"):
        crossbuf.share(texture.get_region(2, 2, 4, 4))
    region = texture.get_region(0, 0, 2, 2)
    texture.delete()
    with pytest.raises(crossbuf.StateError, match="deleted"):
        crossbuf.share(region)


def texture_of(window, values):
    return image_data(values).get_texture()


def region_of(window, values):
    return pyglet.image.atlas.TextureAtlas(2 * W, 2 * H).add(image_data(values), border=3)


def framebuffer_of(window, values):
    framebuffer = pyglet.image.Framebuffer()
    framebuffer.texture = texture_of(window, values)
    framebuffer.attach_texture(framebuffer.texture)
    return framebuffer


def positions_of_a_triangle(window, corners):
    triangle = pyglet.shapes.Triangle(0, 0, 0, 0, 0, 0, batch=pyglet.graphics.Batch())
    buffer = triangle._vertex_list.domain.attrib_name_buffers["position"]
    buffer.drawn = triangle
    move_corners(window, buffer, corners)
    return buffer


def move_corners(window, buffer, corners):
    buffer.drawn._vertex_list.position[:] = corners.ravel().tolist()


def window_showing(window, values):
    window.texture = texture_of(window, values)
    return window


def pictures(seed):
    return picture(H, W, 4, seed=seed)


def test_a_closed_windows_resource_does_not_pass_to_a_window_with_the_same_handle(monkeypatch):
    """All of pyglet's contexts share objects. Whether a driver gives a handle out again is up to chance."""
    first = pyglet.window.Window(W, H)
    with crossbuf.share(first) as frame:
        handle, context = frame.home.native, frame.home._context
        first.close()
        successor = pyglet.window.Window(W, H)
        with monkeypatch.context() as patch:
            patch.setattr(context.system, "current_context", lambda: handle)
            with pytest.raises(crossbuf.ContextError, match="destroyed"):
                frame.read()
    successor.close()


class TestPyglet(Contract):
    kinds = {
        "texture": Kind(
            texture_of, pictures, update=lambda _, texture, data: texture.blit_into(image_data(data), 0, 0, 0)
        ),
        "region": Kind(region_of, pictures),
        "framebuffer": Kind(framebuffer_of, pictures),
        "positions": Kind(
            positions_of_a_triangle,
            lambda seed: np.float32([[0, 0], [40, 9 * seed], [9, 40]]),
            update=move_corners,
            draw=lambda window, buffer: pixels_of(window, buffer.drawn.batch.draw),
            options={"region": np.s_[:3]},
        ),
        "window": Kind(window_showing, pictures, lambda read: read[..., :3], rendered=True),
    }

    def open(self):
        return pyglet.window.Window(W, H)

    def destroy(self, window):
        window.close()

    def make_current(self, window):
        window.switch_to()

    def draw(self, window, obj):
        return pixels_of(window, pyglet.sprite.Sprite(getattr(obj, "texture", obj)).draw)

    def state(self):
        return gl.current_context
