"""What `connect_wgpu` adds for pygfx and fastplotlib. Their other cases run with it too."""

import gc

import fastplotlib
import numpy as np
import pygfx
import pytest
import torch

import crossbuf
from crossbuf._cli.bench.measure import descriptors, resident

from .cases_wgpu import KINDS, H, W, frame_of, image, points, renderer  # noqa: F401
from .guests import picture

scattered = KINDS["points"][1]


def test_a_pygfx_buffer_is_zero_copy_before_its_first_frame_and_one_copy_after(renderer):  # noqa: F811
    (early, first), (late, second) = points(scattered(0)), points(scattered(0))
    frame_of(renderer, late)
    expected = frame_of(renderer, points(scattered(1))[0])
    for obj, positions, copies in ((early, first, 0), (late, second, 1)):
        with crossbuf.share(positions, require="on-device") as shared:
            assert [shared.route(guest).copies for guest in ("cpu", "opencl", "vulkan")] == [copies] * 3
            with shared.access("cpu", "overwrite") as array:
                array[...] = scattered(1)
        assert (frame_of(renderer, obj) == expected).all()


def test_a_fastplotlib_scatter_is_zero_copy():
    scatter = fastplotlib.Figure(canvas="offscreen")[0, 0].add_scatter(scattered(0))
    with crossbuf.share(scatter, require="zero-copy") as shared, shared.access("opencl", "read") as array:
        assert (array.get() == scattered(0)).all()


def test_a_render_target_is_read_into_a_tensor():
    target = pygfx.Texture(dim=2, size=(W, H, 1), format="rgba8unorm")
    with crossbuf.share(target, guests=["cpu"], require="on-device") as shared:
        drawing = pygfx.WgpuRenderer(target, pixel_ratio=1, ppaa="none")
        for seed in (1, 2):
            frame_of(drawing, image(picture(H, W, 4, seed=seed))[0])
            rows = {"texture": shared.native}, {"bytes_per_row": 4 * W}, (W, H, 1)
            drawn = np.frombuffer(drawing.device.queue.read_texture(*rows), np.uint8).reshape(H, W, 4)
            tensor = shared.read(torch.empty(3, H, W))
            assert drawn.std() > 20 and np.allclose(tensor.permute(1, 2, 0), drawn[..., :3] / 255)
        assert shared.route("cpu").copies == 1


@pytest.mark.timeout(600)
def test_two_thousand_rounds_leak_nothing(renderer):  # noqa: F811
    # A leak of the buffers themselves would come to 2 GiB.
    data = np.zeros((87_000, 3), np.float32)

    def holdings_after(rounds):
        for turn in range(rounds):
            obj, positions = points(data)
            positions.draw_range = 0, 4
            shared = crossbuf.share(positions, guests=["vulkan"], require="zero-copy")
            with shared.access("vulkan"):
                pass
            frame_of(renderer, obj)
            if turn % 2:
                shared.close()
            if turn % 10 == 0:
                gc.collect()
        del obj, positions, shared
        gc.collect()
        crossbuf.stats()
        frame_of(renderer, pygfx.Scene())
        return resident(), descriptors()

    gc.freeze()
    (memory, files), (memory_after, files_after) = holdings_after(200), holdings_after(2000)
    print(memory_after - memory)
    assert files_after == files and memory_after - memory < 8 << 20
