"""What each route does in each mode, as `explain` tells it."""

import re

import numpy as np
import pytest

import crossbuf
from tests.conformance.checks import any_route
from tests.support.stage import MAIN_CASES, Case, over

MODES = ("read", "readwrite", "overwrite")


def sections(text):
    """The lines of the entry and of the exit, each as "api operation"."""
    entry, exit = re.fullmatch(r"enter (.*)\nexit (.*)", text, re.DOTALL).groups()
    return [[" ".join(line.split()) for line in part.splitlines()] for part in (entry, exit)]


def work(text):
    """Without the checks, and without the numbers that drivers choose."""
    return [
        [
            re.sub(r"(?<=texture) \d+|(?<=buffer) \d+| 0x\w+|semaphore ", "", line)
            for line in lines
            if not re.match(r"\w+ (check|join) |nothing", line)
        ]
        for lines in sections(text)
    ]


# A line that starts with "<" is left out if the guest does not read, and with ">" if it does not write.
PROGRAMS = {
    (Case("cpu", "cpu"), "direct"): ([], []),
    (Case("cuda", "cuda-stream"), "direct"): (
        ["cuda order stream after the default stream"],
        ["cuda order the default stream after stream"],
    ),
    (Case("opengl", "cuda", "mutable-buffer"), "registered"): (
        ["opengl barrier", "cuda map buffer"],
        ["cuda unmap buffer"],
    ),
    (Case("opengl", "cuda", "mutable-image"), "registered"): (
        ["opengl barrier", "cuda map texture", "<cuda copy texture -> staging buffer, 10 x 6 texels"],
        [">cuda copy staging buffer -> texture, 10 x 6 texels", "cuda unmap texture"],
    ),
    (Case("opengl", "opencl-gpu", "mutable-buffer"), "registered"): (
        ["opengl barrier, host wait", "opengl finish", "opencl acquire buffer"],
        ["opencl release buffer", "opencl host wait"],
    ),
    (Case("opengl", "cpu"), "mapped"): (["opengl barrier, host wait"], []),
    (Case("opengl", "cpu", "image"), "mapped"): (
        [
            "<opengl barrier",
            "<opengl copy texture -> staging buffer, 10 x 6 texels",
            "opengl barrier, host wait",
        ],
        [">opengl barrier", ">opengl copy staging buffer -> texture, 10 x 6 texels"],
    ),
    (Case("opengl", "opencl"), "mapped"): (
        ["opengl barrier, host wait", "opencl unmap buffer"],
        ["opencl map buffer, host wait"],
    ),
    (Case("vulkan", "opengl"), "external"): (
        ["vulkan release buffer, host wait", "opengl acquire buffer"],
        ["opengl release buffer, host wait", "vulkan acquire buffer"],
    ),
    (Case("vulkan-semaphores", "cuda-lazy"), "external"): (
        ["vulkan release buffer, signal", "cuda wait, acquire buffer"],
        ["cuda release buffer, signal", "vulkan wait, acquire buffer"],
    ),
    (Case("cuda", "cpu"), "staged"): (["<cuda download buffer"], [">cuda upload buffer"]),
}


@any_route
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("case", "route"), PROGRAMS, ids=str)
def test_a_block_does_what_its_route_and_mode_need_and_no_more(cuda_standin, scene, case, route, mode):
    assert scene.route().name == route
    needless = {"read": ">", "overwrite": "<"}.get(mode)
    expected = [
        [line.lstrip("<>") for line in lines if line[0] != needless] for lines in PROGRAMS[case, route]
    ]
    assert work(scene.resource.explain(scene.guest.spec, mode)) == expected


@any_route
@over([case for case in MAIN_CASES if case.kind in ("buffer", "image") and not case.raw])
def test_the_program_agrees_with_the_route(scene):
    route, text = scene.route(), scene.resource.explain(scene.guest.spec)
    entry, _ = sections(text)
    assert len(re.findall(r" (?:copy|upload|download) ", "\n".join(entry))) == route.copies, text
    assert bool(re.search("host wait|download|upload", text)) == route.blocks, text
    for lines in sections(text):
        checks = [line for line in lines if " check " in line]
        assert checks == lines[: len(checks)], "a check comes after work has begun"
        assert len(set(checks)) == len(checks), text


def test_objects_go_by_their_opengl_names(stage):
    scene = stage.scene(Case("opengl", "cuda", "mutable-image"))
    entry, exit = sections(scene.resource.explain(scene.guest.spec))
    name = f"texture {scene.resource.native.id}"
    assert {f"opengl check {name}", f"cuda map {name}"} <= set(entry) and exit[-1] == f"cuda unmap {name}"


def test_explaining_hands_nothing_over(cuda_standin, stage):
    scene = stage.scene(Case("opengl", "cuda", "mutable-image"))
    cuda_standin.reset_counts()
    scene.resource.explain(scene.guest.spec)
    assert [name for name in cuda_standin.calls() if "Map" in name or "Memcpy" in name] == []


def test_a_wrong_mode_or_device_is_named():
    with crossbuf.buffer(4, np.uint8, home="cpu") as buffer:
        with pytest.raises(ValueError, match=r"mode is .*\"overwrite\", not 'write'"):
            buffer.explain("cpu", "write")
        with pytest.raises(ValueError, match="metal"):
            buffer.explain("metal")


def test_a_resource_that_is_lent_or_closed_says_so():
    buffer = crossbuf.buffer(4, np.uint8, home="cpu")
    with buffer, buffer.access("cpu"), pytest.raises(crossbuf.StateError, match="inside an `access` block"):
        buffer.explain("cpu")
    with pytest.raises(crossbuf.StateError, match="closed"):
        buffer.explain("cpu")
