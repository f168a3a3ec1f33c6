import numpy as np
import pygfx
import pytest
import wgpu
from rendercanvas.offscreen import RenderCanvas

import crossbuf

from .guests import picture

pytestmark = pytest.mark.filterwarnings("ignore::crossbuf.FallbackWarning")
H, W = 24, 30
COPIES = "COPY_SRC|COPY_DST"


@pytest.fixture(scope="module")
def renderer():
    return pygfx.WgpuRenderer(RenderCanvas(size=(W, H)), pixel_ratio=1, ppaa="none")


@pytest.fixture
def device(renderer):
    return renderer.device


def frame_of(renderer, obj):
    camera = pygfx.OrthographicCamera()
    camera.show_rect(-0.5, W - 0.5, -0.5, H - 0.5)
    renderer.render(obj, camera)
    return renderer.snapshot().copy()


def image(data):
    texture = pygfx.Texture(data, dim=2)
    return pygfx.Image(pygfx.Geometry(grid=texture), pygfx.ImageBasicMaterial(clim=(0, 255))), texture


def points(data):
    geometry = pygfx.Geometry(positions=data)
    return pygfx.Points(geometry, pygfx.PointsMaterial(size=3)), geometry.positions


KINDS = {
    "image": (image, lambda seed: picture(H, W, 4, seed=seed)),
    "points": (points, lambda seed: picture(5, 3, seed=seed) * np.float32([0.1, 0.08, 0])),
}


@pytest.mark.parametrize("kind", KINDS)
def test_pygfx_draws_what_was_written(renderer, guest, kind):
    make, data = KINDS[kind]
    expected = [frame_of(renderer, make(data(seed))[0]) for seed in (1, 2)]
    assert (expected[0] != expected[1]).any()
    obj, resource = make(data(0))
    with crossbuf.share(resource) as shared:
        assert (guest.get(shared) == data(0)).all()
        for seed in (1, 2):
            resource.update_full()
            guest.put(shared, data(seed))
            assert (frame_of(renderer, obj) == expected[seed - 1]).all()


def test_pygfx_after_its_first_frame_and_with_three_channels(renderer):
    expected = frame_of(renderer, image(picture(H, W, 3, seed=1))[0])
    obj, texture = image(picture(H, W, 3))
    frame_of(renderer, obj)
    with crossbuf.share(texture) as shared:
        shared.write(picture(H, W, 3, seed=1))
        assert (frame_of(renderer, obj) == expected).all()
        with pytest.raises(crossbuf.Unsupported, match="before the first frame"):
            shared.read()


def test_pygfx_mipmaps_follow(device):
    texture = pygfx.Texture(np.zeros((4, 4, 4), np.uint8), dim=2, generate_mipmaps=True)
    with crossbuf.share(texture) as shared:
        shared.write(np.full((4, 4, 4), 255, np.uint8))
        smallest = {"texture": shared.native, "mip_level": 2}
        assert bytes(device.queue.read_texture(smallest, {"bytes_per_row": 4}, (1, 1, 1))) == b"\xff" * 4


def test_a_pygfx_buffer_without_data():
    with crossbuf.share(pygfx.Buffer(nbytes=48, nitems=4, format="3xf4")) as shared:
        assert (shared.shape, shared.dtype) == ((4, 3), np.float32)


@pytest.mark.parametrize(
    ("format", "size", "shape", "dtype"),
    [
        ("rgba8unorm", (W, H, 1), (H, W, 4), "uint8"),
        ("bgra8unorm-srgb", (W, H, 1), (H, W, 4), "uint8"),
        ("r32float", (W, H, 1), (H, W), "float32"),
        ("rg16sint", (W, H, 3), (3, H, W, 2), "int16"),
    ],
)
def test_textures(device, guest, format, size, shape, dtype):
    texture = device.create_texture(size=size, format=format, usage=COPIES)
    values = picture(*shape).astype(dtype)
    with crossbuf.share(texture) as shared:
        assert (shared.shape, shared.dtype) == (shape, dtype)
        guest.put(shared, values)
        values[1:2, 2:5] = 7
        shared.write(values[1:2, 2:5], region=np.s_[1:2, 2:5])
        assert (guest.get(shared) == values).all()
        assert (shared.read(region=np.s_[1:, 3:]) == values[1:, 3:]).all()
    stored = device.queue.read_texture(
        {"texture": texture}, {"bytes_per_row": values.nbytes // H // size[2]}, size
    )
    assert bytes(stored) == (values[..., [2, 1, 0, 3]] if "bgra" in format else values).tobytes()


def test_parts_of_a_buffers_words(device, guest):
    buffer, values = device.create_buffer(size=16, usage=COPIES), picture(16)
    with crossbuf.share(buffer) as shared:
        guest.put(shared, values)
        values[3:6] = 0
        shared.write(values[3:6], region=np.s_[3:6])
        assert (shared.read(region=np.s_[5:11]) == values[5:11]).all()
    assert bytes(device.queue.read_buffer(buffer)) == values.tobytes()


@pytest.mark.parametrize("name", ["cpu", "cuda", "opencl"])
def test_the_route_is_staged_and_says_why(device, name, recwarn):
    buffer = device.create_buffer(size=16, usage=COPIES)
    with crossbuf.share(buffer) as shared:
        route = shared.route(name)
        assert route.name == "staged" and "wgpu exposes no native handles" in str(route)
    warned = [str(each.message) for each in recwarn if each.category is crossbuf.FallbackWarning]
    assert ["no native handles" in message for message in warned] == [True] * (name != "cpu")
    with pytest.raises(crossbuf.Unsupported, match="no native handles"):
        crossbuf.share(buffer, guests=[name], require="on-device")


def test_what_cannot_be_copied_says_why(device):
    with crossbuf.share(device.create_buffer(size=4, usage=wgpu.BufferUsage.VERTEX)) as shared:
        with pytest.raises(crossbuf.Unsupported, match="COPY_DST"):
            shared.write(picture(4))
        with pytest.raises(crossbuf.Unsupported, match="COPY_SRC"):
            shared.read()
    with pytest.raises(crossbuf.Unsupported, match="4-byte"):
        crossbuf.share(device.create_buffer(size=6, usage=COPIES))
    with pytest.raises(crossbuf.Unsupported, match="rgb10a2unorm"):
        crossbuf.share(device.create_texture(size=(2, 2, 1), format="rgb10a2unorm", usage=COPIES))
