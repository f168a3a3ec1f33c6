import gc
import weakref

import mujoco
import numpy as np
import pytest
import torch

import crossbuf
from crossbuf._apis.opengl.context import current

from .contract import Contract, Kind
from .recipes import run_recipes

H, W = 64, 84
WORLD = """<mujoco>
  <visual>
    <quality offsamples="{samples}" shadowsize="64"/><global offwidth="{width}" offheight="{height}"/>
    <map znear="{near}"/>
  </visual>
  <asset><material name="floor" rgba=".3 .5 .7 1" reflectance=".3"/>{assets}</asset>
  <worldbody>
    <camera name="flat" pos="0 -3 2" xyaxes="1 0 0 0 1 2" projection="orthographic" fovy="4"/>
    <light pos="0 -1 3"/><geom type="plane" size="2 2 .1" material="floor"/>
    <geom size=".3" pos=".5 0 .3" rgba="0 1 0 {alpha}"/><site size=".2" pos="-.6 0 .3"/>{more}
    <body pos="0 0 1"><freejoint/><geom type="box" size=".2 .3 .1" euler="20 30 0" rgba="1 0 0 1"/></body>
  </worldbody>
</mujoco>"""
PLAIN = {"samples": 0, "alpha": 1, "assets": "", "more": "", "near": 0.01, "width": 100, "height": 80}
SKY = '<texture type="skybox" builtin="gradient" width="8" height="8"/>'


class Camera(mujoco.Renderer):
    def __init__(self, **changes):
        model = mujoco.MjModel.from_xml_string(WORLD.format(**PLAIN | changes))
        super().__init__(model, H, W, max_geom=400)
        self.data = mujoco.MjData(model)
        self.advance()

    def advance(self, camera=-1):
        mujoco.mj_step(self.model, self.data, 60)
        self.update_scene(self.data, camera)

    def own(self, attachment):
        """What MuJoCo itself gives."""
        if attachment == "color":
            return self.render()
        (
            self.enable_segmentation_rendering
            if attachment == "segmentation"
            else self.enable_depth_rendering
        )()
        picture = self.render()
        self.disable_segmentation_rendering(), self.disable_depth_rendering()
        return picture


def assert_is_own(found, renderer, attachment):
    own = renderer.own(attachment)
    assert len(np.unique(own)) > 3
    if attachment == "linear-depth":
        np.testing.assert_allclose(found, own, rtol=1e-5)
    else:
        np.testing.assert_array_equal(found[..., :3], own, strict=True)


@pytest.fixture(scope="module")
def busy():
    """It has multisampling, transparency, a sky, and more objects than one byte can number."""
    more = "".join(f'<site size=".05" pos="{x / 9 - 1} {y / 9 - 1} 0"/>' for x, y in np.ndindex(18, 18))
    with Camera(samples=4, alpha=0.5, assets=SKY, more=more) as renderer:
        yield renderer


@pytest.fixture
def renders(monkeypatch):
    calls, render = [], mujoco.mjr_render
    monkeypatch.setattr(mujoco, "mjr_render", lambda *arguments: calls.append(render(*arguments)))
    return calls


@pytest.mark.parametrize("guest", ["write", "cpu", "cuda", "opencl"], indirect=True)
@pytest.mark.parametrize("attachment", ["color", "linear-depth", "segmentation"])
def test_an_observation_is_mujocos_own(busy, attachment, guest):
    with crossbuf.share(busy, attachment=attachment) as image:
        for camera in (-1, "flat"):
            busy.advance(camera)
            flags = busy.scene.flags.copy()
            found = guest.get(image)[::-1]
            assert (busy.scene.flags == flags).all()
            assert_is_own(found, busy, attachment)
        assert guest.name not in ("cuda", "opencl") or image.route(guest.name).name != "staged"


@pytest.mark.parametrize("attachment", ["color", "depth", "linear-depth"])
@pytest.mark.parametrize("home", ["opengl", "cpu"])
def test_a_copy_to_another_image_is_of_the_present_scene(attachment, home):
    with Camera(width=W, height=H) as renderer, crossbuf.share(renderer, attachment=attachment) as image:
        renderer.render()
        with crossbuf.image(image.shape, image.dtype, home=home) as copy:
            for _ in range(3):
                renderer.advance()
                copy.write(image)
                np.testing.assert_allclose(copy.read(), image.read(), rtol=1e-6)


