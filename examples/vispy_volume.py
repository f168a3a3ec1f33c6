"""A volume that torch recomputes for every frame, in vispy. Needs torch, vispy and PySide6 or PyQt6."""

import numpy as np
import torch
from vispy import app, scene

import crossbuf

SIDE = 48
device = "cuda" if torch.cuda.is_available() else "cpu"

canvas = scene.SceneCanvas(keys="interactive", size=(480, 320), show=True)
view = canvas.central_widget.add_view()
# vispy never sees the data, so it is given the limits; "auto" keeps the values as floats.
blank = np.zeros((SIDE, SIDE, SIDE), np.float32)
visual = scene.Volume(blank, clim=(0, 1), texture_format="auto", cmap="hot", parent=view.scene)
view.camera = scene.TurntableCamera(elevation=35, scale_factor=1.1 * SIDE, center=(SIDE / 2,) * 3)
volume = crossbuf.share(visual)

axis = torch.linspace(-1, 1, SIDE, device=device)
z, y, x = torch.meshgrid(axis, axis, axis, indexing="ij")


def advance(event):
    wave = 0.25 * torch.sin(3 * torch.atan2(y, x) + 2 * event.elapsed)
    volume.write(torch.exp(-40 * ((torch.hypot(x, y) - 0.65) ** 2 + (z - wave) ** 2)))
    visual.update()


timer = app.Timer(1 / 60, advance, start=True)
app.run()
