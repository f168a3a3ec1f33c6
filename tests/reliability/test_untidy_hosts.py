"""Programs that destroy contexts, share them, use threads, fork, and leave things open."""

import ctypes
import os
import pickle
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import moderngl
import numpy as np
import pytest

import crossbuf
from crossbuf._resources.block import Batch, Block
from tests.conformance.checks import any_route, live_objects, same, takes_turns
from tests.support.interception import intercepted
from tests.support.party import SHAPE, pattern
from tests.support.processes import output_of
from tests.support.stage import MAIN_CASES, MAIN_ROWS, Case, over
from tests.support.table import ROWS

pytestmark = any_route
BUFFERS = [case for case in MAIN_CASES if case.kind == "buffer"]
WITHOUT_GL = [case for case in BUFFERS if "opengl" not in (case.home, case.guest)]


def visit(resource, device):
    with resource.access(device):
        pass


def _orphans(context, other):
    """Resources that outlive the context: those at home in it, and last one that it visited."""
    made = [
        crossbuf.share(context.buffer(b"gone"), guests=[other]),
        crossbuf.image(SHAPE, "u1", home="opengl"),
        crossbuf.buffer(4, "u1", home="opengl", guests=[other]),
        crossbuf.buffer(4, "u1", home=other, guests=["opengl"]),
    ]
    made[-1].write(b"kept")
    return made


def _check_orphans(orphans, other):
    *at_home, visited = orphans
    for resource in at_home:
        for call in (resource.read, partial(visit, resource, other)):
            with pytest.raises(crossbuf.ContextError, match="destroyed"):
                call()
    visit(visited, "opengl")
    assert visited.read().tobytes() == b"kept"
    while orphans:
        orphans.pop().close()


def _known_as(handle):
    """Makes EGL give crossbuf `handle` for the current context. It does so itself if malloc lets it."""
    real = ctypes.CFUNCTYPE(ctypes.c_void_p)(("eglGetCurrentContext", ctypes.CDLL("libEGL.so.1")))()

    def rename(call, signature, function, arguments):
        if call.startswith("egl"):
            arguments = [real if argument == handle else argument for argument in arguments]
        result = function(*arguments)
        return handle if call == "eglGetCurrentContext" and result == real else result

    return intercepted(rename)


@pytest.mark.parametrize("other", ["cpu", "opencl", "vulkan"])
def test_a_new_context_with_a_destroyed_ones_handle_is_left_alone(other):
    before = live_objects()
    context = moderngl.create_standalone_context(backend="egl")
    handle, orphans = crossbuf.device("opengl").native, _orphans(context, other)
    context.release()
    context = moderngl.create_standalone_context(backend="egl")
    with _known_as(handle):
        # These have the names that the last context's resources had.
        namesakes = [context.buffer(b"mine") for _ in range(8)]
        _check_orphans(orphans, other)
        assert crossbuf.device("opengl").native == handle
        assert [buffer.read() for buffer in namesakes] == [b"mine"] * 8 and context.error == "GL_NO_ERROR"
        assert live_objects() == before
    context.release()


def test_a_context_that_shares_objects_is_a_guest_like_any_other(gl):
    egl = ctypes.CDLL("libEGL.so.1")
    egl.eglGetCurrentDisplay.restype = egl.eglGetCurrentContext.restype = ctypes.c_void_p
    egl.eglCreateContext.restype = ctypes.c_void_p
    display, first = ctypes.c_void_p(egl.eglGetCurrentDisplay()), ctypes.c_void_p(egl.eglGetCurrentContext())
    second = ctypes.c_void_p(egl.eglCreateContext(display, None, first, None))
    owned = gl.buffer(b"ping")
    with crossbuf.share(owned) as resource:
        gl.finish()
        assert egl.eglMakeCurrent(display, None, None, second)
        try:
            with pytest.raises(crossbuf.ContextError, match="another is"):
                resource.read()
            # It has the same objects, so it can adopt them itself.
            with crossbuf.share(crossbuf.GLBuffer(owned.glo)) as again:
                assert again.home != resource.home and again.read().tobytes() == b"ping"
                again.write(b"pong")
                again.read()
        finally:
            egl.eglMakeCurrent(display, None, None, first)
            egl.eglDestroyContext(display, second)
        assert resource.read().tobytes() == owned.read() == b"pong"


