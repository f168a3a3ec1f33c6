"""Pictures as PNG, for files and notebooks. They need no display or OpenGL."""

import io
import math
from typing import Any

import numpy as np
import PIL.Image
import PIL.PngImagePlugin

from . import status
from .camera import stretched
from .colours import BACKGROUND, Bytes, Range
from .grid import Grid
from .look import Look
from .survey import Counts
from .values import Values

# In a notebook, a picture is shrunk until it fits the first size, or enlarged while it fits the second.
_LARGEST, _ENLARGED = (1024, 768), (640, 480)


def _marked(colours: Bytes, marks: Bytes | None, counts: Counts) -> Bytes:
    if marks is None:
        return colours
    table = np.array(counts.mark_colours(), np.uint8)
    return np.where(marks[..., None], table.take(marks, axis=0), colours)


def _encoded(image: PIL.Image.Image, description: str, **options: Any) -> bytes:
    file, text = io.BytesIO(), PIL.PngImagePlugin.PngInfo()
    text.add_text("Description", description)
    image.save(file, "PNG", pnginfo=text, **options)
    return file.getvalue()


def full_png(values: Values, value_range: Range | None, colormap: str) -> bytes:
    """One pixel for each element. It has no status line, so the file's description has the counts."""
    colours = _marked(*values.paint(values.ranges(value_range), colormap, (1, 1)), values.counts)
    parts = [status.form_text(values.shape, values.dtype), *values.remarks()]
    return _encoded(PIL.Image.fromarray(colours), "; ".join(parts))


def inline_scale(grid: Grid) -> tuple[tuple[int, int], tuple[int, int]]:
    """For the width and the height: how many elements make a pixel, and how many pixels an element."""
    wanted = stretched(grid.size)
    shrunk, enlarged = (min(room[0] / wanted[0], room[1] / wanted[1]) for room in (_LARGEST, _ENLARGED))
    factor = shrunk if shrunk < 1 else max(math.floor(enlarged), 1)
    across, down = (factor * (long / side) for long, side in zip(wanted, grid.size, strict=True))
    # Rounding must not turn a half into a third.
    block = math.ceil(0.999999 / across), math.ceil(0.999999 / down)
    return block, (max(math.floor(across), 1), max(math.floor(down), 1))


def _thickened(marks: Bytes, axis: int) -> Bytes:
    thick = marks.copy()
    rows, given = np.moveaxis(thick, axis, 0), np.moveaxis(marks, axis, 0)
    rows[1:] |= given[:-1]
    rows[:-1] |= given[1:]
    return thick


def inline_png(values: Values, look: Look, heading: str) -> tuple[bytes, str]:
    """A picture of a size that suits a notebook, with a status line below it; and that line as text."""
    grid, counts, value_range = values.grid, values.counts, values.range_for(look)
    block, zoom = inline_scale(grid)
    colours, marks = values.paint(values.ranges(value_range), look.colormap, block)
    for axis, pixels in ((1, zoom[0]), (0, zoom[1])):
        # A browser may shrink the picture further, and would blur a single pixel away.
        if marks is not None and pixels < counts.mark_pixels:
            marks = _thickened(marks, axis)
    if marks is not None and counts.needs_outline(min(zoom)):
        colours = colours * (_thickened(_thickened(marks, 0), 1) == 0)[..., None]
    picture = PIL.Image.fromarray(_marked(colours, marks, counts))
    picture = picture.resize(
        (picture.width * zoom[0], picture.height * zoom[1]), PIL.Image.Resampling.NEAREST
    )

    left = "     ".join([heading, status.form_text(values.shape, values.dtype), *values.omissions])
    right = status.colours_text(grid, value_range, bool(look.fixed_range(values.dtype)), look.colormap)
    right += f"     {status.zoom_text(zoom[0] / block[0])}" if grid.size == stretched(grid.size) else ""
    width = max(picture.width, min(status.bar_width(status.BAR_HEIGHT, counts, left, right), _LARGEST[0]))
    # In steps, so that the picture does not shift with each digit of the status line.
    width = width if width == picture.width else -(-width // 128) * 128
    page = PIL.Image.new("RGB", (width, picture.height + status.BAR_HEIGHT), BACKGROUND)
    page.paste(picture, ((width - picture.width) // 2, 0))
    page.paste(status.draw_bar((width, status.BAR_HEIGHT), counts, left, right), (0, picture.height))
    line = "; ".join(f"{counts}     {left}     {right}".strip().split("     "))
    return _encoded(page, line, compress_level=1), line
