"""The ways in which sharing commonly goes wrong."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import moderngl
import numpy as np
import pyopencl as cl
import pytest

import crossbuf
from tests.standins.cuda.testing import gl as gl_call
from tests.support.drivers import CUDA_STANDIN
from tests.support.party import SHAPE, pattern
from tests.support.processes import output_of
from tests.support.stage import CASES, MAIN_ROWS, Case, over

from .checks import any_route, guest_sees_home_writes, home_sees_guest_writes, live_objects, same, takes_turns

GL_GUESTS = ["cpu", "opencl", "opencl-gpu", "cuda"]


@pytest.mark.parametrize("code", [304, 999])
@over(Case("opengl", "cuda", kind) for kind in ("mutable-buffer", "mutable-image"))
def test_cuda_without_interop_is_staged_with_one_warning(cuda_standin, stage, monkeypatch, case, code):
    cuda_standin.set("gl_error", code)
    monkeypatch.setattr(crossbuf.device("cuda")._context, "uuid", bytes(range(16)))
    cuda_standin.set("uuid", bytes(range(16)))
    with pytest.warns(crossbuf.FallbackWarning) as caught:
        scene = stage.scene(case)
        takes_turns(scene)
    (message,) = [str(warning.message) for warning in caught]
    for words in (
        scene.resource.home.name,
        crossbuf.device("cuda").name,
        "__NV_PRIME_RENDER_OFFLOAD",
        "WSL2",
    ):
        assert words in message
    assert scene.route().name == "staged" and str(code) in scene.route().rejected["registered"]
    with pytest.raises(crossbuf.Unsupported, match=str(code)):
        stage.scene(case, require="on-device")


def test_cuda_on_another_gpu_is_told_which_to_use(stage):
    with pytest.warns(crossbuf.FallbackWarning, match="cuda:0"):
        takes_turns(stage.scene(Case("opengl", "cuda-second")))


@pytest.mark.parametrize(("option", "value"), [("foreign_gl", True), ("gl_sharing", False)])
@any_route
def test_opencl_that_cannot_share_makes_no_sharing_call(gl, opencl_standin, option, value):
    opencl_standin.set(option, value)
    opencl_standin.reset_counts()
    buffer = gl.buffer(b"ping")
    with crossbuf.share(buffer) as resource:
        for guest in ("opencl", cl.Context([opencl_standin.device])):
            with resource.access(guest) as array:
                array.set(array.get()[::-1].copy())
            assert resource.route(guest).name != "registered"
            assert buffer.read() == (b"gnip" if isinstance(guest, str) else b"ping")
    allowed = {"clGetGLContextInfoKHR"} if option == "foreign_gl" else set()
    assert {call for call in opencl_standin.calls() if "GL" in call} <= allowed


@any_route
@pytest.mark.parametrize(
    ("guest", "kind", "call"),
    [
        ("cuda", "mutable-buffer", "cuGraphicsGLRegisterBuffer"),
        ("cuda", "mutable-image", "cuGraphicsGLRegisterImage"),
        ("opencl-gpu", "mutable-buffer", "clCreateFromGLBuffer"),
        ("opencl-gpu", "mutable-image", "clCreateFromGLTexture"),
    ],
)
def test_success_with_a_null_handle_rejects_the_route(request, stage, guest, kind, call):
    request.getfixturevalue("cuda_standin" if guest == "cuda" else "opencl_standin").null_handle(call)
    scene = stage.scene(Case("opengl", guest, kind))
    assert "null handle" in str(scene.route()) and scene.route().copies > 0
    takes_turns(scene)


@any_route
@pytest.mark.parametrize("planned", ["opencl", "opencl-gpu"])
@pytest.mark.parametrize("home", ["opengl", "opencl"])
def test_an_array_of_another_opencl_context_takes_its_own_route(stage, home, planned):
    *_, stranger = stage.parties(home, planned, "opencl-unordered")
    scene = stage.scene(Case(home, planned))
    array = stranger.new(pattern(1))
    scene.resource.write(array, flip=True)
    with scene.access() as native:
        same(scene.guest.read(native), pattern(1)[::-1])
        scene.guest.fill(native, pattern(2))
    same(scene.resource.read(array).get(), pattern(2))


def _forgive_changing_a_registered_object():
    """That was the test's own doing, and all that crossbuf may do afterwards is unregister."""
    violations = CUDA_STANDIN.violations() if CUDA_STANDIN else []
    assert all(message.startswith("cuGraphicsUnregisterResource: GL object") for message in violations)


