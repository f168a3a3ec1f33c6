import numpy as np
import pytest
import pyvista
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkFloatArray, vtkUnsignedCharArray
from vtkmodules.vtkRenderingCore import vtkActor, vtkPolyDataMapper, vtkTexture

import crossbuf

from .contract import Contract, Kind
from .guests import picture
from .recipes import run_recipes

W, H = 64, 48


def new_plotter(**options):
    plotter = pyvista.Plotter(off_screen=True, window_size=(W, H), lighting="none", **options)
    plotter.camera_position = [(0, 0, 3), (0, 0, 0), (0, 1, 0)]
    plotter.background_color = "black"
    plotter.show(auto_close=False)
    return plotter


@pytest.fixture(scope="module")
def spare():
    plotter = new_plotter()
    yield plotter
    plotter.close()


@pytest.fixture
def plotter(spare):
    spare.renderer.RemoveAllViewProps()
    return spare


def colours(plotter):
    plotter.render()
    plotter.render_window.GetPixelData(0, 0, W - 1, H - 1, 1, pixels := vtkUnsignedCharArray(), 0)
    return vtk_to_numpy(pixels).reshape(H, W, 3).copy()


def depths(plotter):
    plotter.render()
    plotter.render_window.GetZbufferData(0, 0, W - 1, H - 1, values := vtkFloatArray())
    return vtk_to_numpy(values).reshape(H, W).copy()


def distances(plotter):
    return -plotter.get_image_depth(reset_camera_clipping_range=False)[::-1]


def alone(plotter, actor):
    for other in plotter.renderer.GetActors():
        other.SetVisibility(other is actor)
    plotter.renderer.ResetCameraClippingRange(-1, 1, -1, 1, -1, 1)
    return actor


def cloud(seed):
    return np.random.default_rng(seed).uniform(-0.6, 0.6, (20, 3)).astype(np.float32)


def add_actor(plotter, mesh, texture=None):
    """With VTK's own classes."""
    actor, mapper = vtkActor(), vtkPolyDataMapper()
    mapper.SetInputData(mesh)
    actor.SetMapper(mapper)
    actor.SetTexture(texture)
    plotter.renderer.AddActor(actor)
    plotter.renderer.ResetCameraClippingRange(-1, 1, -1, 1, -1, 1)
    plotter.render()
    return actor


def vtk_texture(plotter, pixels):
    texture = vtkTexture()
    fill(plotter, texture, pixels)
    add_actor(plotter, pyvista.Plane(i_resolution=1, j_resolution=1), texture)
    return texture


def fill(plotter, texture, pixels):
    image = pyvista.ImageData(dimensions=(pixels.shape[1], pixels.shape[0], 1))
    image["values"] = pixels.reshape(image.n_points, -1)
    texture.SetInputData(image)


def pyvista_texture(plotter, pixels):
    texture = pyvista.Texture(pixels)
    texture.mipmap = True
    plotter.add_mesh(pyvista.Plane(i_size=0.3), texture=texture, reset_camera=False, render=False)
    return texture


def draw_texture(plotter, texture):
    alone(plotter, next(actor for actor in plotter.renderer.GetActors() if actor.GetTexture() is texture))
    return colours(plotter)


def move(plotter, actor, points):
    pyvista.wrap(actor.GetMapper().GetInput()).points[:] = points
    actor.GetMapper().GetInput().GetPoints().Modified()


def box(plotter, seed):
    alone(plotter, add_actor(plotter, pyvista.Cube(center=(seed / 4, 0, 0)).rotate_x(30).scale(0.6)))
    return plotter


def frame(draw, **more):
    return Kind(box, lambda seed: seed, rendered=True, draw=lambda plotter, _: draw(plotter), **more)


class TestVTK(Contract):
    kinds = {
        "texture": Kind(
            vtk_texture, lambda seed: picture(6, 7, 3, seed=seed), update=fill, draw=draw_texture
        ),
        "pyvista texture": Kind(
            pyvista_texture,
            lambda seed: picture(64, 64, 4, seed=seed),
            draw=draw_texture,
            needs_context=True,
            options={"flip": True},
        ),
        "points": Kind(
            lambda plotter, points: add_actor(plotter, pyvista.PolyData(points)), cloud, update=move
        ),
        "pyvista points": Kind(
            lambda plotter, points: plotter.add_points(points, reset_camera=False), cloud, update=move
        ),
        "colour": frame(colours, convert=lambda read: read[..., :3]),
        "depth": frame(depths, share={"attachment": "depth"}),
        "linear-depth": frame(
            lambda plotter: np.nan_to_num(distances(plotter)),
            share={"attachment": "linear-depth"},
            convert=np.nan_to_num,
            tolerance=1e-5,
        ),
    }

    def open(self):
        return new_plotter()

    def destroy(self, plotter):
        plotter.close()

    def make_current(self, plotter):
        plotter.render_window.MakeCurrent()

    def draw(self, plotter, actor):
        alone(plotter, actor)
        return colours(plotter)


