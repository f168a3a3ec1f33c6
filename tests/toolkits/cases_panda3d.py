import numpy as np
import pytest
from panda3d import core

import crossbuf

from .contract import Contract, Kind
from .guests import picture
from .recipes import run_recipes

W, H = 60, 44
core.load_prc_file_data("", "audio-library-name null\nauto-flip 1")
PIPE = core.GraphicsPipeSelection.get_global_ptr().make_default_pipe()
ENGINE = core.GraphicsEngine.get_global_ptr()


class Stage:
    """A window or buffer with a camera. Without a `host` it has a context of its own."""

    def __init__(self, flags=core.GraphicsPipe.BF_refuse_window, host=None, samples=0):
        properties = core.FrameBufferProperties()
        properties.set_rgba_bits(8, 8, 8, 8)
        properties.depth_bits, properties.multisamples = 24, samples
        hosting = (host.output.gsg, host.output) if host else ()
        size = core.WindowProperties.size(W, H)
        self.output = ENGINE.make_output(PIPE, "stage", 0, properties, size, flags, *hosting)
        self.output.set_clear_color_active(True), self.output.set_clear_depth_active(True)
        self.root, self.lens = core.NodePath("root"), core.PerspectiveLens()
        self.lens.set_near_far(1, 20)
        self.camera = self.root.attach_new_node(core.Camera("camera", self.lens))
        self.region = self.output.make_display_region()
        self.region.camera = self.camera
        self.card = self.root.attach_new_node(core.CardMaker("card").generate())
        self.pose(0)
        ENGINE.render_frame()

    def pose(self, seed):
        self.card.set_pos_hpr(-0.5, 3 + seed, -0.5, 20, 0, 0)
        self.card.clear_texture()
        return self.output

    def colours(self, texture=None):
        if isinstance(texture, core.Texture):
            self.pose(0)
            self.card.set_texture(texture)
        ENGINE.render_frame()
        return np.array(self.output.get_screenshot().get_ram_image_as("RGB")).reshape(H, W, 3)

    def distances(self, _=None):
        """By geometry: where each pixel's ray meets the card, if it does."""
        seen, near, far, found = self.colours()[..., 0] > 128, core.Point3(), core.Point3(), np.zeros((H, W))
        plane = core.Plane((0, 1, 0), core.Point3(0, 0, 0)) * self.card.get_mat()
        lens = self.camera.node().get_lens()
        for y, x in np.argwhere(seen):
            lens.extrude(((x + 0.5) / W * 2 - 1, (y + 0.5) / H * 2 - 1), near, far)
            plane.intersects_line(point := core.Point3(), near, far)
            found[y, x] = point.y
        return np.where(seen, found, lens.far)

    def close(self):
        ENGINE.remove_window(self.output)


def fill(stage, texture, pixels):
    texture.set_ram_image_as(pixels.tobytes(), "RGBA"[: pixels.shape[2]] if pixels.shape[2] > 1 else "R")


def new_texture(stage, pixels, minifying=core.SamplerState.FT_nearest):
    texture = core.Texture()
    height, width, channels = pixels.shape
    form = {1: core.Texture.F_luminance, 3: core.Texture.F_rgb8, 4: core.Texture.F_rgba8}[channels]
    texture.setup_2d_texture(width, height, core.Texture.T_unsigned_byte, form)
    texture.minfilter = minifying
    fill(stage, texture, pixels)
    texture.prepare_now(0, stage.output.gsg.prepared_objects, stage.output.gsg)
    return texture


def texture_kind(shape, *filters):
    return Kind(
        lambda stage, pixels: new_texture(stage, pixels, *filters),
        lambda seed: picture(*shape, seed=seed),
        update=fill,
        tolerance=len(filters),
    )


class TestPanda3D(Contract):
    kinds = {
        "texture": texture_kind((6, 7, 3)),
        "grey": texture_kind((6, 7, 1)),
        "mipmapped": texture_kind((64, 64, 4), core.SamplerState.FT_linear_mipmap_linear),
        "colour": Kind(Stage.pose, lambda seed: seed, lambda read: read[..., :3], rendered=True),
        "linear-depth": Kind(
            Stage.pose,
            lambda seed: seed,
            rendered=True,
            draw=Stage.distances,
            share={"attachment": "linear-depth"},
            tolerance=1e-3,
        ),
    }

    def open(self):
        return Stage()

    def destroy(self, stage):
        stage.close()

    def make_current(self, stage):
        stage.output.get_screenshot()

    def draw(self, stage, obj):
        return stage.colours(obj)