@pytest.mark.parametrize("together", [False, True])
@over(Case("opengl", guest, "mutable-buffer") for guest in ("cpu", "opencl"))
def test_a_buffer_that_is_orphaned_between_blocks_is_followed(stage, case, together):
    home, guest = stage.parties(case.home, case.guest)
    owned = home.adoptable(case.kind)
    with crossbuf.share(owned, shape=SHAPE) as resource:
        for seed in range(0, 8, 2):
            # Work in flight makes the driver give the name other memory.
            home.start_reading(owned)
            owned.orphan()
            owned.write(pattern(seed))
            with (
                crossbuf.access([resource], guest.spec) if together else resource.access(guest.spec) as given
            ):
                array = given[0] if together else given
                same(guest.read(array), pattern(seed))
                guest.fill(array, pattern(seed + 1))
            assert owned.read() == pattern(seed + 1).tobytes()


def test_a_route_can_be_pickled():
    with crossbuf.buffer(4, "u1", home="cpu", guests=["opencl"]) as resource:
        route = resource.route("opencl")
    assert route.rejected and pickle.loads(pickle.dumps(route)) in {route}


def test_a_device_refuses_to_be_pickled():
    with pytest.raises(TypeError, match="Use a spec"):
        pickle.dumps(crossbuf.device("cpu"))


@pytest.mark.parametrize("together", [False, True])
def test_entering_one_block_twice_is_refused_and_harmless(together):
    with crossbuf.buffer(4, "u1", home="cpu") as resource:
        block = crossbuf.access([resource], "cpu") if together else resource.access("cpu")
        with block, pytest.raises(crossbuf.StateError), block:
            pass
        assert resource.read().tolist() == [0] * 4


@pytest.fixture
def eager_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(3) as pool:
        yield pool
    sys.setswitchinterval(interval)


@over(WITHOUT_GL)
def test_threads_create_use_and_drop_their_own_resources_at_once(stage, case, eager_threads):
    home, guest = stage.parties(case.home, case.guest)

    def work(seed):
        for round in range(seed, seed + 3):
            resource = crossbuf.buffer(SHAPE, "u1", home=home.spec, guests=[guest.spec])
            resource.write(pattern(round), flip=True)
            visit(resource, guest.spec)
            same(resource.read(), pattern(round)[::-1])

    list(eager_threads.map(work, (0, 10, 20)))


@over(case for case in WITHOUT_GL if case.home == "cpu" or case.guest == "cpu")
def test_threads_on_one_resource_get_whole_turns_or_a_state_error(scene, eager_threads):
    resource = scene.resource

    def count(_):
        turns = 0
        while turns < 20:
            with suppress(crossbuf.StateError):
                visit(resource, scene.guest.spec)
            with suppress(crossbuf.StateError), resource.access("cpu") as array:
                array[...] = array + 1
                turns += 1

    list(eager_threads.map(count, range(3)))
    assert (scene.read_at_home() == 60).all()


def test_threads_with_contexts_of_their_own_work_at_once(eager_threads):
    def work(seed):
        context = moderngl.create_standalone_context(backend="egl")
        for round in range(seed, seed + 5):
            with crossbuf.image(SHAPE, "u1", home="opengl", guests=["opencl"]) as image:
                with image.access("opencl", "overwrite") as array:
                    array.set(pattern(round))
                same(image.read(), pattern(round))
        context.release()

    list(eager_threads.map(work, (0, 10, 20)))