@pytest.mark.parametrize("guest", ["write", "opencl"], indirect=True)
def test_distances_follow_the_camera(plotter, guest):
    box(plotter, 1).render()
    with crossbuf.share(plotter.render_window, attachment="linear-depth") as depth:
        for parallel, limits in ((True, (1, 9)), (False, (0.5, 5))):
            plotter.camera.parallel_projection, plotter.camera.clipping_range = parallel, limits
            plotter.render()
            found = guest.get(depth)
            assert 0 < np.isnan(found).mean() < 1
            np.testing.assert_allclose(found, distances(plotter), rtol=1e-5)


def test_each_subplot_has_its_own_camera():
    plotter = new_plotter(shape=(1, 2), border=False)
    for renderer, distance in zip(plotter.renderers, (3, 7), strict=True):
        renderer.AddActor(add_actor(plotter, pyvista.Plane(i_size=20, j_size=20)))
        renderer.camera_position = [(0, 0, distance), (0, 0, 0), (0, 1, 0)]
    plotter.render()
    with pytest.raises(ValueError, match="2 renderers"):
        crossbuf.share(plotter, attachment="linear-depth")
    for renderer, distance in zip(plotter.renderers, (3, 7), strict=True):
        with crossbuf.share(renderer, attachment="linear-depth") as depth:
            np.testing.assert_allclose(depth.read(), np.full((H, W // 2), distance), rtol=1e-5)
    plotter.close()
    with pytest.raises(crossbuf.ContextError, match="closed"):
        crossbuf.share(plotter)


def test_changes_that_vtk_has_waiting_do_not_undo_a_write(plotter):
    actor, texture = add_actor(plotter, pyvista.PolyData(cloud(0))), vtk_texture(plotter, picture(6, 7, 3))
    with crossbuf.share(actor) as points, crossbuf.share(texture) as image:
        move(plotter, actor, cloud(1))
        points.write(cloud(2))
        fill(plotter, texture, picture(6, 7, 3, seed=1))
        image.write(picture(6, 7, 3, seed=2))
        plotter.render()
        assert (points.read() == cloud(2)).all() and (image.read() == picture(6, 7, 3, seed=2)).all()
        actor.GetMapper().SetInputData(pyvista.PolyData(cloud(1)[:5]))
        with pytest.raises(crossbuf.StateError):
            points.write(cloud(2))


def test_refusals(plotter):
    distant = plotter.add_points(cloud(0) + 1e5, render=False, reset_camera=False)
    with pytest.raises(ValueError, match="Render first"):
        crossbuf.share(distant)
    plotter.renderer.GetCullers().RemoveAllItems()
    plotter.render()
    with pytest.raises(crossbuf.Unsupported, match="shifted and scaled"):
        crossbuf.share(distant)
    with pytest.raises(crossbuf.Unsupported, match="vtkPolyData"):
        crossbuf.share(plotter.add_mesh(pyvista.ImageData(dimensions=(2, 2, 2)), render=False))
    with pytest.raises(ValueError, match="add it to a window"):
        crossbuf.share(vtkActor())
    with pytest.raises(crossbuf.ContextError, match="context="):
        crossbuf.share(pyvista.Texture(picture(4, 4, 3)))
    with pytest.raises(ValueError, match="no storage"):
        crossbuf.share(vtkTexture(), context=plotter)
    with pytest.raises(ValueError, match="needs a renderer of MuJoCo"):
        crossbuf.share(plotter, attachment="segmentation")
    with pytest.warns(UserWarning, match="maps this texture's values to colours"):
        crossbuf.share(vtk_texture(plotter, np.ones((4, 4), np.float32)), context=plotter).close()
    unshown = pyvista.Plotter(off_screen=True)
    with pytest.raises(crossbuf.ContextError, match="show the plotter"):
        crossbuf.share(unshown)
    unshown.close()


def test_the_recipes():
    run_recipes("pyvista")
