"""OpenGL with CUDA takes the way that NVIDIA's own samples take, unless something needs the other."""

from itertools import permutations

import pytest

import crossbuf
from tests.conformance.checks import same, takes_turns
from tests.support.party import SHAPE, pattern
from tests.support.processes import output_of
from tests.support.stage import Scene


@pytest.fixture
def parties(cuda_standin, stage):
    return stage.parties("opengl-semaphores", "cuda", "vulkan-semaphores", "cpu")


def scene_of(stage, parties, others=(), make=crossbuf.buffer, **options):
    gl, cuda, *_ = parties
    resource = make(SHAPE, "uint8", home=gl.spec, guests=[cuda.spec, *others], **options)
    return Scene(stage.cleanup.enter_context(resource), gl, cuda, False)


@pytest.mark.parametrize("make", [crossbuf.buffer, crossbuf.image])
def test_registered_is_the_default(stage, parties, make):
    scene = scene_of(stage, parties, make=make)
    route = scene.route()
    assert (route.name, route.blocks) == ("registered", False) and "stable=True" in route.rejected["external"]
    takes_turns(scene)


@pytest.mark.parametrize("need", ["stable", "exportable", "vulkan", "cpu"])
def test_external_is_taken_when_it_is_needed(stage, parties, need):
    options = {need: True} if need in ("stable", "exportable") else {"others": [need]}
    scene = scene_of(stage, parties, require="zero-copy", **options)
    assert (scene.route().name, scene.route().blocks) == ("external", False)
    takes_turns(scene)


@pytest.mark.parametrize("call", ["cuGraphicsGLRegisterBuffer", "cuGraphicsMapResources"])
def test_a_buffer_that_cannot_be_registered_is_still_zero_copy(cuda_standin, stage, parties, call):
    cuda_standin.fail(call, 999, times=-1)
    scene = scene_of(stage, parties, require="zero-copy")
    assert scene.route().name == "external"
    takes_turns(scene)


def test_the_usual_calls_start_no_vulkan(cuda_standin):
    assert (
        output_of(
            """
            import sys, crossbuf, moderngl
            from tests.standins import vulkan
            vulkan.load().set("gl_semaphores", True)
            gl = moderngl.create_standalone_context(backend="egl")
            for resource in (
                crossbuf.buffer((1000, 3), "float32", home="opengl", guests=["cuda"]),
                crossbuf.image((8, 8, 4), "uint8", home="opengl", guests=["cuda"]),
                crossbuf.share(gl.texture((8, 8), 4)),
                crossbuf.share(gl.texture((8, 8), 3)),
                crossbuf.share(gl.depth_texture((8, 8))),
            ):
                assert resource.route("cuda").name == "registered"
                resource.close()
            with crossbuf.image((8, 8, 4), "uint8", home="cuda", guests=["opengl"]) as image:
                assert image.route("opengl").name == "registered"
            print("crossbuf._apis.vulkan" in sys.modules)
            """
        )
        == "False"
    )


@pytest.mark.parametrize("invited", [(), ("cpu",), ("cuda",)])
@pytest.mark.parametrize("names", list(permutations(["cpu", "cuda"])), ids="+".join)
def test_cuda_moves_no_buffer_so_one_can_be_both_mapped_and_registered(cuda_standin, stage, names, invited):
    home, *guests = stage.parties("opengl", *names)
    with crossbuf.buffer(SHAPE, "uint8", home=home.spec, guests=invited, require="zero-copy") as resource:
        resource.write(pattern(0))
        for turn, guest in enumerate(guests * 2):
            with resource.access(guest.spec) as native:
                same(guest.read(native), pattern(turn))
                guest.fill(native, pattern(turn + 1))
            same(home.read(resource.native), pattern(turn + 1))
