"""The routes that llvmpipe, PoCL and the stand-ins give. Other drivers may rightly give others."""

import pytest

from tests.support.stage import Case

from .checks import any_route, skip_on_a_gpu

pytestmark = any_route

# The route's name, its copies, and whether the host waits.
EXPECTED = {
    Case("cpu", "cpu"): ("direct", 0, False),
    Case("cpu", "opencl"): ("mapped", 0, True),
    Case("cpu", "opencl-gpu"): ("staged", 1, True),
    Case("cpu", "cuda"): ("staged", 1, True),
    Case("cpu", "cuda-integrated"): ("mapped", 0, True),
    Case("opengl", "cpu"): ("mapped", 0, True),
    Case("opengl", "cpu", "mutable-buffer"): ("mapped", 0, True),
    Case("opengl", "cpu", "immutable-buffer"): ("mapped", 1, True),
    Case("opengl", "opencl"): ("mapped", 0, True),
    Case("opengl", "opencl", "mutable-buffer"): ("mapped", 0, True),
    Case("opengl", "opencl", "mappable-buffer"): ("mapped", 0, True),
    Case("opengl", "opencl", "mutable-image"): ("mapped", 1, True),
    Case("opengl", "opencl-unordered"): ("mapped", 0, True),
    Case("opengl", "opencl-gpu", "mutable-buffer"): ("registered", 0, True),
    Case("opengl", "opencl-gpu", "mutable-image"): ("registered", 1, True),
    Case("opengl", "opencl-gl-event", "mutable-buffer"): ("registered", 0, False),
    Case("opengl", "opencl-bgra", "mutable-image", raw=True): ("registered", 0, True),
    Case("opengl", "cuda", "mutable-buffer"): ("registered", 0, False),
    Case("opengl", "cuda", "immutable-buffer"): ("registered", 0, False),
    Case("opengl", "cuda", "mutable-image"): ("registered", 1, False),
    Case("opengl", "cuda", "immutable-image", raw=True): ("registered", 0, False),
    Case("opengl", "cuda-second"): ("staged", 2, True),
    Case("opencl", "cpu"): ("mapped", 0, True),
    Case("opencl", "opencl-second-queue"): ("direct", 0, False),
    Case("opencl", "opencl-unordered"): ("mapped", 0, True),
    Case("opencl-gpu", "opengl"): ("registered", 1, True),
    Case("cuda", "cpu"): ("staged", 1, True),
    Case("cuda", "opengl", "image"): ("registered", 1, False),
    Case("cuda", "opengl"): ("external", 0, True),
    Case("cuda", "vulkan"): ("external", 0, True),
    Case("cuda-lazy", "vulkan-semaphores"): ("external", 0, False),
    Case("opengl", "cuda"): ("registered", 0, False),
    Case("opengl", "vulkan"): ("external", 0, True),
    Case("opengl", "vulkan", "image"): ("external", 0, True),
    Case("opengl", "opencl-external"): ("external", 0, True),
    Case("opengl-semaphores", "cuda"): ("external", 0, False),
    Case("opengl-semaphores", "opencl-semaphores"): ("external", 0, False),
    Case("cpu", "vulkan"): ("mapped", 0, True),
    Case("vulkan", "cpu"): ("mapped", 0, True),
    Case("vulkan", "cpu", "image"): ("mapped", 1, True),
    Case("vulkan", "opencl"): ("mapped", 0, True),
    Case("vulkan", "opencl-external"): ("external", 0, True),
    Case("vulkan", "opengl"): ("external", 0, True),
    Case("vulkan", "opengl", "image"): ("external", 0, True),
    Case("vulkan", "cuda"): ("external", 0, True),
    Case("vulkan", "cuda", "image"): ("external", 1, True),
    Case("vulkan", "cuda", "image", raw=True): ("external", 0, True),
    Case("vulkan", "vulkan-user", "image"): ("external", 0, True),
    Case("vulkan-user", "opengl", "private-image"): ("external", 1, True),
    Case("vulkan-user", "opengl", "exportable-image"): ("external", 0, True),
    Case("vulkan-bare", "opengl"): ("staged", 2, True),
    Case("vulkan-semaphores", "opengl"): ("external", 0, False),
    Case("vulkan-semaphores", "opencl-dma-buf"): ("external", 0, True),
    Case("vulkan-dedicated", "opengl"): ("external", 0, True),
    Case("vulkan-dedicated", "cuda"): ("external", 0, False),
    Case("vulkan-discrete", "cuda"): ("external", 0, False),
    Case("vulkan-other-gpu", "cuda"): ("staged", 2, True),
    Case("cuda", "cuda-stream"): ("direct", 0, False),
    Case("cuda", "cuda-second"): ("staged", 2, True),
    Case("cuda-integrated", "cpu"): ("mapped", 0, True),
}


@pytest.mark.parametrize(("case", "expected"), EXPECTED.items(), ids=map(str, EXPECTED))
def test_route(cuda_standin, stage, case, expected):
    scene = stage.scene(case)
    skip_on_a_gpu(stage, case)
    route = scene.route()
    assert (route.name, route.copies, route.blocks) == expected, route
