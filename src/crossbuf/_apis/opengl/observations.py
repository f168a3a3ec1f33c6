"""A renderer's depths as distances, and its colours as labels.

No compute API can register a depth image, so OpenGL must copy one into a buffer anyway. Here a shader is
that copy. What goes to the host is decoded there instead, which also serves contexts without such shaders.
"""

from abc import abstractmethod
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from ..._core.context import Queue
from ..._core.errors import Unsupported
from ..._core.layout import Box, Bytes, Layout, ShapeLike, fit_image
from ..._core.memory import GLObject
from ..._core.observations import GLObservation
from . import formats
from .images import Image
from .packing_shader import PackingShader
from .parts import Part
from .pixels import Pixels


def observe(source: Image, native: GLObservation, shape: ShapeLike | None, dtype: DTypeLike | None) -> Image:
    size, kind = source.layout.shape[:2], Observation
    channels, element, normalized = source.layout.channels, source.layout.dtype, source.layout.normalized
    if native.projection:
        kind = LinearDepth
    elif native.labels:
        kind, channels, element, normalized = Segmentation, 2, np.dtype(np.int32), False
    return kind(source, fit_image("The frame", (*size, channels), element, normalized, shape, dtype), native)


class Observation(Part):
    """Guests get a copy, since the renderer draws other kinds of picture into the same framebuffer."""

    def __init__(self, source: Image, layout: Layout, native: GLObservation) -> None:
        super().__init__(source, layout, layout.whole)
        self.label = str(source)
        self._observed = native

    def _refresh(self) -> None:
        if self._observed.refresh:
            self._observed.refresh()

    def gl_object(self) -> GLObject:
        raise Unsupported("the renderer draws other pictures into the same image, so it is not registered")

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        self._refresh()
        super().download(rows, box, queue)

    def pack(self, pixels: Pixels, box: Box, arguments: tuple[int, int]) -> None:
        self._refresh()
        super().pack(pixels, box, arguments)

    def close(self) -> None:
        # Its functions would keep the renderer alive.
        self._observed = GLObservation(self._observed.source)
        super().close()


class _Decoded(Observation):
    # GLSL that defines `void decode(vec4 texel, int at)`.
    _DECODE: str

    def __init__(self, source: Image, layout: Layout, native: GLObservation) -> None:
        super().__init__(source, layout, native)
        self.format = formats.of_layout(layout)
        self.label = f"{source}, decoded"
        self.copy_steps = 2
        self.read_only = "its values are worked out from the renderer's frame"

    @cached_property
    def _shader(self) -> PackingShader:
        return PackingShader(self._whole, self._DECODE)

    @abstractmethod
    def _constants(self) -> bytes:
        """What the shader finds in `constants`."""

    def gl_object(self) -> GLObject:
        raise Unsupported("its values are decoded as they are copied, so it cannot be registered")

    def read_arguments(self) -> tuple[int, int]:
        return self.format.components, self.format.scalar

    def check_copyable(self) -> None:
        if not self.context.gl.has_compute_shaders:
            raise Unsupported("this OpenGL context has no compute shaders, so the host decodes the frame")

    def pack(self, pixels: Pixels, box: Box, arguments: tuple[int, int]) -> None:
        self._refresh()
        self._shader.pack(pixels, box, self.layout.channels, self._constants())

    def close(self) -> None:
        if "_shader" in vars(self):
            self._shader.close()
        super().close()


class LinearDepth(_Decoded):
    # The constants are floats: reversed, orthographic, the line's offset and slope, and the background.
    _DECODE = """
        void decode(vec4 texel, int at) {
            float nearness = constants[0] != 0 ? texel.r : 1.0 - texel.r;
            float line = intBitsToFloat(constants[2]) + intBitsToFloat(constants[3]) * nearness;
            float away = constants[1] != 0 ? line : 1.0 / line;
            values[at] = nearness == 0.0 ? constants[4] : floatBitsToInt(away);
        }
    """

    def _constants(self) -> bytes:
        assert self._observed.projection
        lens = self._observed.projection()
        background = lens.far if lens.background is None else lens.background
        return np.array([lens.reversed, lens.orthographic, *lens.line(), background], np.float32).tobytes()

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        assert self._observed.projection
        super().download(rows, box, queue)
        lens, values = self._observed.projection(), rows.view(np.float32)
        offset, slope = lens.line()
        if not lens.reversed:
            np.subtract(1, values, out=values)
        empty = None if lens.background is None else values == 0
        values *= slope
        values += offset
        if not lens.orthographic:
            with np.errstate(divide="ignore"):
                np.divide(1, values, out=values)
        if empty is not None:
            values[empty] = lens.background


class Segmentation(_Decoded):
    _DECODE = """
        void decode(vec4 texel, int at) {
            ivec3 levels = ivec3(texel.rgb * 255.0 + 0.5);
            int row = min(levels.r | levels.g << 8 | levels.b << 16, constants.length() / 2 - 1);
            values[at] = constants[2 * row];
            values[at + 1] = constants[2 * row + 1];
        }
    """

    def _constants(self) -> bytes:
        assert self._observed.labels
        return self._observed.labels().tobytes()

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        assert self._observed.labels
        colours = np.empty((1, box.height, box.width), "<u4")
        super().download(colours.view(np.uint8), box, queue)
        pairs = self._observed.labels().view(np.int64)[:, 0]
        pairs.take(colours & 0xFFFFFF, out=rows.view(np.int64), mode="clip")