@pytest.mark.parametrize("kind", [Block, Batch])
@over(Case("opengl", guest, "mutable-buffer") for guest in MAIN_ROWS if guest != "opengl")
def test_ctrl_c_as_a_block_ends_is_made_good_inside_the_handler(scene, kind):
    """Python sees a signal that came during the block's last statement as `__exit__` starts."""

    def strike(frame, event, _):
        if frame.f_code is kind.__exit__.__code__:
            raise KeyboardInterrupt

    block = scene.access() if kind is Block else crossbuf.access([scene.resource], scene.guest.spec)
    with pytest.raises(KeyboardInterrupt), scene.resource:
        try:
            with block as given:
                scene.guest.fill(given if kind is Block else given[0], pattern(1))
                sys.settrace(strike)
        finally:
            sys.settrace(None)
            same(scene.resource.read(), pattern(1))
    assert scene.resource.closed


@over([Case("opengl", "cuda", "mutable-buffer")])
def test_a_block_cannot_be_entered_inside_itself(scene):
    block = scene.access()
    with block as array:
        with pytest.raises(crossbuf.StateError), block:
            pass
        scene.guest.fill(array, pattern(1))
    same(scene.read_at_home(), pattern(1))


@over(BUFFERS)
def test_a_forked_child_is_refused_and_its_parent_unharmed(scene, case):
    resource, guest = scene.resource, crossbuf.device(scene.guest.spec)
    if not ROWS[case.guest].graphics:
        resource.write(scene.guest.new(pattern(1)), stream=getattr(scene.guest, "stream", None))
    scene.fill_at_home(pattern(2))

    def in_child():
        for spec, name in ((resource.home, case.home), (guest, case.guest)):
            for call in (partial(visit, resource, spec), partial(crossbuf.buffer, 4, "u1", home=spec)):
                if name != "cpu":
                    with pytest.raises(crossbuf.ContextError, match="forked"):
                        call()
        if case.home == "cpu":
            same(resource.read(), pattern(2))
        resource.close()
        crossbuf.stats()

    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(30)
            in_child()
            os._exit(0)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    same(scene.read_at_home(), pattern(2))
    takes_turns(scene)


EVERYTHING_OPEN = """
import os, sys, threading, warnings, moderngl, numpy, crossbuf
warnings.simplefilter("ignore", crossbuf.FallbackWarning)
context = moderngl.create_standalone_context(backend="egl")
held, names = [], ("cpu", "opengl", "vulkan", "opencl", "cuda")
for home in names:
    for guest in names:
        resource = crossbuf.image((4, 4, 4), "uint8", home=home, guests=[guest])
        block = resource.access(guest)
        held += [block, block.__enter__()]
    exported = crossbuf.buffer(64, "uint8", home=home, exportable=True)
    held += [exported, handle := exported.export(), crossbuf.from_handle(handle, home=home)]
"""


@pytest.mark.slow
def test_a_process_and_its_forked_child_exit_silently_inside_blocks():
    ending = """
if not (child := os.fork()):
    for name in names[1:]:
        try:
            crossbuf.buffer(4, "uint8", home=name)
        except crossbuf.ContextError as error:
            print("forked" in str(error))
    del held
    crossbuf.stats()
    sys.stdout.flush()
    os._exit(0)
print(os.waitpid(child, 0)[1])
context.release()
"""
    assert output_of(EVERYTHING_OPEN + ending).split() == ["True"] * 4 + ["0"]


@over(case for case in BUFFERS if not ROWS[case.guest].graphics)
def test_a_kernel_may_use_a_stable_array_after_close_and_outlive_the_array(stage, case):
    # So large that freeing it gives the pages back, and a late kernel would crash.
    home, guest = stage.parties(case.home, case.guest)
    resource = crossbuf.buffer(40 << 20, "u1", home=home.spec, guests=[guest.spec])
    stable = resource.route(guest.spec).stable
    with resource.access(guest.spec, "overwrite" if case.guest == "cpu" else "read") as array:
        pass
    resource.close()
    if not stable:
        assert case.guest != "cpu"
        return
    guest.slowness = 30
    array = array[: np.prod(SHAPE)].reshape(SHAPE) if case.guest == "cpu" else array
    guest.fill(array, pattern(1))
    seen = guest.start_reading(array)
    del array, resource
    crossbuf.stats()
    same(seen(), pattern(1))
