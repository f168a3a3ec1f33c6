"""Fits a cloud of points to a knot, splitting points as it goes, and publishes every step.

Run point_cloud_viewer.py beside it. Either may start first, stop, or be paused: the other does not wait.
Needs torch.
"""

import itertools

import torch

import crossbuf

MOST_POINTS = 8_000
device = "cuda" if torch.cuda.is_available() else "cpu"

turn = torch.linspace(0, 2 * torch.pi, 256, device=device)[:, None]
radius = 0.55 + 0.25 * torch.cos(3 * turn)
knot = torch.hstack([radius * torch.cos(2 * turn), radius * torch.sin(2 * turn), 0.3 * torch.sin(3 * turn)])
rainbow = 0.6 + 0.4 * torch.cos(turn + torch.tensor([0, 2.1, 4.2], device=device))

xyz, rgb = torch.randn(500, 3, device=device) / 2, torch.ones(500, 3, device=device) / 2

with crossbuf.publish("point cloud") as feed:
    for step in itertools.count():
        # Each point is drawn to a tube around the knot, and to the colour of the nearest part.
        xyz.requires_grad_()
        nearest = torch.cdist(xyz.detach(), knot).argmin(1)
        loss = ((xyz - knot[nearest]).norm(dim=1) - 0.07).square().sum()
        xyz = (xyz - 0.02 * torch.autograd.grad(loss, xyz)[0]).detach()
        rgb = rgb.lerp(rainbow[nearest], 0.1)

        if step % 10 == 0 and len(xyz) < MOST_POINTS:
            split = torch.randperm(len(xyz), device=device)[: len(xyz) // 4]
            xyz = torch.vstack([xyz, xyz[split] + 0.05 * torch.randn_like(xyz[split])])
            rgb = torch.vstack([rgb, rgb[split]])

        feed.write({"xyz": xyz, "rgb": rgb, "step": step})
