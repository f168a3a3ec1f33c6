"""ArrayFire computes a knot, and OpenGL draws it from a vertex buffer that the host never sees.

python examples/arrayfire_vertices.py knot.png
"""

import math
import sys

import arrayfire as af
import moderngl
from PIL import Image

import crossbuf

COUNT, SIZE = 20_000, (320, 320)

gl = moderngl.create_standalone_context(**({"backend": "egl"} if sys.platform == "linux" else {}))
program = gl.program(
    vertex_shader="""
        #version 330
        in vec3 position;
        out vec3 colour;
        void main() {
            gl_Position = vec4(position * 0.27, 1);
            colour = mix(vec3(1, 0.6, 0.2), vec3(0.1, 0.3, 0.8), position.z * 0.4 + 0.5);
        }
    """,
    fragment_shader="""
        #version 330
        in vec3 colour;
        out vec4 fragment;
        void main() { fragment = vec4(colour, 1); }
    """,
)
vertex_buffer = gl.buffer(reserve=COUNT * 3 * 4)

# Before making arrays: on the OpenCL back end, this moves ArrayFire to a context that shares with OpenGL.
device = crossbuf.connect_arrayfire()

angle = af.range(COUNT) * (2 * math.pi / COUNT)
radius = af.cos(angle * 3.0) + af.cos(angle * 140.0) * 0.3 + 2.0
height = af.sin(angle * 3.0) + af.sin(angle * 140.0) * 0.3
knot = af.join(1, radius * af.cos(angle * 2.0), radius * af.sin(angle * 2.0), height)

with crossbuf.share(vertex_buffer, shape=(COUNT, 3), dtype="float32") as vertices:
    vertices.write(knot)  # Three columns become interleaved vertices, on ArrayFire's device.
    print(f"{device.api}: {vertices.route(device).name}")

    screen = gl.simple_framebuffer(SIZE)
    screen.use()
    screen.clear(0.04, 0.04, 0.08)
    gl.enable(moderngl.DEPTH_TEST)
    gl.point_size = 2
    gl.vertex_array(program, vertex_buffer, "position").render(moderngl.POINTS)

picture = Image.frombytes("RGB", SIZE, screen.read(), "raw", "RGB", 0, -1)
picture.save(sys.argv[1] if len(sys.argv) > 1 else "knot.png")
