"""Draws the particles: light and dust add up in a float image, which is blurred into a glow."""

from typing import Any

import moderngl

from .galaxy import Floats

_PARTICLE_VERTEX = """#version 330
uniform vec2 size;
uniform float turn;
in vec4 vertex, light;
in vec3 manner;
flat out vec4 colour;

mat2 rotation(float angle) { return mat2(cos(angle), sin(angle), -sin(angle), cos(angle)); }

void main() {
    vec3 place = vec3(rotation(turn) * vertex.xy, vertex.z);
    place.yz = rotation(-1.06) * place.yz;
    place.xy = rotation(0.17) * place.xy;
    float away = 3.2 - place.z, zoom = min(0.5 * size.x, size.y);
    gl_Position = vec4(4.9 * zoom * (place.xy + vec2(0, 0.08)) / size, 0, away);
    gl_PointSize = max(1.0, round(manner.x * zoom / 640.0));
    float in_arm = pow(0.5001 + 0.5 * sin(vertex.w - manner.z), manner.y);
    colour = light * in_arm * 0.17 * zoom * zoom / (gl_PointSize * gl_PointSize);
}"""
_PARTICLE_FRAGMENT = """#version 330
flat in vec4 colour;
out vec4 result;
void main() { result = colour; }"""

_SCREEN_VERTEX = """#version 330
out vec2 at;
void main() {
    at = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0;
    gl_Position = vec4(at * 2.0 - 1.0, 0, 1);
}"""
_BLUR = """#version 330
uniform sampler2D source;
uniform vec4 weight;
in vec2 at;
out vec4 result;
void main() {
    vec2 a = 0.9 / vec2(textureSize(source, 0)), b = vec2(a.x, -a.y);
    result = 0.25 * weight * (texture(source, at + a) + texture(source, at - a)
                            + texture(source, at + b) + texture(source, at - b));
}"""
_DEVELOP = """#version 330
uniform sampler2D source, glow;
in vec2 at;
out vec4 result;
void main() {
    vec4 sharp = texelFetch(source, ivec2(gl_FragCoord.xy), 0), soft = texture(glow, at);
    // Dust dims blue most, and only the light from behind it.
    vec3 clear = 0.1 + 0.9 * exp(-(0.12 * sharp.a + 0.75 * soft.a) * vec3(0.7, 1.0, 1.3));
    vec3 light = (0.36 * sharp.rgb + 0.2 * soft.rgb) * clear + vec3(0.0012, 0.0016, 0.004);
    float peak = max(light.r, max(light.g, light.b));
    light = mix(light / (1.0 + peak), 1.0 - exp(-light), 0.55);
    result = vec4(pow(light, vec3(0.62)), 1);
}"""
_GLOW_LEVELS = 6


class Renderer:
    def __init__(self, gl: Any, looks: Floats) -> None:
        self._gl = gl
        self._looks = gl.buffer(looks)
        self._particles = gl.program(_PARTICLE_VERTEX, _PARTICLE_FRAGMENT)
        self._blur = gl.vertex_array(gl.program(_SCREEN_VERTEX, _BLUR), [])
        self._develop = gl.vertex_array(gl.program(_SCREEN_VERTEX, _DEVELOP), [])
        self._develop.program["glow"] = 1
        self._levels: list[Any] = []

    def vertices(self, name: int, nbytes: int) -> Any:
        """A vertex array that reads the OpenGL buffer `name`."""
        shared = (self._gl.external_buffer(name, nbytes), "4f 16x", "vertex")
        return self._gl.vertex_array(self._particles, [shared, (self._looks, "4f 3f", "light", "manner")])

    def draw(self, vertices: Any, turn: float, target: Any) -> None:
        gl, size = self._gl, target.viewport[2:]
        if not self._levels or self._levels[0].size != size:
            self._resize(size)
        sharp, *blurred = self._levels
        gl.blend_func = moderngl.ONE, moderngl.ONE
        gl.enable_only(moderngl.BLEND | moderngl.PROGRAM_POINT_SIZE)
        sharp.use()
        sharp.clear()
        self._particles["size"], self._particles["turn"] = size, turn
        vertices.render(moderngl.POINTS)

        gl.disable(moderngl.BLEND)
        self._blur.program["weight"] = (1, 1, 1, 1)
        for larger, smaller in zip(self._levels, blurred, strict=False):
            self._cover(self._blur, larger, smaller)
        gl.enable(moderngl.BLEND)
        # Light spreads far, and dust stays sharp.
        self._blur.program["weight"] = (0.8, 0.8, 0.85, 0.2)
        for smaller, larger in zip(blurred[::-1], blurred[-2::-1], strict=False):
            self._cover(self._blur, smaller, larger)
        gl.disable(moderngl.BLEND)
        blurred[0].color_attachments[0].use(1)
        self._cover(self._develop, sharp, target)

    def _cover(self, shader: Any, source: Any, target: Any) -> None:
        source.color_attachments[0].use(0)
        target.use()
        shader.render(moderngl.TRIANGLES, vertices=3)

    def _resize(self, size: tuple[int, int]) -> None:
        while self._levels:
            level = self._levels.pop()
            level.color_attachments[0].release()
            level.release()
        for halvings in range(_GLOW_LEVELS + 1):
            texture = self._gl.texture([max(1, side >> halvings) for side in size], 4, dtype="f4")
            texture.repeat_x = texture.repeat_y = False
            self._levels.append(self._gl.framebuffer([texture]))