@any_route
@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("guest", GL_GUESTS)
def test_a_respecified_buffer_is_a_state_error_and_can_be_shared_again(stage, guest):
    home, party = stage.parties("opengl", guest)
    buffer = home.new(np.zeros(16, np.uint8))
    with crossbuf.share(buffer, guests=[party.spec]) as stale:
        buffer.orphan(64)
        with pytest.raises(crossbuf.StateError, match="16 to 64"), stale.access(party.spec):
            pass
        with pytest.raises(crossbuf.StateError):
            stale.read()
    _forgive_changing_a_registered_object()
    with crossbuf.share(buffer) as fresh, fresh.access(party.spec) as array:
        party.fill(array, pattern(1, (64,)))
    assert buffer.read() == pattern(1, (64,)).tobytes()


@any_route
@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("guest", GL_GUESTS)
@pytest.mark.parametrize("kind", ["mutable-buffer", "mutable-image"])
def test_a_deleted_object_is_a_state_error(stage, guest, kind):
    home, party = stage.parties("opengl", guest)
    owned = home.adoptable(kind)
    with crossbuf.share(owned, guests=[party.spec]) as resource:
        owned.release()
        with pytest.raises(crossbuf.StateError, match="deleted"), resource.access(party.spec):
            pass
    _forgive_changing_a_registered_object()


@contextmanager
def _namesakes(activated):
    """Two GL contexts, each with a shared buffer of the same name. The second is current."""
    made = []
    for contents in (b"one!", b"two!"):
        context = moderngl.create_standalone_context(backend="egl")
        buffer = context.buffer(contents)
        made.append((context, buffer, crossbuf.share(buffer, context=context if activated else None)))
    assert made[0][1].glo == made[1][1].glo
    try:
        yield made
    finally:
        for context, _, resource in made:
            with context:
                resource.close()
            context.release()


@any_route
@pytest.mark.parametrize("guest", ["cpu", "opencl", "cuda"])
def test_a_resource_never_touches_its_namesake_in_another_context(guest):
    with _namesakes(activated=False) as ((context, first_buffer, first), (_, second_buffer, second)):
        for call in (lambda: first.write(b"oops"), first.read, first.close, first.access(guest).__enter__):
            with pytest.raises(crossbuf.ContextError):
                call()
        second.write(b"2222")
        assert second_buffer.read() == b"2222"
        with context:
            assert first_buffer.read() == first.read().tobytes() == b"one!"


def test_a_batch_over_two_contexts_is_right_or_refused():
    with _namesakes(activated=True) as made:
        resources = [resource for *_, resource in made]
        for resource in resources:
            resource.route("cpu")
        seen = None
        try:
            with crossbuf.access(resources, "cpu", "read") as arrays:
                seen = [array.tobytes() for array in arrays]
        except crossbuf.ContextError:
            assert seen is None
        else:
            assert seen == [b"one!", b"two!"]
        assert [resource.read().tobytes() for resource in resources] == [b"one!", b"two!"]


@any_route
@over(Case("opengl", guest, "mutable-buffer") for guest in GL_GUESTS)
def test_a_block_that_ends_without_its_context_is_finished_by_the_next_call(scene):
    with pytest.raises(crossbuf.ContextError), scene.access() as native:
        scene.guest.fill(native, pattern(1))
        scene.home.context.__exit__(None, None, None)
    scene.home.context.__enter__()
    same(scene.resource.read(), pattern(1))
    takes_turns(scene)


@any_route
@over(Case("opengl", guest) for guest in GL_GUESTS)
def test_a_thread_without_the_context_gets_a_context_error(scene):
    resource = scene.resource
    calls = (lambda: resource.write(pattern(1)), resource.read, resource.close, scene.access().__enter__)
    with ThreadPoolExecutor(1) as other:
        for call in (*calls, lambda: resource.resize(1)):
            assert isinstance(other.submit(call).exception(), crossbuf.ContextError)
    assert not scene.read_at_home().any()


@any_route
@over(case for case in CASES if case.kind == "buffer" and {case.home, case.guest} <= set(MAIN_ROWS))
def test_a_resource_dropped_on_any_thread_is_freed_by_the_next_call(stage, case):
    home, guest = stage.parties(case.home, case.guest)
    before = live_objects()
    held = [crossbuf.buffer(SHAPE, np.uint8, home=home.spec, guests=[guest.spec])]
    with held[0].access(guest.spec) as native:
        guest.fill(native, pattern(1))
    del native
    with ThreadPoolExecutor(1) as other:
        other.submit(held.clear).result()
        other.submit(crossbuf.stats).result()
    assert live_objects() == before


