"""Draws a picture and the status bar."""

import math
from types import SimpleNamespace
from typing import Any

import moderngl
import numpy as np

from .._apis.opengl.systems import WindowSystem, current_system
from .._core.ffi import Functions
from .camera import Camera
from .colours import BACKGROUND, Range, palette
from .grid import Grid
from .status import draw_bar
from .survey import Counts, Survey

_SIGNATURES = {"ActiveTexture": "void(unsigned)", "BindTexture": "void(unsigned, unsigned)"}
_TEXTURE0, _TEXTURE_2D = 0x84C0, 0x0DE1
# A block's side in a survey. Some drivers cut long loops short.
_BLOCK = 32
_VERTEX = """
#version 330 core
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3.0 : -1.0, gl_VertexID == 2 ? 3.0 : -1.0, 0.0, 1.0); }
"""
# Compilers may assume that there is no NaN, so these look at the bits.
_COMMON = (
    f"""
#version 330 core
const int BLOCK = {_BLOCK};
"""
    + """
uniform sampler2D picture;
uniform int channels;

// Each channel's mark: 1 for NaN, 2 for +inf, 4 for -inf, and else 0.
uvec4 marks_of(vec4 value) {
    uvec4 bits = floatBitsToUint(value), infinity = uvec4(0x7f800000u);
    uvec4 marks = uvec4(greaterThan(bits & 0x7fffffffu, infinity)) + 2u * uvec4(equal(bits, infinity))
        + 4u * uvec4(equal(bits, infinity | 0x80000000u));
    return marks * uvec4(lessThan(ivec4(0, 1, 2, 3), ivec4(channels)));
}
"""
)
_PICTURE = """
uniform sampler2D palette;
uniform usampler2D survey;
uniform vec2 range, corner, scale, size, cell, tile, reach, outline;
uniform int columns, tiles, taps;
uniform vec3 background, mark_colours[8];
out vec4 colour;

vec2 point_at(vec2 pixel) { return (pixel - corner) / scale * vec2(1.0, -1.0); }

ivec2 texel_at(vec2 point) {
    ivec2 texels = textureSize(picture, 0);
    return clamp(ivec2(point * (vec2(texels) / size)), ivec2(0), texels - 1);
}

vec3 colour_at(vec2 point) {
    vec2 place = floor(point / cell);
    bool outside = any(lessThan(point, vec2(0.0))) || any(greaterThanEqual(point, size))
        || any(greaterThanEqual(point - place * cell, tile))
        || int(place.y) * columns + int(place.x) >= tiles;
    vec3 value = texelFetch(picture, texel_at(point), 0).rgb;
    vec3 level = clamp((value * 0.5 - range.x * 0.5) / (range.y * 0.5 - range.x * 0.5), 0.0, 1.0);
    if (channels == 1) level = texelFetch(palette, ivec2(level.r * 255.0 + 0.5, 0) & 255, 0).rgb;
    if (channels == 2) level.b = 0.0;
    return outside ? background : level;
}

// Every element within reach counts, however far out the view is.
uint mark_around(vec2 point, vec2 reach) {
    if (any(lessThan(point + reach, vec2(0.0))) || any(greaterThanEqual(point - reach, size))) return 0u;
    ivec2 first = texel_at(point - reach), last = texel_at(point + reach), span = last - first + 1;
    uint mark = 0u;
    for (int y = first.y / BLOCK; y <= last.y / BLOCK; y++)
        for (int x = first.x / BLOCK; x <= last.x / BLOCK; x++) {
            uvec2 counts = texelFetch(survey, ivec2(x, y), 0).zw;
            mark |= min(counts.x, 1u) + 2u * min(counts.y & 0xffffu, 1u) + 4u * min(counts.y >> 16, 1u);
        }
    // That is precise enough where a pixel covers several blocks.
    if (mark == 0u || span.x * span.y > 4 * BLOCK * BLOCK) return mark;
    uvec4 marks = uvec4(0u);
    for (int y = first.y; y <= last.y; y++)
        for (int x = first.x; x <= last.x; x++) marks |= marks_of(texelFetch(picture, ivec2(x, y), 0));
    return marks.r | marks.g | marks.b | marks.a;
}

void main() {
    vec3 sum = vec3(0.0);
    for (int tap = 0; tap < taps * taps; tap++) {
        vec2 offset = (vec2(tap % taps, tap / taps) + 0.5) / float(taps);
        sum += colour_at(point_at(floor(gl_FragCoord.xy) + offset));
    }
    colour = vec4(sum / float(taps * taps), 1.0);
#ifdef MARKED
    vec2 point = point_at(gl_FragCoord.xy);
    if (mark_around(point, reach + outline) != 0u) colour.rgb = mark_colours[mark_around(point, reach)];
#endif
}
"""
# For each block: the bits of its least and its greatest finite value, its count of NaN, and in the two halves
# of the last word its counts of +inf and -inf.
_SURVEY = """
out uvec4 found;

void main() {
    ivec2 first = ivec2(gl_FragCoord.xy) * BLOCK, last = min(first + BLOCK, textureSize(picture, 0));
    vec3 low = vec3(3.4028234e38), high = -low;
    uvec4 nans = uvec4(0u), infinities = uvec4(0u);
    for (int y = first.y; y < last.y; y++) for (int x = first.x; x < last.x; x++) {
        vec4 value = texelFetch(picture, ivec2(x, y), 0);
        uvec4 marks = marks_of(value);
        nans += marks & 1u;
        infinities += (marks >> 1 & 1u) + (marks >> 2 << 16);
        bvec3 finite = equal(marks.rgb, uvec3(0u));
        low = min(low, mix(low, value.rgb, finite));
        high = max(high, mix(high, value.rgb, finite));
    }
    low = channels == 1 ? low.rrr : channels == 2 ? low.rgg : low;
    high = channels == 1 ? high.rrr : channels == 2 ? high.rgg : high;
    found.x = floatBitsToUint(min(low.r, min(low.g, low.b)));
    found.y = floatBitsToUint(max(high.r, max(high.g, high.b)));
    found.z = nans.r + nans.g + nans.b + nans.a;
    found.w = infinities.r + infinities.g + infinities.b + infinities.a;
}
"""
_TEXT = """
out vec4 colour;

void main() {
    colour = texelFetch(picture, ivec2(gl_FragCoord.x, textureSize(picture, 0).y - gl_FragCoord.y), 0);
}
"""


