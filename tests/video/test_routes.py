"""YUV and resizing across queues and in feeds, and what a warm call costs."""

import json
import os
import re
import threading
import tracemalloc

import numpy as np
import pyopencl as cl
import pytest

import crossbuf
from crossbuf._routes import planner
from tests.arrays.rigs import on
from tests.arrays.test_nvrtc import with_real_nvrtc
from tests.speed.test_warm_cuda import HOMES, MAKING
from tests.support.party import SHAPE, pattern

from . import zimg
from .pictures import assert_close, interpolated, random_planes, video

COLOUR = {"matrix": "bt709"}
LUMA, PAIRS = SHAPE[:2], (SHAPE[0] // 2, SHAPE[1] // 2, 2)


def levels_of(y, uv):
    return zimg.to_rgb(y, uv[..., 0], uv[..., 1], **COLOUR).clip(0, 1) * 255


def test_planes_on_two_streams(stage):
    first, second = stage.parties("cuda", "cuda-stream")
    y, uv = first.new(pattern(1, LUMA)), second.new(pattern(0, PAIRS))
    with crossbuf.image(SHAPE, "uint8", home=first.spec) as image:
        frame = crossbuf.YUV(y, uv, **COLOUR)
        image.write(frame)
        second.fill(uv, pattern(2, PAIRS))
        image.write(frame)
        second.fill(uv, pattern(3, PAIRS))
        assert_close(first.read(image.native)[..., :3], levels_of(pattern(1, LUMA), pattern(2, PAIRS)), 0.51)


@on("pocl")
def test_planes_on_two_queues(rig):
    image, first = rig.image(pattern(0)), rig.device.native
    second = cl.CommandQueue(first.context)
    y, uv = cl.array.to_device(first, pattern(1, LUMA)), cl.array.to_device(second, pattern(0, PAIRS))
    image.it.write(crossbuf.YUV(y, uv, **COLOUR))
    gate, late = cl.UserEvent(first.context), cl.array.to_device(second, pattern(2, PAIRS))
    cl.enqueue_copy(second, uv.data, late.data, wait_for=[gate])
    opener = threading.Timer(0.2, gate.set_status, [cl.command_execution_status.COMPLETE])
    opener.start()
    image.it.write(crossbuf.YUV(y, uv, **COLOUR))
    opener.join()
    assert_close(image.fetch()[..., :3], levels_of(pattern(1, LUMA), pattern(2, PAIRS)), 0.51)


@on("numpy", "pocl", "cuda")
def test_a_warm_call_takes_the_addresses_of_its_own_planes(rig):
    image, planes = rig.image(pattern(0)), random_planes(LUMA, "420")
    for y, u, v in (planes, (planes[0], planes[2], planes[1])):
        image.it.write(video(rig, y, u, v, paired=True, **COLOUR).it)
        assert_close(image.fetch()[..., :3], levels_of(y, np.dstack([u, v])), 0.51)


@pytest.mark.parametrize("form", [(SHAPE, "uint8"), ()], ids=["with a shape", "without"])
def test_a_feed_takes_yuv_and_gives_it_resized(form):
    name, y, uv = f"video-{os.getpid()}", pattern(1, LUMA), pattern(2, PAIRS)
    with crossbuf.publish(name, *form, kind="image") as publisher, crossbuf.subscribe(name) as subscriber:
        publisher.write(crossbuf.YUV(y, uv, **COLOUR))
        with subscriber.next(30) as frame:
            texels, small = frame.read(), frame.read(out=np.empty((5, 7, 4), np.uint8), resize="bilinear")
            frame.read(out=crossbuf.YUV(luma := np.empty_like(y), np.empty_like(uv), **COLOUR))
    assert_close(texels[..., :3], levels_of(y, uv), 0.51)
    assert_close(small, interpolated(texels, (5, 7), "bilinear"), 0.51)
    assert_close(luma, zimg.to_yuv(texels / 255, PAIRS[:2], 8, **COLOUR)[0], 0.51)


@pytest.mark.parametrize("call", ["yuv in", "yuv out", "resize"])
@pytest.mark.parametrize(("home_name", "route"), HOMES)
def test_a_warm_call_on_cuda_is_one_launch(cuda_standin, vulkan_standin, stage, home_name, route, call):
    home, guest = stage.parties(home_name, "cuda-stream")
    y, uv, small = (guest.new(pattern(1, shape)) for shape in (LUMA, PAIRS, (5, 7, 4)))
    with planner.forcing(route):
        image = stage.cleanup.enter_context(
            crossbuf.image(SHAPE, np.uint8, home=home.spec, guests=[guest.spec])
        )

    def perform():
        if call == "resize":
            image.read(out=small, resize="bilinear", stream=guest.spec)
        else:
            (image.write if call == "yuv in" else image.read)(
                crossbuf.YUV(y, uv, **COLOUR), stream=guest.spec
            )

    # The pool of events grows until the stream has caught up once.
    for _ in range(2):
        perform()
        guest.read(y, LUMA)
    cuda_standin.reset_counts()
    vulkan_standin.reset_counts()
    perform()
    calls = cuda_standin.calls() + vulkan_standin.calls()
    assert calls["cuLaunchKernel"] == 1
    assert cuda_standin.host_waits() == calls["host_waits"] == calls["idles"] == 0
    # Each map may give another array, which a kernel reaches through a new surface object.
    assert calls.pop("cuSurfObjectCreate", 0) <= (route == "registered")
    assert [name for name in calls if any(word in name for word in (*MAKING, "Memcpy"))] == []


@pytest.mark.parametrize("call", ["write", "read"])
@pytest.mark.parametrize("array", ["yuv", "nearest", "bilinear"])
def test_a_warm_call_on_the_host_makes_no_temporary_of_a_frames_size(call, array):
    # The extension has no variant for 16-bit images, so this is NumPy's path.
    with crossbuf.image((1080, 1920, 4), "uint16", home="cpu") as image:
        frame = crossbuf.YUV(np.zeros((1080, 1920), "u1"), np.zeros((540, 1920), "u1"), **COLOUR)
        given, resize = (frame, None) if array == "yuv" else (np.zeros((3, 224, 224), "f4"), array)
        getattr(image, call)(given, resize=resize)
        tracemalloc.start()
        try:
            getattr(image, call)(given, resize=resize)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert peak < 1080 * 1920 * 1.5


@pytest.mark.slow
def test_nvidias_compiler_keeps_every_array_of_the_kernel_in_registers():
    compiled = json.loads(with_real_nvrtc("-m", "tests.video.nvrtc_variants"))
    assert len(compiled) == 6
    for name, (ptx, log) in compiled.items():
        assert "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in log, name
        assert not re.search(r"\.local|\b(div|rem)\.[su]64|\.f64", ptx), name