def test_raw_depth_is_the_depth_buffers(busy):
    own = np.empty((H, W), np.float32)
    busy.own("linear-depth")
    mujoco.mjr_readPixels(None, own, mujoco.MjrRect(0, 0, W, H), busy._mjr_context)
    with crossbuf.share(busy, attachment="depth") as depth:
        np.testing.assert_array_equal(depth.read(), own)


@pytest.mark.parametrize(
    ("changes", "flag", "count"),
    [
        ({}, None, 1),
        ({"assets": SKY}, "mjRND_SKYBOX", 1),
        ({"assets": SKY}, None, 2),
        ({"samples": 4}, None, 2),
        ({"alpha": 0.5}, None, 2),
        ({}, "mjRND_WIREFRAME", 2),
    ],
    ids=["plain", "hidden sky", "sky", "multisampled", "transparent", "wireframe"],
)
def test_a_list_renders_once_unless_that_would_change_the_depth(renders, changes, flag, count):
    colours, depths = torch.zeros((2, 3, H, W), dtype=torch.uint8), torch.zeros((2, H, W))
    with (
        Camera(**changes) as renderer,
        crossbuf.share(renderer) as colour,
        crossbuf.share(renderer, attachment="linear-depth") as depth,
    ):
        if flag:
            renderer.scene.flags[getattr(mujoco.mjtRndFlag, flag)] ^= 1
        for index, order in enumerate((1, -1)):
            renderer.advance()
            renders.clear()
            crossbuf.read([colour, depth][::order], out=[colours[index], depths[index]][::order], flip=True)
            assert len(renders) == count
            assert_is_own(colours[index].permute(1, 2, 0).numpy(), renderer, "color")
            assert_is_own(depths[index].numpy(), renderer, "linear-depth")
    assert (colours[0] != colours[1]).any() and (depths[0] != depths[1]).any()


def test_one_render_serves_with_every_decoration_shown(renders):
    options = mujoco.MjvOption()
    for name in ("JOINT", "CAMERA", "LIGHT", "CONTACTPOINT"):
        options.flags[getattr(mujoco.mjtVisFlag, f"mjVIS_{name}")] = True
    options.label, options.frame = mujoco.mjtLabel.mjLABEL_GEOM, mujoco.mjtFrame.mjFRAME_WORLD
    names = ("color", "linear-depth")
    with Camera() as renderer:
        renderer.update_scene(renderer.data, scene_option=options)
        for geom in renderer.scene.geoms[: renderer.scene.ngeom]:
            geom.rgba[3] = 1
        images = [crossbuf.share(renderer, attachment=name) for name in names]
        found = crossbuf.read(images, out=[None, None], flip=True)
        assert len(renders) == 1
        for name, image, picture in zip(names, images, found, strict=True):
            assert_is_own(picture, renderer, name)
            image.close()


@pytest.mark.parametrize("how", ["list", "block"])
@pytest.mark.parametrize("order", [1, -1])
def test_no_picture_takes_anothers_place(busy, renders, how, order):
    names = ["color", "linear-depth", "segmentation"][::order]
    images = [crossbuf.share(busy, attachment=name) for name in names]
    busy.advance()
    if how == "list":
        found = crossbuf.read(images, out=[None] * 3)
        assert len(renders) == 2
    else:
        with crossbuf.access(images, "cpu", "read") as arrays:
            found = [array.copy() for array in arrays]
        assert len(renders) == 2
    for name, image, picture in zip(names, images, found, strict=True):
        assert_is_own(picture[::-1], busy, name)
        image.close()


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_distances_take_the_options_of_any_image(busy, device):
    def host(array):
        return array if device == "cpu" else array.get()

    busy.advance()
    own = busy.own("linear-depth")
    with (
        crossbuf.share(busy, attachment="linear-depth") as depth,
        crossbuf.share(busy, attachment="segmentation", region=np.s_[5:40, 3:]) as labels,
    ):
        part = depth.read(device=device, region=np.s_[9:30, 7:50], mean=2, std=4)
        np.testing.assert_allclose(host(part), (own[::-1][9:30, 7:50] - 2) / 4, rtol=1e-5, atol=1e-6)
        small = depth.read(device=device, region=np.s_[:16, :21])
        depth.read(out=small, resize="bilinear", flip=True)
        resized = torch.nn.functional.interpolate(
            torch.tensor(own)[None, None], (16, 21), mode="bilinear", antialias=True
        )
        np.testing.assert_allclose(host(small), resized[0, 0], rtol=1e-5)
        ids = labels.read(device=device, region=np.s_[2:, 1:60], dtype="int64", channels="first")
        expected = busy.own("segmentation")[::-1][7:40, 4:63].transpose(2, 0, 1)
        np.testing.assert_array_equal(host(ids), expected)


