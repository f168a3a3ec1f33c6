"""Draws a picture and the status bar."""

import math
from functools import cache
from types import SimpleNamespace
from typing import Any

import moderngl
import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from .._apis.opengl.systems import current_system
from .arrays import Grid
from .camera import Camera
from .colours import BACKGROUND, NAN, Range, palette

_VERTEX = """
#version 330 core
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3.0 : -1.0, gl_VertexID == 2 ? 3.0 : -1.0, 0.0, 1.0); }
"""
# Compilers may assume that there is no NaN, so these look at the bits.
_COMMON = """
#version 330 core
uniform sampler2D picture;
uniform int channels;
out vec4 colour;
uvec3 magnitude(vec3 value) { return floatBitsToUint(value) & 0x7fffffffu; }
const uvec3 INFINITY = uvec3(0x7f800000u);
"""
_PICTURE = """
uniform sampler2D palette;
uniform vec2 range, corner, scale, size, cell, tile;
uniform int columns, tiles, taps;
uniform vec3 background, nan_colour;

vec3 colour_at(vec2 pixel) {
    vec2 point = (pixel - corner) / scale * vec2(1.0, -1.0);
    vec2 place = floor(point / cell);
    bool outside = any(lessThan(point, vec2(0.0))) || any(greaterThanEqual(point, size))
        || any(greaterThanEqual(point - place * cell, tile))
        || int(place.y) * columns + int(place.x) >= tiles;
    ivec2 texels = textureSize(picture, 0), texel = ivec2(point * (vec2(texels) / size));
    vec3 value = texelFetch(picture, clamp(texel, ivec2(0), texels - 1), 0).rgb;
    vec3 level = clamp((value * 0.5 - range.x * 0.5) / (range.y * 0.5 - range.x * 0.5), 0.0, 1.0);
    if (channels == 1) level = texelFetch(palette, ivec2(level.r * 255.0 + 0.5, 0), 0).rgb;
    if (channels == 2) level.b = 0.0;
    return outside ? background : any(greaterThan(magnitude(value), INFINITY)) ? nan_colour : level;
}

void main() {
    vec3 sum = vec3(0.0);
    bool nan = false;
    for (int tap = 0; tap < taps * taps; tap++) {
        vec3 found = colour_at(floor(gl_FragCoord.xy) + (vec2(tap % taps, tap / taps) + 0.5) / float(taps));
        nan = nan || found == nan_colour;
        sum += found;
    }
    colour = vec4(nan ? nan_colour : sum / float(taps * taps), 1.0);
}
"""
_EXTREMES = """
uniform int block;
void main() {
    ivec2 first = ivec2(gl_FragCoord.xy) * block, last = min(first + block, textureSize(picture, 0));
    colour = vec4(3.402823e38, -3.402823e38, 0.0, 0.0);
    for (int y = first.y; y < last.y; y++) for (int x = first.x; x < last.x; x++) {
        vec3 value = texelFetch(picture, ivec2(x, y), 0).rgb;
        value = channels == 1 ? value.rrr : channels == 2 ? value.rgg : value;
        bvec3 finite = lessThan(magnitude(value), INFINITY);
        vec3 low = mix(colour.xxx, value, finite), high = mix(colour.yyy, value, finite);
        colour.x = min(min(colour.x, low.r), min(low.g, low.b));
        colour.y = max(max(colour.y, high.r), max(high.g, high.b));
    }
}
"""
_TEXT = """
void main() {
    colour = texelFetch(picture, ivec2(gl_FragCoord.x, textureSize(picture, 0).y - gl_FragCoord.y), 0);
}
"""
# A block's side in the search for extremes. Some drivers cut long loops short.
_BLOCK = 32
_BAR, _BRIGHT, _DIM = (40, 42, 47), (236, 238, 241), (158, 163, 172)


def _wrap_current_context() -> Any:
    system, callers = current_system(), moderngl._store.default_context
    assert system is not None
    # moderngl's own loader asks for library names that only development packages have.
    moderngl.init_context(SimpleNamespace(load_opengl_function=system.find))
    ours, moderngl._store.default_context = moderngl.get_context(), callers
    return ours


class Renderer:
    """Its objects go with the OpenGL context."""

    def __init__(self) -> None:
        self._gl = gl = _wrap_current_context()
        self._picture, self._extremes, self._text = (
            gl.vertex_array(gl.program(_VERTEX, _COMMON + source), [])
            for source in (_PICTURE, _EXTREMES, _TEXT)
        )
        self._palette = gl.texture((256, 1), 3)
        self._blocks: Any = None
        self._bar: Any = None
        self._bar_shows: object = None

    def _run(self, shader: Any, texture: int, **uniforms: Any) -> None:
        self._gl.external_texture(texture, (1, 1), 1, 0, "f1").use(0)
        for name, value in uniforms.items():
            shader.program[name].value = value
        shader.render(vertices=3)

    def extremes(self, texture: int, grid: Grid) -> Range:
        """The least and the greatest finite value; the wrong way round if there is none."""
        size = tuple(-(-side // _BLOCK) for side in grid.size)
        if self._blocks is None or self._blocks.size != size:
            for old in (self._blocks, *self._blocks.color_attachments) if self._blocks else ():
                old.release()
            self._blocks = self._gl.framebuffer([self._gl.texture(size, 2, dtype="f4")])
        self._blocks.use()
        self._run(self._extremes, texture, channels=grid.channels, block=_BLOCK)
        found = np.frombuffer(self._blocks.read(components=2, dtype="f4"), np.float32)
        return float(found[::2].min()), float(found[1::2].max())

    def _aim(self, *box: int) -> None:
        screen = self._gl.screen
        screen.viewport = screen.scissor = box
        screen.use()

    def clear(self, size: tuple[int, int]) -> None:
        self._aim(0, 0, *size)
        self._gl.screen.clear(*(part / 255 for part in BACKGROUND), 1)

    def picture(
        self, texture: int, value_range: Range, colormap: str, grid: Grid, camera: Camera, height: int
    ) -> None:
        """Draw into the top of a window that is `height` pixels high."""
        self._aim(0, height - camera.room[1], *camera.room)
        self._palette.write(palette(colormap))
        self._palette.use(1)
        (left, top), scale = camera.corner(), camera.scale()
        self._run(
            self._picture,
            texture,
            palette=1,
            channels=grid.channels,
            range=value_range,
            corner=(left, height - top),
            scale=scale,
            size=grid.size,
            cell=grid.cell,
            tile=(grid.width, grid.height),
            columns=grid.columns,
            tiles=grid.tiles,
            taps=min(math.ceil(0.99 / min(scale)), 4),
            background=tuple(part / 255 for part in BACKGROUND),
            nan_colour=tuple(part / 255 for part in NAN),
        )

    def bar(self, size: tuple[int, int], left: str, right: str) -> None:
        if self._bar_shows != (size, left, right):
            image = PIL.Image.new("RGB", size, _BAR)
            pen, font, margin = PIL.ImageDraw.Draw(image), _font(size[1] // 2 + 1), size[1] // 2
            pen.text((margin, margin), left, _BRIGHT, font, "lm")
            if pen.textlength(left + right, font) + 3 * margin < size[0]:
                pen.text((size[0] - margin, margin), right, _DIM, font, "rm")
            if self._bar:
                self._bar.release()
            self._bar, self._bar_shows = self._gl.texture(size, 3, image.tobytes()), (size, left, right)
        self._aim(0, 0, *size)
        self._run(self._text, self._bar.glo)


_font = cache(PIL.ImageFont.load_default)
