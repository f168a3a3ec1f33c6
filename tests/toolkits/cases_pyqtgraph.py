import numpy as np
import pyqtgraph
import pyqtgraph.opengl as items
import pytest

import crossbuf

from .guests import picture
from .qt import pixels_of, shown


@pytest.fixture(scope="module")
def view():
    view = shown(items.GLViewWidget(), 96, 96)
    view.setCameraPosition(distance=30)
    yield view
    view.close()


def points(seed):
    return np.random.default_rng(seed).uniform(-6, 6, (12, 3)).astype(np.float32)


def mesh(vertices):
    return items.GLMeshItem(vertexes=vertices.reshape(-1, 3, 3), smooth=False, computeNormals=False)


# How to make an item, its data for a seed, and the order of that data's axes in OpenGL.
KINDS = {
    "image": (items.GLImageItem, lambda seed: picture(9, 6, 4, seed=seed), (1, 0, 2)),
    "volume": (items.GLVolumeItem, lambda seed: picture(5, 6, 7, 4, seed=seed), (2, 1, 0, 3)),
    "scatter": (lambda data: items.GLScatterPlotItem(pos=data), points, (0, 1)),
    "line": (lambda data: items.GLLinePlotItem(pos=data), points, (0, 1)),
    "mesh": (mesh, points, (0, 1)),
}


def drawn_by_pyqtgraph(view, item):
    view.clear()
    view.addItem(item)
    return pixels_of(view)


@pytest.mark.parametrize("kind", KINDS)
def test_an_item_that_was_never_painted(view, guest, kind):
    make, data, axes = KINDS[kind]
    expected = [drawn_by_pyqtgraph(view, make(data(seed))) for seed in (1, 2)]
    assert (expected[0] != expected[1]).any()
    view.clear()
    view.addItem(item := make(data(0)))
    view.doneCurrent()
    with crossbuf.share(item) as resource:
        for seed in (1, 2):
            guest.put(resource, data(seed).transpose(axes))
            assert (pixels_of(view) == expected[seed - 1]).all()


def test_a_write_after_set_data_wins(view):
    expected = drawn_by_pyqtgraph(view, items.GLScatterPlotItem(pos=points(2)))
    drawn_by_pyqtgraph(view, item := items.GLScatterPlotItem(pos=points(0)))
    with crossbuf.share(item) as resource:
        item.setData(pos=points(1))
        resource.write(points(2))
        assert (pixels_of(view) == expected).all()
        item.setData(pos=points(1)[:5])
        with pytest.raises(crossbuf.StateError, match="again"):
            resource.write(points(2))


def test_what_cannot_be_shared_says_why(view):
    with pytest.raises(ValueError, match="GLViewWidget"):
        crossbuf.share(items.GLImageItem(picture(2, 2, 4)))
    view.addItem(empty := items.GLScatterPlotItem())
    with pytest.raises(ValueError, match="no storage"):
        crossbuf.share(empty)
    with pytest.raises(TypeError, match="GLImageItem"):
        crossbuf.share(pyqtgraph.ImageItem())
