import fastplotlib
import numpy as np
import pytest

import crossbuf

from .contract import Contract, Kind
from .guests import picture
from .recipes import run_recipes

pytestmark = pytest.mark.filterwarnings("ignore::crossbuf.FallbackWarning")


def adding(name, **options):
    return lambda figure, data: getattr(figure[0, 0], f"add_{name}")(data, **options)


def points(seed):
    return np.random.default_rng(seed).uniform(0, 6, (9, 3)).astype(np.float32) * np.float32([1, 1, 0])


def replace(figure, graphic, data):
    graphic.data[:] = data


def levels(*shape):
    return lambda seed: picture(*shape, seed=seed).astype(np.float32)


class TestFastplotlib(Contract):
    has_contexts = False
    kinds = {
        "image": Kind(adding("image", vmin=0, vmax=255), levels(6, 7), update=replace),
        "colours": Kind(adding("image", vmin=0, vmax=255), lambda seed: picture(6, 7, 4, seed=seed)),
        "volume": Kind(adding("image_volume", vmin=0, vmax=255), levels(5, 6, 7)),
        "line": Kind(adding("line"), points, update=replace),
        "scatter": Kind(adding("scatter", sizes=4), points, update=replace),
    }

    def open(self):
        figure = fastplotlib.Figure(size=(128, 128), canvas="offscreen")
        figure.show(axes_visible=False)
        figure.canvas.draw()
        return figure

    def destroy(self, figure):
        figure.canvas.close()

    def make_current(self, figure):
        """wgpu has no current context."""

    def draw(self, figure, graphic):
        for other in figure[0, 0].graphics:
            other.visible = other is graphic
        figure[0, 0].camera.show_rect(-1, 7, -1, 7, depth=50)
        return np.array(figure.canvas.draw())


def test_refusals():
    subplot = fastplotlib.Figure(canvas="offscreen")[0, 0]
    with pytest.raises(crossbuf.Unsupported, match="Share those"):
        crossbuf.share(subplot.add_line_collection([points(0), points(1)]))
    limit = subplot.renderer.device.limits["max-texture-dimension-2d"]
    with pytest.raises(crossbuf.Unsupported, match="lies in 2"):
        crossbuf.share(subplot.add_image(np.zeros((2, limit + 1), np.float32), vmin=0, vmax=1))
    line = subplot.add_line(points(0))
    with crossbuf.share(line) as positions:
        line.data = points(1)[:4]
        with pytest.raises(crossbuf.StateError, match="new storage"):
            positions.write(points(1))


def test_the_recipe():
    run_recipes("fastplotlib")
