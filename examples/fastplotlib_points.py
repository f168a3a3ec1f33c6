"""A point cloud that torch moves in place, in fastplotlib. Needs torch, fastplotlib, and glfw or Qt."""

import time

import numpy as np
import torch

import crossbuf

# Importing fastplotlib starts wgpu, so this has to come first.
crossbuf.connect_wgpu()

import fastplotlib  # noqa: E402

COUNT = 20_000
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

figure = fastplotlib.Figure(size=(480, 320))
cloud = figure[0, 0].add_scatter(np.zeros((COUNT, 3), np.float32), sizes=2, mode="simple", cmap="plasma")
# Shared before its first frame, the buffer that fastplotlib draws from can be the tensor's own memory.
points = crossbuf.share(cloud, guests=[device])

radius = torch.linspace(0.05, 1, COUNT, device=device)
arm = torch.randint(3, (COUNT,), device=device) * 2 * torch.pi / 3 + 0.25 * torch.randn(COUNT, device=device)
start = time.monotonic()


def advance():
    angle = arm + 4 * radius + (time.monotonic() - start)
    with points.access(device, like=radius) as positions:
        torch.mul(radius, angle.cos(), out=positions[:, 0])
        torch.mul(radius, angle.sin(), out=positions[:, 1])


figure.add_animations(advance)
figure.show(autoscale=False, axes_visible=False)
# fastplotlib never sees the data, so it is told where to look.
figure[0, 0].camera.show_rect(-1.1, 1.1, -1.1, 1.1)
fastplotlib.loop.run()
