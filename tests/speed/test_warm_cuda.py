"""What makes CUDA fast, held without a GPU: each warm call leaves the host and the allocator out."""

import numpy as np
import pytest

import crossbuf
from crossbuf._core.native import extension
from crossbuf._routes import planner
from tests.support.counting import python_calls
from tests.support.party import SHAPE, pattern

MAKING = ("Alloc", "Register", "Create", "Import", "MemoryGet", "Begin", "Module", "nvrtc", "HtoD", "DtoH")
HOMES = [
    ("opengl", "registered"),
    ("opengl-semaphores", "external"),
    ("vulkan-semaphores", "external"),
]


def access(resource, array, stream):
    with resource.access("cuda", stream=stream):
        pass


CALLS = {
    "access": (access, 0),
    "write": (lambda resource, array, stream: resource.write(array, stream=stream), 1),
    "read": (lambda resource, array, stream: resource.read(array, stream=stream), 1),
    "converting write": (lambda resource, array, stream: resource.write(array, flip=True, stream=stream), 1),
    "converting read": (lambda resource, array, stream: resource.read(array, flip=True, stream=stream), 1),
}


@pytest.mark.parametrize("call", [crossbuf.write, crossbuf.read])
@pytest.mark.parametrize(("home_name", "route"), HOMES)
def test_a_warm_batch_is_one_hand_over_and_one_launch(
    cuda_standin, vulkan_standin, stage, home_name, route, call
):
    home, guest = stage.parties(home_name, "cuda-stream")
    data = pattern(1, (8, *SHAPE))
    array = guest.new(data if call is crossbuf.write else np.zeros_like(data))
    with planner.forcing(route):
        made = (crossbuf.image(SHAPE, np.uint8, home=home.spec, guests=[guest.spec]) for _ in data)
        images = list(map(stage.cleanup.enter_context, made))
    for _ in range(2):
        call(images, array, flip=True, stream=guest.spec)
        guest.read(array, data.shape)
    for image, one in zip(images, data, strict=True):
        home.fill(image.native, one[::-1].copy() if call is crossbuf.read else pattern(2))
    if call is crossbuf.write:
        guest.fill(array, data)

    cuda_standin.reset_counts()
    vulkan_standin.reset_counts()
    call(images, array, flip=True, stream=guest.spec)
    calls = cuda_standin.calls() + vulkan_standin.calls()

    assert cuda_standin.host_waits() == calls["host_waits"] == calls["idles"] == 0
    assert [name for name in calls if any(word in name for word in MAKING)] == []
    assert calls["cuLaunchKernel"] == 1
    assert calls["cuGraphicsMapResources" if route == "registered" else "cuWaitExternalSemaphoresAsync"] == 1
    assert np.array_equal(guest.read(array, data.shape), data)
    assert np.array_equal([home.read(image.native) for image in images], data[:, ::-1])


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("kind", ["buffer", "image"])
@pytest.mark.parametrize(("home_name", "route"), HOMES)
def test_a_warm_call_waits_for_and_makes_nothing(
    cuda_standin, vulkan_standin, stage, home_name, route, kind, call
):
    home, guest = stage.parties(home_name, "cuda-stream")
    perform, most_kernels = CALLS[call]
    array = guest.new(pattern(1))
    with planner.forcing(route):
        made = getattr(crossbuf, kind)(SHAPE, np.uint8, home=home.spec, guests=[guest.spec])
        resource = stage.cleanup.enter_context(made)
        home.fill(resource.native, pattern(2))
        # The pool of events grows until the stream has caught up once.
        for _ in range(2):
            perform(resource, array, guest.spec)
            guest.read(array)
    assert resource.route(guest.spec).name == route

    cuda_standin.reset_counts()
    vulkan_standin.reset_counts()
    with guest.current():
        in_python = python_calls(lambda: perform(resource, array, guest.spec))
    assert in_python.total() <= (8 if extension else 50), in_python
    calls = cuda_standin.calls() + vulkan_standin.calls()

    assert cuda_standin.host_waits() == calls["host_waits"] == calls["idles"] == 0
    if route == "registered":
        # Each map may give another array, which a kernel reaches through a new surface object.
        assert calls.pop("cuSurfObjectCreate", 0) <= calls["cuLaunchKernel"]
    assert [name for name in calls if any(word in name for word in MAKING)] == []
    assert calls["cuLaunchKernel"] <= most_kernels
    assert calls["cuGraphicsMapResources" if route == "registered" else "cuWaitExternalSemaphoresAsync"] == 1
    rows = slice(None, None, -1 if "converting" in call else 1)
    if "read" in call:
        assert np.array_equal(guest.read(array), pattern(2)[rows])
    else:
        assert np.array_equal(home.read(resource.native), pattern(1 if "write" in call else 2)[rows])