def test_a_finalizer_leaves_gl_objects_to_the_next_call_in_their_context(gl):
    kept = crossbuf.buffer(4, "uint8", home="opengl")
    name = crossbuf.buffer(4, "uint8", home="opengl").native.id
    assert gl_call("IsBuffer", name) & 1
    with kept:
        kept.read()
        assert not gl_call("IsBuffer", name) & 1


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["", "context.release()", "context.release(); del held; crossbuf.stats()"])
@pytest.mark.parametrize("opencl_options", ["hidden=on", "hidden=off"])
def test_exit_is_silent_with_nothing_closed(ending, opencl_options):
    program = f"""
        import warnings, moderngl, crossbuf
        warnings.simplefilter("ignore", crossbuf.FallbackWarning)
        context = moderngl.create_standalone_context(backend="egl")
        held = []
        for guest in ("cpu", "opencl", "cuda", "vulkan"):
            for resource in (
                crossbuf.buffer(64, "uint8", home="opengl", guests=[guest]),
                crossbuf.buffer(64, "uint8", home=guest, guests=["opengl"]),
                crossbuf.share(context.buffer(reserve=64)),
                crossbuf.share(context.texture((4, 4), 4)),
            ):
                with resource.access(guest) as array:
                    held += [resource, array, array.__dlpack__() if guest == "cuda" else None]
        {ending}
        print("done")
    """
    assert output_of(program, STANDIN_OPENCL=opencl_options) == "done"


STALLING = ("opencl", "opencl-unordered", "opencl-gpu", "cuda", "vulkan")


@any_route
@over(
    [
        *(Case("cpu", guest) for guest in STALLING),
        *(Case("opengl", guest) for guest in ("opencl", "opencl-gpu", "vulkan")),
    ]
)
def test_a_guest_that_hangs_times_out_and_loses_nothing(scene, monkeypatch):
    monkeypatch.setenv("CROSSBUF_TIMEOUT", "0.02")
    with pytest.MonkeyPatch.context() as patient:
        patient.delenv("CROSSBUF_TIMEOUT")
        block = scene.access()
        scene.guest.fill(block.__enter__(), pattern(1))
    with scene.guest.stalled():
        for call in (lambda: block.__exit__(None, None, None), scene.resource.read, scene.resource.close):
            with pytest.raises(crossbuf.Error, match=r"0\.02 s.*CROSSBUF_TIMEOUT"):
                call()
    monkeypatch.delenv("CROSSBUF_TIMEOUT")
    same(scene.resource.read(), pattern(1))
    takes_turns(scene)


@over(Case(home, "cpu") for home in STALLING)
def test_a_home_that_hangs_times_out_and_loses_nothing(scene, monkeypatch):
    resource = scene.resource
    scene.fill_at_home(pattern(1))
    monkeypatch.setenv("CROSSBUF_TIMEOUT", "0.02")
    with scene.home.stalled():
        for call in (scene.access().__enter__, resource.read, lambda: resource.resize(1), resource.close):
            with pytest.raises(crossbuf.WaitTimeout):
                call()
    monkeypatch.delenv("CROSSBUF_TIMEOUT")
    same(scene.read_at_home(), pattern(1))
    takes_turns(scene)


@over(Case(home, "cpu") for home in STALLING)
def test_ctrl_c_interrupts_a_wait(stage, scene):
    stage.cleanup.callback(
        signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler)
    )
    ctrl_c = threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    stage.cleanup.callback(ctrl_c.cancel)
    with scene.home.stalled(), pytest.raises(KeyboardInterrupt):
        ctrl_c.start()
        with scene.access():
            pass
    guest_sees_home_writes(scene)
    home_sees_guest_writes(scene)


@over([Case("opencl", "cpu")])
@pytest.mark.parametrize("text", ["soon", "nan", "-1"])
def test_a_timeout_that_is_no_length_of_time_is_refused(scene, monkeypatch, text):
    monkeypatch.setenv("CROSSBUF_TIMEOUT", text)
    stall = scene.home.stalled()
    stall.__enter__()
    # Ends the stall, in case the wait has no end.
    rescue = threading.Timer(0.1, stall.__exit__, (None, None, None))
    rescue.start()
    try:
        with pytest.raises(ValueError, match="CROSSBUF_TIMEOUT"):
            scene.resource.read()
    finally:
        rescue.join()
        monkeypatch.delenv("CROSSBUF_TIMEOUT")