def test_a_batch_of_renderers_with_the_same_names_and_other_lenses(guest):
    with Camera() as first, Camera(near=0.3, width=W, height=H) as second:
        assert first._mjr_context.offFBO == second._mjr_context.offFBO
        images = [crossbuf.share(renderer, attachment="linear-depth") for renderer in (first, second)]
        for found in (crossbuf.read(images, out=[None, None]), [guest.get(image) for image in images]):
            for picture, renderer in zip(found, (first, second), strict=True):
                assert_is_own(picture[::-1], renderer, "linear-depth")
        for image in images:
            image.close()
    with pytest.raises(crossbuf.StateError, match="closed"):
        crossbuf.share(first)


def test_a_frame_that_fills_its_framebuffer_can_be_had_without_a_copy():
    with Camera(width=W, height=H) as renderer, crossbuf.share(renderer, require="zero-copy") as colour:
        with colour.access("cuda", "read", raw=True):
            assert colour.route("cuda", raw=True).copies == 0
        renderer.advance()
        assert_is_own(colour.read(flip=True), renderer, "color")


def test_without_compute_shaders_the_host_decodes(busy, monkeypatch):
    busy.render()
    monkeypatch.setattr(current().gl, "has_compute_shaders", False)
    with crossbuf.share(busy, attachment="linear-depth") as depth:
        with pytest.warns(crossbuf.FallbackWarning, match="no compute shaders"):
            found = depth.read(device="opencl", flip=True).get()
        assert_is_own(found, busy, "linear-depth")


def test_refusals(busy, monkeypatch):
    with crossbuf.share(busy) as colour, crossbuf.share(busy, attachment="linear-depth") as depth:
        with pytest.raises(crossbuf.Unsupported, match="cannot be written"):
            depth.write(np.zeros((H, W), np.float32))
        with pytest.raises(ValueError, match="1 arrays, for 2 resources"):
            crossbuf.read([colour, depth], out=[None])
        with pytest.raises(ValueError, match="do not go with out="):
            crossbuf.read([depth], out=[np.zeros((H, W))], dtype="float16")
        with pytest.raises(TypeError, match="several resources"):
            crossbuf.read(depth, out=[None])
        busy.render()
        with pytest.raises(ValueError, match="needs a renderer of MuJoCo, VTK"):
            crossbuf.share(colour.native, attachment="linear-depth")
    with pytest.raises(ValueError, match="not 'normals'"):
        crossbuf.share(busy, attachment="normals")
    monkeypatch.delattr(busy, "_mjr_context")
    with pytest.raises(crossbuf.Unsupported, match=r"`_mjr_context`.*tested with mujoco 4\.2"):
        crossbuf.share(busy)


def test_a_closed_resource_lets_its_renderer_go():
    renderer = Camera()
    with crossbuf.share(renderer, attachment="linear-depth") as depth:
        crossbuf.read([depth], out=[None])
    alive = weakref.ref(renderer)
    del renderer
    gc.collect()
    assert alive() is None and depth.closed


def test_the_recipes():
    run_recipes("mujoco")


def posed(renderer, seed):
    renderer.data.qpos[:3] = seed - 1, 0, 1
    mujoco.mj_forward(renderer.model, renderer.data)
    renderer.update_scene(renderer.data)
    return renderer


def observation(attachment, **more):
    def draw(renderer, _):
        return renderer.own(attachment)

    options = {"share": {"attachment": attachment}, "options": {"flip": True}}
    return Kind(posed, lambda seed: seed, rendered=True, draw=draw, **options, **more)


class TestMuJoCo(Contract):
    kinds = {
        "color": observation("color", convert=lambda frame: frame[..., :3]),
        "linear-depth": observation("linear-depth", tolerance=1e-4),
        "segmentation": observation("segmentation"),
    }

    def open(self):
        return Camera()

    def destroy(self, renderer):
        renderer.close()

    def make_current(self, renderer):
        renderer._gl_context.make_current()
