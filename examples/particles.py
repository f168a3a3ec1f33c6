"""torch moves particles along the Lorenz attractor, in the vertex buffer itself.

Needs torch, moderngl and glfw.
"""

import glfw
import moderngl
import torch

import crossbuf

COUNT = 30_000
device = "cuda" if torch.cuda.is_available() else "cpu"

glfw.init()
glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3)
glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 3)
glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
window = glfw.create_window(480, 320, "Particles", None, None)
glfw.make_context_current(window)
gl = moderngl.create_context()
gl.enable(gl.BLEND)
gl.blend_func = gl.ONE, gl.ONE
program = gl.program(
    vertex_shader="""#version 330
        in vec3 place;
        void main() { gl_Position = vec4(place.x / 24, place.z / 26 - 1, 0, 1); }""",
    fragment_shader="""#version 330
        out vec4 colour;
        void main() { colour = vec4(0.5, 0.25, 0.1, 1); }""",
)
vertices = gl.buffer(reserve=COUNT * 12)
cloud = gl.vertex_array(program, vertices, "place")

with crossbuf.share(vertices, shape=(COUNT, 3), dtype="float32") as places:
    places.write(torch.randn(COUNT, 3, device=device) * 8 + torch.tensor([0, 0, 25], device=device))
    while not glfw.window_should_close(window):
        with places.access(device) as array:
            state = torch.from_dlpack(array)
            x, y, z = state.T
            state += 0.005 * torch.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], dim=1)
        gl.viewport = (0, 0, *glfw.get_framebuffer_size(window))
        gl.clear()
        cloud.render(gl.POINTS)
        glfw.swap_buffers(window)
        glfw.poll_events()
glfw.terminate()
