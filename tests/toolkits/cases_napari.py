import napari
import numpy as np
import pytest
from vispy.gloo.context import get_current_canvas

import crossbuf

from .contract import Contract, Kind
from .guests import picture
from .recipes import run_recipes


def canvas_of(viewer):
    return viewer.window._qt_viewer.canvas._scene_canvas


def added(viewer, data):
    viewer.layers.clear()
    return viewer.add_image(data, contrast_limits=(0, 255 if data.dtype == np.uint8 else 1))


def replace(viewer, layer, data):
    layer.data = data


def floats(*shape, seed=0):
    return picture(*shape, seed=seed).astype(np.float32) / 255


class TestNapari(Contract):
    """Each viewer takes a second to open, and each layer a good part of one, so there are few of both."""

    kinds = {"image": Kind(added, lambda seed: floats(6, 7, seed=seed), update=replace)}

    def open(self):
        return napari.Viewer()

    def destroy(self, viewer):
        viewer.close()

    def make_current(self, viewer):
        canvas_of(viewer).set_current()

    def draw(self, viewer, layer=None):
        return viewer.export_figure(scale_factor=4, flash=False)

    def state(self):
        return get_current_canvas()

    def test_the_window_may_go_first(self, windows):
        self.outlive(windows[0], "after use", self.destroy)

    @pytest.mark.parametrize(("data", "dimensions"), [(floats(5, 6, 7), 3), (picture(32, 36, 3), 2)])
    def test_volumes_and_colours(self, windows, data, dimensions):
        viewer = windows[0]
        layer = added(viewer, np.zeros_like(data))
        viewer.dims.ndisplay = dimensions
        blank = self.draw(viewer)
        with crossbuf.share(layer) as image:
            image.write(data)
            layer.events.opacity()
            written = self.draw(viewer)
            layer.data = data
            assert (written == self.draw(viewer)).all() and (written != blank).any()
            viewer.dims.ndisplay = 2
            viewer.layers.clear()
            with pytest.raises(crossbuf.StateError, match=f"no longer shown in {dimensions}D"):
                image.write(data)

    def test_a_layer_in_two_viewers_and_refusals(self, windows):
        layer = napari.layers.Image(floats(6, 7), contrast_limits=(0, 1))
        with pytest.raises(ValueError, match="Add it to the viewer"):
            crossbuf.share(layer)
        for viewer in windows:
            viewer.layers.clear()
            viewer.add_layer(layer)
        with pytest.raises(ValueError, match="context="):
            crossbuf.share(layer)
        with crossbuf.share(layer, context=windows[0]) as image:
            image.write(floats(6, 7, seed=1))
        with crossbuf.share(layer, context=windows[1]) as image:
            assert (image.read() == floats(6, 7)).all()
        with pytest.raises(crossbuf.Unsupported, match="Share an Image"):
            crossbuf.share(napari.layers.Points())
        with pytest.raises(crossbuf.Unsupported, match="multiscale"):
            crossbuf.share(napari.layers.Image([floats(8, 8), floats(4, 4)], multiscale=True))


def test_the_recipe():
    run_recipes("napari")
