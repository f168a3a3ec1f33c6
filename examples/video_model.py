"""A video through a model into a window. Needs av, torch and pyglet. Name a file, or get a test pattern."""

import sys

import av
import pyglet
import torch

import crossbuf

WIDTH, HEIGHT = 480, 320
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PATTERN = "testsrc2=size=960x640,format=rgb24,scale=out_color_matrix=bt709,format=nv12"
device = "cuda" if torch.cuda.is_available() else "cpu"

container = av.open(sys.argv[1]) if sys.argv[1:] else av.open(PATTERN, format="lavfi")
stream = container.streams.video[0]
frames = container.decode(stream)

# One layer that finds edges. A trained network takes the same input.
model = torch.nn.Conv2d(3, 3, 3, padding=1, padding_mode="replicate", groups=3, bias=False)
model.weight.requires_grad_(False)[:] = torch.tensor([[0.0, -1, 0], [-1, 4, -1], [0, -1, 0]])
model.to(device)
inputs = torch.empty(1, 3, 224, 224, device=device)

window = pyglet.window.Window(WIDTH, HEIGHT, "Video")
sprite = pyglet.sprite.Sprite(pyglet.image.Texture.create(stream.width, stream.height))
sprite.update(scale_x=WIDTH / stream.width, scale_y=HEIGHT / stream.height)
picture = crossbuf.share(sprite)
corner = (slice(stream.height // 2), slice(stream.width // 2, None))


def advance(seconds):
    frame = next(frames, None)
    if frame is None:
        pyglet.app.exit()
        return
    # pyglet draws row 0 at the bottom. Each of these three calls is one pass.
    picture.write(frame, flip=True, resize="bilinear")
    picture.read(out=inputs, flip=True, resize="bilinear", mean=MEAN, std=STD)
    picture.write(model(inputs).abs(), flip=True, resize="bilinear", region=corner)


@window.event
def on_draw():
    sprite.draw()


pyglet.clock.schedule_interval(advance, 1 / float(stream.average_rate or 25))
pyglet.app.run()