@pytest.fixture(scope="module")
def window():
    stage = Stage(core.GraphicsPipe.BF_require_window)
    yield stage
    stage.close()


OUTPUTS = {
    "second window": {"flags": core.GraphicsPipe.BF_require_window},
    "framebuffer object": {},
    "multisampled": {"samples": 4},
    "parasite": {"flags": core.GraphicsPipe.BF_require_parasite},
}


@pytest.mark.parametrize("options", OUTPUTS.values(), ids=OUTPUTS)
def test_outputs_that_share_a_context_give_their_own_frames(window, options, guest):
    stage = Stage(host=window, **options)
    with (
        crossbuf.share(stage.output) as colour,
        crossbuf.share(stage.output, attachment="linear-depth") as depth,
    ):
        for seed in (1, 2):
            stage.pose(seed)
            ENGINE.render_frame()
            colours, distances = guest.get(colour)[..., :3], guest.get(depth)
            # A screenshot of a parasite shows its host, and a multisampled depth is that of one sample.
            inside = stage.distances() < 20 if options != OUTPUTS["parasite"] else distances < 20
            assert inside.sum() > 100 and (colours[inside] > 128).all()
            assert abs(np.median(distances[inside]) - (3.17 + seed)) < 0.02
            if options != OUTPUTS["parasite"]:
                np.testing.assert_array_equal(colours, stage.colours())
    stage.close()


def test_an_orthographic_lens_and_raw_depth(window):
    stage, lens = Stage(host=window), core.OrthographicLens()
    lens.set_film_size(2, 2), lens.set_near_far(-2, 8)
    stage.camera.node().set_lens(lens)
    with (
        crossbuf.share(stage.output, attachment="depth") as raw,
        crossbuf.share(stage.output, attachment="linear-depth") as depth,
    ):
        assert stage.output.count_textures() == 1
        np.testing.assert_allclose(depth.read(), stage.distances(), atol=1e-3)
        np.testing.assert_allclose(raw.read(), (stage.distances() + 2) / 10, atol=1e-4)
        overlay = stage.output.make_display_region()
        overlay.camera, overlay.sort = stage.camera, 1
        overlay.set_clear_depth_active(True)
        with pytest.raises(ValueError, match="clears its depth"):
            crossbuf.share(stage.output, attachment="depth")
        stage.region.dimensions = 0, 0.5, 0, 1
        with pytest.raises(ValueError, match="fills the window"):
            depth.read()
    stage.close()
    with pytest.raises(crossbuf.ContextError, match="closed"):
        crossbuf.share(stage.output)


def test_a_padded_texture_is_its_picture_alone(window):
    buffer = window.output.make_texture_buffer("padded", W, H)
    buffer.set_clear_color((1, 0, 0, 1))
    ENGINE.render_frame()
    assert buffer.get_texture().x_size == 64
    with crossbuf.share(buffer.get_texture()) as texture, crossbuf.share(buffer) as frame:
        assert buffer.count_textures() == 1 and texture.shape[:2] == frame.shape[:2] == (H, W)
        assert (texture.read()[..., :3] == (255, 0, 0)).all()
    ENGINE.remove_window(buffer)


def test_a_volume_and_an_upload_that_is_waiting(window):
    volume, voxels = core.Texture(), picture(3, 5, 6, 4)
    volume.setup_3d_texture(6, 5, 3, core.Texture.T_unsigned_byte, core.Texture.F_rgba8)
    with crossbuf.share(volume, context=window.output) as image:
        volume.set_ram_image(bytes(voxels.size))
        image.write(voxels, order="bgra")
        ENGINE.extract_texture_data(volume, window.output.gsg)
        assert volume.get_ram_image().get_data() == voxels.tobytes()


def test_a_context_at_the_address_of_a_closed_one_is_made_current(window, monkeypatch):
    closed = Stage()
    with crossbuf.share(closed.output) as stale:
        closed.close()
        fresh = Stage()
        monkeypatch.setitem(crossbuf._adapters.panda3d._contexts, fresh.output.gsg.this, stale.home._context)
        expected = fresh.colours()
        window.output.get_screenshot()
        with crossbuf.share(fresh.output) as frame:
            window.output.get_screenshot()
            np.testing.assert_array_equal(frame.read()[..., :3], expected)
    fresh.close()


def test_the_recipes():
    run_recipes("direct")
