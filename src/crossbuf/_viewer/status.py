"""The status line: its words, and its pixels."""

from functools import cache
from typing import TYPE_CHECKING, Any

from .colours import Range
from .grid import Grid
from .survey import Counts

if TYPE_CHECKING:
    import PIL.Image

BAR_HEIGHT = 26
_BAR, _BRIGHT, _DIM = (40, 42, 47), (236, 238, 241), (158, 163, 172)


def form_text(shape: tuple[int, ...], dtype: object) -> str:
    return f"{' x '.join(map(str, shape))} {dtype}".strip()


def colours_text(grid: Grid, value_range: Range | None, fixed: bool, colormap: str) -> str:
    """`value_range` is `None` if each tile has its own."""
    text = "range of each tile"
    if value_range:
        text = f"{'fixed' if fixed else 'auto'} {value_range[0]:.4g} to {value_range[1]:.4g}"
    return f"{text}     {colormap}" if grid.channels == 1 else text


def zoom_text(pixels: float) -> str:
    return f"{100 * pixels:.0f}%" if pixels >= 0.01 else f"{100 * pixels:.1g}%"


@cache
def _font(height: int) -> Any:
    import PIL.ImageFont

    return PIL.ImageFont.load_default(height // 2 + 1)


def bar_width(height: int, counts: Counts, *texts: str) -> int:
    """How wide a bar must be to hold all of this."""
    texts = (*(label for label, _ in counts.labels()), *texts)
    return sum(round(_font(height).getlength(text)) + height for text in texts)


def draw_bar(size: tuple[int, int], counts: Counts, left: str, right: str) -> "PIL.Image.Image":
    """The counts come first, each in its marks' colour. `right` is left out if there is no room."""
    import PIL.Image
    import PIL.ImageDraw

    (width, height), image = size, PIL.Image.new("RGB", size, _BAR)
    pen, font, x = PIL.ImageDraw.Draw(image), _font(height), height // 2
    for text, colour in (*counts.labels(), (left, _BRIGHT)):
        pen.text((x, height // 2), text, colour, font, "lm")
        x += round(font.getlength(text)) + height
    if bar_width(height, counts, left, right) <= width:
        pen.text((width - height // 2, height // 2), right, _DIM, font, "rm")
    return image
