"""Many cameras go into one normalised training batch, in one call. Needs torch, moderngl and Pillow.

It needs no display. It saves what the model sees as cameras.png.
"""

import math

import moderngl
import torch
from PIL import Image

import crossbuf

CAMERAS, SIZE, STEPS = 64, 84, 40
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
device = "cuda" if torch.cuda.is_available() else "cpu"

context = moderngl.create_standalone_context(backend="egl")
scene = context.program(
    vertex_shader="""#version 330
    out vec2 place;
    void main() {
        place = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4 - 1;
        gl_Position = vec4(place, 0, 1);
    }""",
    fragment_shader="""#version 330
    uniform vec2 ball;
    in vec2 place;
    out vec4 colour;
    void main() {
        vec3 ground = place.y < -0.2 ? vec3(0.2, 0.5, 0.2) : vec3(0.5, 0.7, 1);
        colour = vec4(distance(place, ball) < 0.25 ? vec3(1, 0.3, 0.1) : ground, 1);
    }""",
)
triangle = context.vertex_array(scene, [])
targets = [context.framebuffer([context.texture((SIZE, SIZE), 4)]) for _ in range(CAMERAS)]
cameras = [crossbuf.share(target) for target in targets]

torch.manual_seed(0)
layers = torch.nn.AvgPool2d(6), torch.nn.Flatten(), torch.nn.Linear(3 * (SIZE // 6) ** 2, 2)
model = torch.nn.Sequential(*layers).to(device)
optimiser = torch.optim.SGD(model.parameters(), lr=0.002, momentum=0.8)
batch = torch.empty(CAMERAS, 3, SIZE, SIZE, device=device)

for step in range(STEPS):
    balls = torch.rand(CAMERAS, 2) * 1.4 - 0.7
    for target, ball in zip(targets, balls.tolist(), strict=True):
        target.use()
        scene["ball"] = ball
        triangle.render(vertices=3)

    # One hand-over, and one pass that flips, drops the alpha, puts the channels first and normalises.
    crossbuf.read(cameras, out=batch, flip=True, mean=MEAN, std=STD)

    loss = torch.nn.functional.mse_loss(model(batch), balls.to(device))
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    if step in (0, STEPS - 1):
        print(f"step {step}: the model finds the ball to within {loss.sqrt():.2f}")

# `write` undoes the same options, and lays the batch out as a grid.
side = math.isqrt(CAMERAS)
with crossbuf.image((side * SIZE, side * SIZE, 3), "uint8", home=device) as sheet:
    sheet.write(batch, tiles=(side, side), mean=MEAN, std=STD)
    Image.fromarray(sheet.read()).save("cameras.png")

for camera in cameras:
    camera.close()
