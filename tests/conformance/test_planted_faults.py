"""The suite's checks notice when a wait is taken out of crossbuf."""

import pytest

from crossbuf._apis.cuda.context import CudaContext
from crossbuf._apis.cuda.registration import CudaRegistrar
from crossbuf._apis.opencl.context import CLContext
from crossbuf._apis.opencl.queues import Queue
from crossbuf._apis.opengl.context import GLContext
from crossbuf._core.operations import HandOver
from tests.support.cuda import LEGACY_STREAM
from tests.support.drivers import OPENCL_STANDIN
from tests.support.stage import Case

from .checks import any_route, guest_sees_home_writes, home_sees_guest_writes, skip_on_a_gpu

pytestmark = any_route


def without(owner, *methods):
    def plant(patch):
        for method in methods:
            patch.setattr(owner, method, lambda *_: [])

    return plant


def unmapping_on_the_wrong_stream(patch):
    emit = CudaRegistrar.emit

    def wrongly(self, views, queue):
        return HandOver(emit(self, views, queue).entry, emit(self, views, LEGACY_STREAM).exit)

    patch.setattr(CudaRegistrar, "emit", wrongly)


# On llvmpipe the barrier waits too.
no_gl_wait = without(GLContext, "wait", "barrier", "emit_wait", "emit_finish", "emit_barrier")
PLANTED = [
    (Case("opengl", "cpu"), "mapped", no_gl_wait, guest_sees_home_writes),
    (Case("cpu", "opencl"), "mapped", without(Queue, "wait"), home_sees_guest_writes),
    (Case("opencl", "cpu"), "mapped", without(Queue, "wait"), guest_sees_home_writes),
    (Case("opengl", "opencl"), "mapped", without(Queue, "wait"), home_sees_guest_writes),
    (Case("opencl", "opencl-second-queue"), "direct", without(CLContext, "order"), home_sees_guest_writes),
    (Case("opengl", "opencl-gpu", "mutable-image"), "registered", no_gl_wait, guest_sees_home_writes),
    (
        Case("opengl", "opencl-gpu", "mutable-buffer"),
        "registered",
        without(Queue, "wait"),
        home_sees_guest_writes,
    ),
    (Case("cuda", "cuda-stream"), "direct", without(CudaContext, "order"), home_sees_guest_writes),
    (Case("cuda", "cuda-stream"), "direct", without(CudaContext, "order"), guest_sees_home_writes),
    (Case("cpu", "cuda-integrated"), "mapped", without(CudaContext, "emit_wait"), home_sees_guest_writes),
    (
        Case("opengl", "cuda-stream", "mutable-buffer"),
        "registered",
        unmapping_on_the_wrong_stream,
        home_sees_guest_writes,
    ),
]


@pytest.mark.parametrize(
    ("case", "route", "plant", "check"), PLANTED, ids=[f"{row[0]}-{row[3].__name__}" for row in PLANTED]
)
def test_a_missing_wait_is_caught(cuda_standin, stage, case, route, plant, check):
    scene = stage.scene(case)
    skip_on_a_gpu(stage, case)
    assert scene.route().name == route
    slow = scene.home if check is guest_sees_home_writes else scene.guest
    check(scene)
    scene.resource.write(scene.resource.read() * 0)
    slow.slowness = 1000

    stale = False
    with pytest.MonkeyPatch.context() as patch:
        plant(patch)
        # Programs hold the methods that they call.
        scene.resource._state.forget_programs()
        try:
            check(scene)
        except AssertionError as error:
            stale = "wrong bytes" in str(error)
    slow.slowness = 1
    slow.read(slow.new(scene.resource.read()))
    scene.resource.close()
    violations = OPENCL_STANDIN.violations() + cuda_standin.violations()
    assert stale or violations
