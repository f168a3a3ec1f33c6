"""A MuJoCo observation in colour and depth, into a batch for a model."""

import os
from contextlib import contextmanager

import numpy as np
import torch

import crossbuf
from crossbuf._cli.bench.measure import compare, expect

os.environ.setdefault("MUJOCO_GL", "egl")
import mujoco

_WORLD = """<mujoco>
  <visual><quality offsamples="{samples}" shadowsize="1024"/></visual>
  <worldbody>
    <light pos="1 -1 3" dir="-1 1 -3" castshadow="{shadows}"/>
    <camera pos="0 -1.8 1.4" xyaxes="1 0 0 0 1 2"/>
    <geom type="plane" size="5 5 .1" rgba=".3 .45 .6 1"/>
    <geom size=".2" pos=".6 0 .2" rgba=".2 .8 .3 1"/>
    <geom type="box" size=".3 .2 .1" pos="0 0 .6" euler="30 40 0" rgba="1 .5 .1 1"/>
  </worldbody>
</mujoco>"""


def _by_mujoco(renderer, colour, depth):
    colour.copy_(torch.from_numpy(renderer.render()).permute(2, 0, 1)).div_(255)
    renderer.enable_depth_rendering()
    renderer.render(out=depth.numpy())
    renderer.disable_depth_rendering()


@contextmanager
def _theirs(renderer, colours, depths):
    yield lambda: _by_mujoco(renderer, colours[0], depths[0])


@contextmanager
def _ours(renderer, colours, depths):
    with crossbuf.share(renderer) as colour, crossbuf.share(renderer, attachment="linear-depth") as depth:
        yield lambda: crossbuf.read([colour, depth], out=[colours[1], depths[1]], flip=True)
    _by_mujoco(renderer, colours[0], depths[0])
    expect(colours[1].numpy(), colours[0].numpy(), "crossbuf", 1e-6)
    expect(np.log(depths[1].numpy()), np.log(depths[0].numpy()), "crossbuf", 1e-5)


def observation(frame, effects, effort):
    """`effects` are multisampling and shadows. With the first, depth needs a render of its own."""
    world = _WORLD.format(samples=4 * effects, shadows=str(effects).lower())
    model = mujoco.MjModel.from_xml_string(world)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    batch = torch.zeros(2, 3, *frame), torch.zeros(2, *frame)
    with mujoco.Renderer(model, *frame) as renderer:
        renderer.update_scene(data, 0)
        return compare(effort, {"crossbuf": _ours(renderer, *batch), "MuJoCo": _theirs(renderer, *batch)})
