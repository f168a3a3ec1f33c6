import numpy as np
import pytest
import slangpy as spy

import crossbuf

from .contract import Contract, Kind
from .guests import Guest, picture

H, W = 6, 10
SHADERS = """
[shader("compute")] [numthreads(1, 1, 1)]
void draw(uint3 at: SV_DispatchThreadID, Texture2D<float4> source, StructuredBuffer<float> gains,
          RWTexture2D<float4> target) {
    target[at.xy] = source[at.xy] * gains[at.y];
}
"""
Usage = spy.TextureUsage


@pytest.fixture(scope="module")
def device():
    device = spy.create_device(spy.DeviceType.vulkan)
    yield device
    device.close()


@pytest.fixture(params=["write", "cpu"])
def guest(request):
    return Guest(request.param)


def test_a_shader_sees_our_writes_and_we_see_its(device, guest):
    module = device.load_module_from_source("draw", SHADERS)
    kernel = device.create_compute_kernel(device.link_program([module], [module.entry_point("draw")]))
    size = {"width": W, "height": H}
    source = device.create_texture(format=spy.Format.rgba8_unorm, usage=Usage.shader_resource, **size)
    target = device.create_texture(format=spy.Format.rgba32_float, usage=Usage.unordered_access, **size)
    gains = device.create_buffer(size=4 * H, usage=spy.BufferUsage.shader_resource)
    with (
        crossbuf.share(source) as image,
        crossbuf.share(gains, dtype="float32") as buffer,
        crossbuf.share(target) as result,
    ):
        assert image.home == buffer.home == crossbuf.device(device)
        for seed in range(2):
            guest.put(image, picture(H, W, 4, seed=seed))
            guest.put(buffer, factors := np.arange(H) + seed)
            kernel.dispatch([W, H, 1], source=source, gains=gains, target=target)
            expected = picture(H, W, 4, seed=seed) / 255 * factors[:, None, None]
            np.testing.assert_allclose(guest.get(result), expected, rtol=1e-5)
            np.testing.assert_allclose(target.to_numpy(), expected, rtol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"usage": Usage.render_target},
        {"usage": Usage.shader_resource | Usage.unordered_access},
        {"usage": Usage.shader_resource, "default_state": spy.ResourceState.general},
        {"usage": Usage.copy_source},
        {"usage": Usage.shader_resource, "type": spy.TextureType.texture_3d, "depth": 3},
    ],
)
def test_every_resting_state(device, options):
    texture = device.create_texture(format=spy.Format.rgba8_unorm, width=W, height=H, **options)
    with crossbuf.share(texture) as image:
        image.write(picture(*image.shape))
        assert (texture.to_numpy() == picture(*image.shape)).all()


def test_a_tensor(device, guest):
    for element, shape in (("float", (4, 5)), ("float3", (4, 5, 3))):
        tensor = spy.Tensor.empty(device, (4, 5), element)
        with crossbuf.share(tensor) as buffer:
            assert (buffer.shape, buffer.dtype) == (shape, np.float32)
            guest.put(buffer, picture(*shape))
        assert (tensor.to_numpy() == picture(*shape)).all()
    with pytest.raises(ValueError, match="view"):
        crossbuf.share(tensor[1])


def test_opengl_is_a_guest_on_the_device(device):
    import moderngl

    gl = moderngl.create_standalone_context(backend="egl")
    buffer = device.create_buffer(data=picture(64), usage=spy.BufferUsage.shader_resource)
    with crossbuf.share(buffer, guests=["opengl"], require="on-device") as shared:
        with shared.access("opengl") as native:
            gl.copy_buffer(gl.external_buffer(native.id, 64), gl.buffer(picture(32, seed=1)))
        assert (buffer.to_numpy() == [*picture(32, seed=1), *picture(64)[32:]]).all()


def test_closing_the_device_first():
    device = spy.Device(spy.DeviceType.vulkan)
    shared = crossbuf.share(device.create_buffer(size=16, usage=spy.BufferUsage.shader_resource))
    device.close()
    with pytest.raises(crossbuf.StateError, match="closed"):
        shared.read()
    shared.close()


def texture_of(device, values):
    described = {"format": spy.Format.rgba8_unorm, "width": W, "height": H, "usage": Usage.shader_resource}
    return device.create_texture(data=values, **described)


def copy_in(device, obj, values):
    obj.copy_from_numpy(values)


class TestSlangpy(Contract):
    kinds = {
        "texture": Kind(texture_of, lambda seed: picture(H, W, 4, seed=seed), update=copy_in),
        "buffer": Kind(
            lambda device, values: device.create_buffer(data=values, usage=spy.BufferUsage.shader_resource),
            lambda seed: picture(64, seed=seed),
            update=copy_in,
        ),
    }
    refusal = crossbuf.StateError, "closed"

    def open(self):
        return spy.Device(spy.DeviceType.vulkan)

    def destroy(self, device):
        device.close()

    def make_current(self, device):
        pass

    def draw(self, device, obj):
        return obj.to_numpy()
