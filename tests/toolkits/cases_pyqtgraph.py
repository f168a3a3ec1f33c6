from functools import partial

import numpy as np
import pyqtgraph
import pyqtgraph.opengl as items
import pytest

import crossbuf

from .contract import Contract, Kind
from .guests import picture
from .qt import QtGui, delete, pixels_of, shown


@pytest.fixture(scope="module")
def view():
    view = shown(items.GLViewWidget(), 96, 96)
    view.setCameraPosition(distance=30)
    yield view
    view.close()


def points(seed):
    return np.random.default_rng(seed).uniform(-6, 6, (12, 3)).astype(np.float32)


def mesh(vertices, **options):
    return items.GLMeshItem(vertexes=vertices.reshape(-1, 3, 3), smooth=False, **options)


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


def test_edges_follow_once_their_buffer_is_written_too(view):
    expected = drawn_by_pyqtgraph(view, mesh(points(1), drawEdges=True))
    drawn_by_pyqtgraph(view, item := mesh(points(0), drawEdges=True))
    with pytest.warns(UserWarning, match="m_vbo_edgeVerts"), crossbuf.share(item) as faces:
        faces.write(points(1).reshape(faces.shape))
    with crossbuf.share(item.m_vbo_edgeVerts, shape=(-1, 3), dtype="float32", context=view) as edges:
        edges.write(points(1))
    assert (pixels_of(view) == expected).all()


def forget_programs():
    """pyqtgraph keeps one set for the whole process, and these views share nothing."""
    for kind in (items.GLImageItem, items.GLVolumeItem, items.GLScatterPlotItem, items.GLLinePlotItem):
        kind._shaderProgram = None
    for shader in items.shaders.Shaders:
        shader.prog = None


def kind_of(name, make=None, **rest):
    plain, data, axes = KINDS[name]

    def add(view, values):
        view.clear()
        view.addItem(item := (make or plain)(values))
        return item

    def arranged(values):
        return values.reshape(-1, 3, 3) if name == "mesh" else values.transpose(axes)

    return Kind(add, data, arranged, **rest)


class TestPyqtgraph(Contract):
    kinds = {
        "scatter": kind_of("scatter", update=lambda view, item, places: item.setData(pos=places)),
        "image": kind_of("image", update=lambda view, item, values: item.setData(values)),
        "volume": kind_of("volume"),
        "line": kind_of("line"),
        "mesh": kind_of("mesh"),
        "edges": kind_of("mesh", partial(mesh, drawEdges=True), warns="drawEdges", draws_alike=False),
        "lit": kind_of("mesh", partial(mesh, shader="shaded"), warns="normals", draws_alike=False),
    }

    last_drawn = None

    def open(self):
        view = shown(items.GLViewWidget(), 48, 48)
        view.setCameraPosition(distance=30)
        return view

    def destroy(self, view):
        delete(view)

    def make_current(self, view):
        view.makeCurrent()

    def draw(self, view, item):
        if view is not TestPyqtgraph.last_drawn:
            forget_programs()
        TestPyqtgraph.last_drawn = view
        return pixels_of(view)

    def state(self):
        return QtGui.QOpenGLContext.currentContext()
