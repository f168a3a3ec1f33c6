"""Draws a hand-over's time against its size, as SVG."""

import math
from xml.sax.saxutils import escape

from crossbuf._cli.bench.measure import size_text
from crossbuf._cli.bench.results import amount_text

WIDTH, HEIGHT = 720, 340
LEFT, RIGHT, TOP, BOTTOM = 72, 540, 48, 296
_LABEL_HEIGHT = 16
COLOURS = ("#0072b2", "#d55e00", "#555555")


def _text(x, y, words, anchor="start", colour="#222222"):
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def _line(points, colour, width=1):
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def draw(title, curves):
    """`curves` maps a label to {bytes: quartiles of seconds}. Both axes are logarithmic."""
    sizes = sorted({size for curve in curves.values() for size in curve})
    times = [time for curve in curves.values() for figure in curve.values() for time in figure.values()]
    low, high = math.floor(math.log10(min(times))), math.ceil(math.log10(max(times)))

    def x(size):
        return LEFT + (RIGHT - LEFT) * math.log(size / sizes[0]) / math.log(sizes[-1] / sizes[0])

    def y(seconds):
        return BOTTOM - (BOTTOM - TOP) * (math.log10(seconds) - low) / (high - low)

    parts = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>', _text(LEFT, 26, title)]
    for seconds in (10.0**power for power in range(low, high + 1)):
        parts.append(_line([(LEFT, y(seconds)), (RIGHT, y(seconds))], "#dddddd"))
        parts.append(_text(LEFT - 12, y(seconds) + 4, amount_text(seconds, "seconds"), "end"))
    parts += [_text(x(size), BOTTOM + 24, size_text(size), "middle") for size in sizes]

    label_y = 0.0
    slowest_first = sorted(
        zip(curves, COLOURS, strict=True), key=lambda e: -curves[e[0]][sizes[-1]]["median"]
    )
    for label, colour in slowest_first:
        points = [(x(size), y(figure["median"])) for size, figure in sorted(curves[label].items())]
        parts.append(_line(points, colour, 2))
        parts += [f'<circle cx="{cx:.1f}" cy="{cy:.1f}" r="3" fill="{colour}"/>' for cx, cy in points]
        for size, figure in curves[label].items():
            parts.append(_line([(x(size), y(figure["q1"])), (x(size), y(figure["q3"]))], colour, 2))
        label_y = max(points[-1][1] + 4, label_y + _LABEL_HEIGHT)
        parts.append(_text(RIGHT + 12, label_y, label, colour=colour))
    size = f'width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([start, *parts, "</svg>\n"])
