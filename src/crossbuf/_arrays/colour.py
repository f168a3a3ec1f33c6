"""What the samples of YUV planes mean, by ITU-R BT.601, BT.709 and BT.2020, and ITU-T H.273."""

from typing import NamedTuple

from .scalars import Scaling

# Red's and blue's shares of luma.
MATRICES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}
RANGES = ("limited", "full")
# How far below and to the right of its first luma texel a subsampled chroma sample lies.
SITINGS = {"left": (0.5, 0.0), "center": (0.5, 0.5), "topleft": (0.0, 0.0)}


class Colour(NamedTuple):
    """A sample has `bits` bits, and `shift` unused ones below them."""

    matrix: str
    range: str
    siting: str
    bits: int
    shift: int = 0
    # What to tell the user, if the matrix is a default and not theirs.
    warning: str | None = None

    @property
    def highest(self) -> int:
        return (1 << self.bits) - 1

    @property
    def luma_shares(self) -> tuple[float, float, float]:
        """Of red, green and blue."""
        red, blue = MATRICES[self.matrix]
        return red, 1 - red - blue, blue

    @property
    def chroma_shares(self) -> tuple[float, float, float, float]:
        """V's of red, U's and V's of green, and U's of blue, where U and V run from -0.5 to 0.5."""
        red, green, blue = self.luma_shares
        return 2 * (1 - red), -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green, 2 * (1 - blue)

    def _levels(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """For Y, U and V: the level that means 0, and how many levels 1 is."""
        unit, middle = 1 << self.bits - 8, 1 << self.bits - 1
        if self.range == "full":
            return (0, middle, middle), (self.highest,) * 3
        return (16 * unit, middle, middle), (219 * unit, 224 * unit, 224 * unit)

    def decoding(self, white: float) -> Scaling:
        """From the three planes' samples to Y, U and V on a scale where `white` is 1."""
        zeros, spans = self._levels()
        return Scaling(
            subtract=tuple(zero << self.shift for zero in zeros),
            multiply=tuple(white / (span << self.shift) for span in spans),
        )

    def encoding(self, white: float) -> Scaling:
        """From luma, blue less luma and red less luma, on a scale where `white` is 1, to samples."""
        (zeros, spans), (of_red, _, _, of_blue) = self._levels(), self.chroma_shares
        shares = (1, of_blue, of_red)
        return Scaling(
            multiply=tuple(span / share / white for span, share in zip(spans, shares, strict=True)), add=zeros
        )
