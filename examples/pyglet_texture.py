"""Ripples computed in torch, drawn as a pyglet sprite. Needs torch and pyglet."""

import pyglet
import torch

import crossbuf

WIDTH, HEIGHT = 480, 320
device = "cuda" if torch.cuda.is_available() else "cpu"

window = pyglet.window.Window(WIDTH, HEIGHT, "Ripples")
sprite = pyglet.sprite.Sprite(pyglet.image.Texture.create(WIDTH, HEIGHT))
frame = crossbuf.share(sprite)

y, x = torch.meshgrid(torch.arange(HEIGHT), torch.arange(WIDTH), indexing="ij")
sources = [(150, 110), (330, 210)]
phases = torch.stack([torch.hypot(x - float(sx), y - float(sy)) / 6 for sx, sy in sources]).to(device)
tint = torch.tensor([0.3, 0.7, 1.0], device=device)


def advance(seconds):
    phases.sub_(4 * seconds)
    height = phases.sin().mean(0) / 2 + 0.5
    frame.write(height[..., None] * tint, flip=True)  # pyglet draws row 0 at the bottom


@window.event
def on_draw():
    sprite.draw()


pyglet.clock.schedule_interval(advance, 1 / 60)
pyglet.app.run()