def _wrap_current_context(system: WindowSystem) -> Any:
    callers = moderngl._store.default_context
    # moderngl's own loader asks for library names that only development packages have.
    moderngl.init_context(SimpleNamespace(load_opengl_function=system.find))
    ours, moderngl._store.default_context = moderngl.get_context(), callers
    return ours


class Renderer:
    """Its objects go with the OpenGL context."""

    def __init__(self) -> None:
        system = current_system()
        assert system is not None
        self._gl = gl = _wrap_current_context(system)
        self._calls = Functions("gl", _SIGNATURES, system.find)
        # The search for marks is a second program, since a software driver pays even to skip it.
        self._plain, self._marked, self._survey, self._text = (
            gl.vertex_array(gl.program(_VERTEX, _COMMON + source), [])
            for source in (_PICTURE, "#define MARKED\n" + _PICTURE, _SURVEY, _TEXT)
        )
        self._palette = gl.texture((256, 1), 3)
        self._blocks = self._new_blocks((1, 1))
        self._bar: Any = None
        self._bar_shows: object = None

    def _run(self, shader: Any, texture: int, **uniforms: Any) -> None:
        # moderngl's `external_texture` would leak an object each time.
        self._calls.ActiveTexture(_TEXTURE0)
        self._calls.BindTexture(_TEXTURE_2D, texture)
        for name, value in uniforms.items():
            # The compiler drops those that a program does not use.
            if uniform := shader.program.get(name, None):
                uniform.value = value
        shader.render(vertices=3)

    def _new_blocks(self, size: tuple[int, int]) -> Any:
        texture = self._gl.texture(size, 4, dtype="u4")
        texture.filter = moderngl.NEAREST, moderngl.NEAREST
        return self._gl.framebuffer([texture])

    def survey(self, texture: int, shape: tuple[int, ...]) -> Survey:
        """Of a texture as one tile. `picture` finds the marks of the texture that was surveyed last."""
        height, width, channels = (*shape, 1)[:3]
        size = -(-width // _BLOCK), -(-height // _BLOCK)
        if self._blocks.size != size:
            for old in (self._blocks, *self._blocks.color_attachments):
                old.release()
            self._blocks = self._new_blocks(size)
        self._blocks.use()
        self._run(self._survey, texture, channels=channels)
        found = np.frombuffer(self._blocks.read(components=4, dtype="u4"), np.uint32).reshape(-1, 4).T
        lows, highs = found[:2].view(np.float32).astype(np.float64)
        counts = (int(part.sum(dtype=np.int64)) for part in (found[2], found[3] & 0xFFFF, found[3] >> 16))
        return Survey(lows.min(keepdims=True), highs.max(keepdims=True), Counts(*counts))

    def _aim(self, *box: int) -> None:
        screen = self._gl.screen
        screen.viewport = screen.scissor = box
        screen.use()

    def clear(self, size: tuple[int, int]) -> None:
        self._aim(0, 0, *size)
        self._gl.screen.clear(*_fractions(BACKGROUND), 1)

    def picture(
        self,
        texture: int,
        value_range: Range,
        colormap: str,
        grid: Grid,
        counts: Counts,
        camera: Camera,
        height: int,
    ) -> None:
        """Draw into the top of a window that is `height` pixels high."""
        self._aim(0, height - camera.room[1], *camera.room)
        self._palette.write(palette(colormap))
        self._palette.use(1)
        self._blocks.color_attachments[0].use(2)
        (left, top), scale = camera.corner(), camera.scale()
        taps = min(math.ceil(0.99 / min(scale)), 4)
        # In pixels, how far a mark spreads past its element: enough to be seen, and to cover every tap.
        spread = [max((counts.mark_pixels - pixels) / 2, 0.5 if min(scale) < 1 else 0) for pixels in scale]
        self._run(
            self._marked if any(counts) else self._plain,
            texture,
            palette=1,
            survey=2,
            channels=grid.channels,
            range=value_range,
            corner=(left, height - top),
            scale=scale,
            size=grid.size,
            cell=grid.cell,
            tile=(grid.width, grid.height),
            reach=(spread[0] / scale[0], spread[1] / scale[1]),
            outline=tuple(counts.needs_outline(min(scale)) / pixels for pixels in scale),
            columns=grid.columns,
            tiles=grid.tiles,
            taps=taps,
            background=_fractions(BACKGROUND),
            mark_colours=[_fractions(colour) for colour in counts.mark_colours()],
        )

    def bar(self, size: tuple[int, int], counts: Counts, left: str, right: str) -> None:
        if self._bar_shows != (shows := (size, counts, left, right)):
            if self._bar:
                self._bar.release()
            self._bar, self._bar_shows = self._gl.texture(size, 3, draw_bar(*shows).tobytes()), shows
        self._aim(0, 0, *size)
        self._run(self._text, self._bar.glo)


def _fractions(colour: tuple[int, int, int]) -> tuple[float, ...]:
    return tuple(part / 255 for part in colour)
