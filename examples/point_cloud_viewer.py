"""Draws the cloud of point_cloud_trainer.py, straight from each frame's own OpenGL buffer.

Needs moderngl and glfw.
"""

import glfw
import moderngl

import crossbuf

glfw.init()
glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3)
glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 3)
glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
window = glfw.create_window(480, 480, "Point cloud", None, None)
glfw.make_context_current(window)
gl = moderngl.create_context()
gl.enable(gl.DEPTH_TEST)
gl.point_size = 2
program = gl.program(
    vertex_shader="""#version 330
        uniform float angle;
        in vec3 xyz, rgb;
        out vec3 tint;
        void main() {
            vec2 turned = mat2(cos(angle), sin(angle), -sin(angle), cos(angle)) * xyz.xy;
            gl_Position = vec4(turned.x, 0.8 * turned.y + 0.6 * xyz.z, 0.3 * turned.y - 0.4 * xyz.z, 1);
            tint = rgb;
        }""",
    fragment_shader="""#version 330
        in vec3 tint;
        out vec4 colour;
        void main() { colour = vec4(tint, 1); }""",
)
cloud = gl.vertex_array(program, [])

with crossbuf.subscribe("point cloud", home="opengl", timeout=None) as feed:
    while not glfw.window_should_close(window):
        gl.viewport = (0, 0, *glfw.get_framebuffer_size(window))
        gl.clear()
        # This never waits, whatever the trainer is doing.
        if frame := feed.latest():
            count, step = frame.dtype["xyz"].shape[0], frame.read(field="step")
            vertices = gl.external_buffer(frame.native.id, frame.nbytes)
            for name in ("xyz", "rgb"):
                cloud.bind(program[name].location, "f", vertices, "3f", frame.dtype.fields[name][1], 12)
            program["angle"] = glfw.get_time() / 3
            cloud.render(gl.POINTS, count)
            glfw.set_window_title(window, f"Point cloud: {count} points at step {step}")
        glfw.swap_buffers(window)
        glfw.poll_events()
glfw.terminate()
