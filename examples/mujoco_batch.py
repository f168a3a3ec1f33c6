"""MuJoCo's rendered observations go straight into a training batch. Needs torch, mujoco and Pillow.

On a machine without a display, set MUJOCO_GL=egl. It saves the batch as observations.png.
"""

import mujoco
import torch
from PIL import Image

import crossbuf

BATCH, HEIGHT, WIDTH = 6, 96, 96
device = "cuda" if torch.cuda.is_available() else "cpu"

model = mujoco.MjModel.from_xml_string("""
<mujoco>
  <visual><quality offsamples="0" shadowsize="512"/></visual>
  <worldbody>
    <light pos="1 -1 3" dir="-1 1 -3"/>
    <camera name="eye" pos="0 -1.8 1.4" xyaxes="1 0 0 0 1 2"/>
    <geom type="plane" size="5 5 .1" rgba=".3 .45 .6 1"/>
    <body pos="0 0 .9" euler="30 40 0"><freejoint/><geom type="box" size=".3 .2 .1" rgba="1 .5 .1 1"/></body>
  </worldbody>
</mujoco>""")
data = mujoco.MjData(model)
colours = torch.empty(BATCH, 3, HEIGHT, WIDTH, device=device)
metres = torch.empty(BATCH, HEIGHT, WIDTH, device=device)

with (
    mujoco.Renderer(model, HEIGHT, WIDTH) as renderer,
    crossbuf.share(renderer) as colour,
    crossbuf.share(renderer, attachment="linear-depth") as depth,
):
    for index in range(BATCH):
        mujoco.mj_step(model, data, 55)
        renderer.update_scene(data, "eye")
        # This renders once, then flips and converts on the batch's device.
        crossbuf.read([colour, depth], out=[colours[index], metres[index]], flip=True)

print(f"colours {tuple(colours.shape)}, depths from {metres.min():.2f} to {metres.max():.2f} m")

nearness = (metres.min() / metres)[:, None].expand_as(colours)
sheet = torch.cat([colours, nearness], dim=2).permute(2, 0, 3, 1).flatten(1, 2)
Image.fromarray((sheet * 255).byte().cpu().numpy()).save("observations.png")
