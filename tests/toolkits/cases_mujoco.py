import mujoco
import numpy as np
import pytest
import torch

import crossbuf

H, W = 64, 84
WORLD = """<mujoco>
  <visual><quality offsamples="{}" shadowsize="256"/></visual>
  <worldbody>
    <light pos="0 -1 3"/><geom type="plane" size="2 2 .1" rgba=".3 .5 .7 1"/>
    <geom size=".3" pos=".5 0 .3" rgba="0 1 0 .5"/>
    <body pos="0 0 1"><freejoint/><geom type="box" size=".2 .3 .1" euler="20 30 0" rgba="1 0 0 1"/></body>
  </worldbody>
</mujoco>"""


def world(samples):
    model = mujoco.MjModel.from_xml_string(WORLD.format(samples))
    return model, mujoco.MjData(model)


def advance(renderer, data):
    mujoco.mj_step(renderer.model, data, 60)
    renderer.update_scene(data)


def metres(depth, model):
    near, far = model.vis.map.znear * model.stat.extent, model.vis.map.zfar * model.stat.extent
    return near * far / (near + depth * (far - near))


@pytest.mark.parametrize("samples", [0, 4])
def test_colour_and_depth_into_a_batch_match_mujocos_own(samples):
    model, data = world(samples)
    colours, depths = torch.zeros((3, 3, H, W), dtype=torch.uint8), torch.zeros((3, H, W))
    with (
        mujoco.Renderer(model, H, W) as renderer,
        crossbuf.share(renderer) as colour,
        crossbuf.share(renderer, attachment="depth") as depth,
    ):
        assert (colour.shape, depth.shape) == ((H, W, 4), (H, W))
        for index in range(3):
            advance(renderer, data)
            flags = renderer.scene.flags.copy()
            depth.read(out=depths[index], flip=True)
            colour.read(out=colours[index], flip=True)
            assert (renderer.scene.flags == flags).all()
            assert (colours[index].permute(1, 2, 0).numpy() == renderer.render()).all()
            renderer.enable_depth_rendering()
            np.testing.assert_allclose(metres(depths[index].numpy(), model), renderer.render(), rtol=1e-3)
            renderer.disable_depth_rendering()
    assert (colours[0] != colours[2]).any() and (depths[0] != depths[2]).any()


def test_two_renderers_with_the_same_names(guest):
    model, data = world(4)
    with mujoco.Renderer(model, H, W) as first, mujoco.Renderer(model, H // 2, W) as second:
        assert first._mjr_context.offFBO == second._mjr_context.offFBO
        advance(first, data), advance(second, data)
        with crossbuf.share(first) as one, crossbuf.share(second) as two:
            found = [guest.get(image)[::-1, :, :3] for image in (one, two)]
        assert (found[0] == first.render()).all() and (found[1] == second.render()).all()
    with pytest.raises(crossbuf.StateError, match="closed"):
        crossbuf.share(first)
