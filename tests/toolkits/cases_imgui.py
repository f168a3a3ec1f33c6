import glfw
import numpy as np
import pytest
from imgui_bundle import hello_imgui, imgui, immvision

import crossbuf

from . import cases_glfw
from .contract import Kind
from .guests import Guest, picture

W, H = 32, 24
GUESTS = [Guest(name) for name in ("write", "cpu", "cuda")]


def test_textures_of_every_kind_are_drawn_with_row_0_at_the_top():
    kept, blank = [], np.zeros((H, W, 4), np.uint8)

    def start():
        for guest in GUESTS:
            made = hello_imgui.create_texture_gpu_from_rgba_data(blank)
            referred = hello_imgui.create_texture_gpu_from_rgba_data(blank)
            vision = immvision.GlTexture(blank)
            for owner, obj, name in (
                (made, made, made.texture_id()),
                (referred, imgui.ImTextureRef(referred.texture_id()), referred.texture_id()),
                (vision, vision, vision.texture_id),
            ):
                with crossbuf.share(obj) as image:
                    guest.put(image, picture(H, W, 4, seed=len(kept)))
                kept.append((owner, imgui.ImTextureRef(name)))

    def draw():
        for index, (_, reference) in enumerate(kept):
            imgui.get_foreground_draw_list().add_image(reference, (index * W, 0), (index * W + W, H))
        if imgui.get_frame_count() > 4:
            with crossbuf.share(atlas := imgui.get_io().fonts.tex_data) as glyphs:
                assert glyphs.shape == (atlas.height, atlas.width, 4) and glyphs.read().any()
            parameters.app_shall_exit = True

    immvision.use_rgb_color_order()
    parameters = hello_imgui.RunnerParams()
    parameters.app_window_params.window_geometry.size = (9 * W, 4 * H)
    parameters.dpi_aware_params.dpi_window_size_factor = 1
    parameters.ini_disable = True
    parameters.fps_idling.enable_idling = False
    parameters.callbacks.post_init, parameters.callbacks.show_gui = start, draw
    parameters.callbacks.before_exit = kept.clear
    hello_imgui.run(parameters)
    expected = np.hstack([picture(H, W, 4, seed=seed)[..., :3] for seed in range(9)])
    assert (hello_imgui.final_app_window_screenshot()[:H] == expected).all()


def test_an_empty_reference_says_how_to_fill_it():
    with pytest.raises(ValueError, match="no storage yet"):
        crossbuf.share(imgui.ImTextureRef())


def reference_to(window, values):
    return imgui.ImTextureRef(int(cases_glfw.texture_of(window, values).id))


class TestImGui(cases_glfw.TestGlfw):
    """ImGui's objects are bare names in the application's window. The first test has ImGui draw them."""

    kinds = {"reference": Kind(reference_to, cases_glfw.pictures, needs_context=True)}

    def open(self):
        assert glfw.init()
        return super().open()

    def draw(self, window, reference):
        return super().draw(window, crossbuf.GLTexture(reference.get_tex_id()))
