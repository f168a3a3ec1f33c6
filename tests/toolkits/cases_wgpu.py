import importlib
import sys

import numpy as np
import pygfx
import pytest
import wgpu
from rendercanvas.offscreen import RenderCanvas

import crossbuf

from .contract import Contract, Kind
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


@pytest.mark.parametrize("shape", [(H, W), (H, W, 3), (2, H, W, 4)])
@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_a_device_is_a_home(device, guest, kind, shape):
    values = picture(*shape)
    with getattr(crossbuf, kind)(shape, "uint8", home=device) as made:
        assert made.home == crossbuf.device(device) == crossbuf.device(device.queue)
        assert not guest.get(made).any()
        guest.put(made, values)
        if kind == "buffer":
            stored = device.queue.read_buffer(made.native)
        else:
            rows = {"bytes_per_row": W * (4 if shape[2:] else 1)}
            stored = device.queue.read_texture({"texture": made.native}, rows, made.native.size)
        padded = kind == "image" and shape[-1] == 3
        assert bytes(stored) == (np.insert(values, 3, 255, -1) if padded else values).tobytes()
        made.resize((shape[0] + 1, *shape[1:]), keep=True)
        assert (made.read() == np.insert(values, shape[0], 0, 0)).all()


def test_what_would_make_wgpu_end_the_process_is_an_error(device):
    doomed = device.adapter.request_device_sync()
    with crossbuf.share(doomed.create_buffer(size=4, usage=COPIES, mapped_at_creation=True)) as shared:
        with pytest.raises(crossbuf.DriverError, match="is mapped"):
            shared.read()
        shared.native.unmap()
        doomed.destroy()
        with pytest.raises(crossbuf.DriverError, match="was destroyed"):
            shared.read()


def test_what_wgpu_cannot_allocate_says_why(device):
    with pytest.raises(crossbuf.Unsupported, match="normalized=False"):
        crossbuf.image((2, 2), "uint16", home=device)
    with pytest.raises(crossbuf.Unsupported, match=r"past the.* limit"):
        crossbuf.buffer(min(device.limits["max-buffer-size"] + 1, 1 << 40), "uint8", home=device)
    with pytest.raises(crossbuf.Unsupported, match=r"cannot make this r8unorm texture.*exceeds the limit"):
        crossbuf.image((1, device.limits["max-texture-dimension-2d"] + 1), "uint8", home=device)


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


@pytest.mark.parametrize("dtype", ["uint8", "float16", "int8"])
def test_a_shared_pygfx_texture_keeps_every_use_that_its_format_has(device, dtype):
    usage = wgpu.TextureUsage
    with crossbuf.share(pygfx.Texture(np.zeros((H, W, 4), dtype), dim=2)) as shared:
        assert shared.native.usage & usage.STORAGE_BINDING
        assert bool(shared.native.usage & usage.RENDER_ATTACHMENT) == (dtype != "int8")
    with crossbuf.share(pygfx.Texture(np.zeros((W, 1), dtype), dim=1)) as line:
        line.write(np.ones(line.shape, dtype))


def test_pygfx_renders_to_a_texture_that_was_shared_first():
    def rendered(renderer):
        frame_of(renderer, image(picture(H, W, 4))[0])
        return bytes(renderer.device.queue.read_texture({"texture": renderer.target._wgpu_object}, *extent))

    def target():
        return pygfx.Texture(dim=2, size=(W, H, 1), format="rgba8unorm", usage=wgpu.TextureUsage.COPY_SRC)

    extent = {"bytes_per_row": 4 * W}, (W, H, 1)
    expected = rendered(pygfx.WgpuRenderer(target()))
    with crossbuf.share(texture := target()) as shared:
        assert (
            rendered(pygfx.WgpuRenderer(texture)) == shared.read().tobytes() == expected != bytes(4 * W * H)
        )


def test_bytes_into_a_float_image_are_warned_of(renderer):
    expected = frame_of(renderer, image(np.float32(picture(H, W)))[0])
    obj, texture = image(np.zeros((H, W), np.float32))
    with crossbuf.share(texture) as shared:
        with pytest.warns(UserWarning, match=r"value_range=\(0, 1\) to keep"):
            shared.write(picture(H, W))
        shared.write(picture(H, W), value_range=(0, 1))
        assert (frame_of(renderer, obj) == expected).all()


def test_a_partial_write_after_the_first_frame_names_what_works(renderer):
    obj, positions = points(KINDS["points"][1](0))
    frame_of(renderer, obj)
    with crossbuf.share(positions) as shared:
        with pytest.raises(crossbuf.Unsupported, match=r"a write .*before the first frame.*whole rows"):
            shared.write(np.ones((5, 1)), region=np.s_[:, 1:2])
        moved = KINDS["points"][1](0)
        moved[1:3] = (9, 9, 0)
        shared.write(moved[1:3], region=np.s_[1:3])
    assert (frame_of(renderer, obj) == frame_of(renderer, points(moved)[0])).all()


def kind_of(name):
    make, data = KINDS[name]

    def resource_of(renderer, values):
        obj, resource = make(values)
        resource.drawn_by = obj
        return resource

    return Kind(resource_of, data, update=lambda _, resource, values: resource.set_data(values))


class TestPygfx(Contract):
    kinds = {name: kind_of(name) for name in KINDS}
    has_contexts = False

    def open(self):
        return pygfx.WgpuRenderer(RenderCanvas(size=(W, H)), pixel_ratio=1, ppaa="none")

    def destroy(self, renderer):
        renderer.target.close()

    def make_current(self, renderer):
        pass

    def draw(self, renderer, resource):
        return frame_of(renderer, resource.drawn_by)


def test_a_pygfx_without_an_inner_module_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "crossbuf._adapters.pygfx", raising=False)
    monkeypatch.setitem(sys.modules, "pygfx.renderers.wgpu.engine.update", None)
    with pytest.raises(crossbuf.Unsupported, match=r"engine\.update`.*tested with pygfx 0\.17"):
        importlib.import_module("crossbuf._adapters.pygfx")
