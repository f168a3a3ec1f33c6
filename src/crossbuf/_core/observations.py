"""What a renderer's adapter gives `share` for an image whose values are not simply those that are stored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .natives import GLFramebuffer, GLTexture, Native

# The row at a colour's number, which is red + 256 * green + 65536 * blue, is its label. Higher numbers
# have the last row. A row is two int32 values.
Labels = NDArray[np.int32]


class Projection(NamedTuple):
    """How a renderer turned distances along the view axis into depths. `far` may be infinite."""

    near: float
    far: float
    orthographic: bool = False
    # Whether the near plane has depth 1 and the far plane 0, and not the other way round.
    reversed: bool = False
    # The distance of pixels where nothing was drawn, if it is not `far`.
    background: float | None = None

    def line(self) -> tuple[float, float]:
        """The offset and slope that turn nearness into distance or, in perspective, into its reciprocal.

        Nearness is 0 at the far plane and 1 at the near one. Starting from there keeps float32 accurate.
        """
        near, far = (self.near, self.far) if self.orthographic else (1 / self.near, 1 / self.far)
        return far, near - far


@dataclass(frozen=True)
class GLObservation(Native):
    """An image that a renderer draws into. The functions are called just before each copy of it."""

    _api = "opengl"

    source: GLFramebuffer | GLTexture
    # Draws the picture again, if another kind has taken its place in the framebuffer.
    refresh: Callable[[], None] | None = None
    # With this, depths are read as distances.
    projection: Callable[[], Projection] | None = None
    # With this, colours are read as labels.
    labels: Callable[[], Labels] | None = None

    def _in_place(self) -> Native:
        return self if self.projection or self.labels else self.source
