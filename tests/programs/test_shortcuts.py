"""A call that is repeated may take a shortcut. It must then notice whatever a first call would."""

import gc
import signal
import threading
import weakref
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import crossbuf
from crossbuf._core.native import extension
from crossbuf._routes import planner
from tests.standins.cuda.testing import gl as gl_call
from tests.support.counting import python_calls
from tests.support.interception import hanging_fences, intercepted
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case

BUFFER, TEXTURE = Case("opengl", "cpu", "mutable-buffer"), Case("opengl", "cpu", "mutable-image")
ON_OPENGL = pytest.mark.parametrize("case", [BUFFER, TEXTURE], ids=str)
COPY_WRITE_BUFFER, UNPACK_ROW_LENGTH, UNPACK_SKIP_ROWS = 0x8F37, 0x0CF2, 0x0CF3
PACK_ROW_LENGTH, PACK_SKIP_PIXELS = 0x0D02, 0x0D04


def warm(perform):
    perform()
    perform()
    if extension:
        assert not {"Ownership.claim", "PythonExecutor.run"} & set(python_calls(perform))


def empty_block(resource, device="cpu"):
    with resource.access(device):
        pass


def warmed(stage, case):
    scene = stage.scene(case)
    warm(lambda: empty_block(scene.resource))
    warm(lambda: scene.resource.write(pattern(1)))
    warm(lambda: scene.resource.read(pattern(0)))
    return scene


def uses(resource):
    return (
        lambda: resource.write(pattern(2)),
        lambda: resource.read(pattern(0)),
        lambda: empty_block(resource),
    )


@ON_OPENGL
def test_a_warm_write_is_one_python_call(stage, case):
    scene, array = warmed(stage, case), pattern(2)
    assert python_calls(lambda: scene.resource.write(array)).total() <= (1 if extension else 8)
    assert np.array_equal(scene.read_at_home(), pattern(2))


@ON_OPENGL
@pytest.mark.parametrize("shares", [False, True], ids=["another", "one that shares objects"])
def test_a_switched_context_is_caught(stage, case, shares):
    from crossbuf._apis.opengl.systems import current_system

    scene, system = warmed(stage, case), current_system()
    display, _, _, ours = before = system.binding()
    other = system.calls.CreateContext(display, 0, ours if shares else 0, [0x3098, 4, 0x30FB, 5, 0x3038])
    try:
        for current in (other, 0):
            system.bind((display, 0, 0, current))
            for use in uses(scene.resource):
                with pytest.raises(crossbuf.ContextError):
                    use()
            assert not current or not scene.resource._state.context.gl.GetError()
    finally:
        system.bind(before)
        system.calls.DestroyContext(display, other)
    assert other and np.array_equal(scene.read_at_home(), pattern(1))


@ON_OPENGL
def test_other_code_may_delete_every_vertex_array(stage, case):
    scene = warmed(stage, case)
    context = scene.resource._state.context
    witness = context.emit_checks()[0].calls[0].arguments[0]
    gl_call("DeleteVertexArrays", 1, witness.ctypes)
    assert not context.gl.IsVertexArray(witness)
    warm(lambda: scene.resource.write(pattern(2)))
    assert context.gl.IsVertexArray(witness) and not context.gl.GetError()
    assert np.array_equal(scene.read_at_home(), pattern(2))


def test_ctrl_c_as_state_is_set_aside_leaves_it_as_it_was(stage):
    scene, failures = warmed(stage, TEXTURE), [KeyboardInterrupt]

    def interrupt_once(call, signature, function, arguments):
        result = function(*arguments)
        if call == "glPixelStorei" and failures:
            raise failures.pop()
        return result

    gl_call("PixelStorei", UNPACK_ROW_LENGTH, 1)
    try:
        with intercepted(interrupt_once), pytest.raises(KeyboardInterrupt):
            scene.resource.write(pattern(2))
        assert scene.resource._state.context.gl.integer(UNPACK_ROW_LENGTH) == 1
    finally:
        gl_call("PixelStorei", UNPACK_ROW_LENGTH, 0)


def test_a_resized_object_is_caught(stage):
    scene = warmed(stage, BUFFER)
    gl = scene.resource._state.context.gl
    gl.BindBuffer(COPY_WRITE_BUFFER, scene.resource.native.id)
    gl.BufferData(COPY_WRITE_BUFFER, 3, 0, 0x88E8)
    for use in uses(scene.resource):
        with pytest.raises(crossbuf.StateError, match="went from"):
            use()


def test_odd_pixel_store_state_is_set_aside(stage):
    scene = warmed(stage, TEXTURE)
    gl, odd = (
        scene.resource._state.context.gl,
        {UNPACK_ROW_LENGTH: 1, UNPACK_SKIP_ROWS: 1, PACK_SKIP_PIXELS: 2},
    )
    try:
        for key, value in odd.items():
            gl.PixelStorei(key, value)
        scene.resource.write(pattern(2))
        found = scene.resource.read(pattern(0))
        assert {key: gl.integer(key) for key in odd} == odd
    finally:
        for key in odd:
            gl.PixelStorei(key, 0)
    assert np.array_equal(found, pattern(2)) and np.array_equal(scene.read_at_home(), pattern(2))


@ON_OPENGL
def test_a_resource_that_is_lent_or_closed_is_refused(stage, case):
    resource = warmed(stage, case).resource
    made_before = resource.access("cpu")
    with resource.access("cpu"):
        for use in uses(resource):
            with pytest.raises(crossbuf.StateError, match="inside an `access` block"):
                use()
    resource.close()
    for use in (*uses(resource), made_before.__enter__):
        with pytest.raises(crossbuf.StateError, match="closed"):
            use()


def test_a_block_that_was_made_before_a_resize_gets_the_new_memory():
    with crossbuf.buffer(4, "u1", home="cpu") as resource:
        warm(lambda: empty_block(resource))
        block = resource.access("cpu")
        resource.resize(6)
        with block as array:
            array[:] = 7
        assert resource.read().tolist() == [7] * 6


def test_a_block_that_never_ends_is_finished_by_the_next_call(stage):
    scene = warmed(stage, TEXTURE)
    scene.resource.access("cpu").__enter__()[...] = pattern(2)
    assert np.array_equal(scene.resource.read(pattern(0)), pattern(2))


def test_an_exit_that_failed_is_resumed_first(stage, monkeypatch):
    scene, failures = warmed(stage, TEXTURE), [KeyboardInterrupt]

    def fail_once(call, signature, function, arguments):
        if call == "glGetError" and failures:
            raise failures.pop()
        return function(*arguments)

    block = scene.resource.access("cpu")
    block.__enter__()[...] = pattern(2)
    with intercepted(fail_once), pytest.raises(KeyboardInterrupt):
        block.__exit__(None, None, None)
    assert np.array_equal(scene.resource.read(pattern(0)), pattern(2))


@pytest.mark.parametrize(
    ("case", "interrupted", "odd"),
    [
        (TEXTURE, "glTextureSubImage2D", UNPACK_ROW_LENGTH),
        (Case("cpu", "opengl", "image"), "glGetTextureImage", PACK_ROW_LENGTH),
    ],
    ids=["upload", "download"],
)
def test_a_resumed_transfer_sets_odd_pixel_store_state_aside_again(stage, case, interrupted, odd):
    with planner.forcing("staged"):
        scene, failures = stage.scene(case), [KeyboardInterrupt]

    def fail_once(call, signature, function, arguments):
        if call == interrupted and failures:
            raise failures.pop()
        return function(*arguments)

    block = scene.access()
    scene.guest.fill(block.__enter__(), pattern(2))
    gl_call("PixelStorei", odd, 1)
    try:
        with intercepted(fail_once), pytest.raises(KeyboardInterrupt):
            block.__exit__(None, None, None)
        found = scene.resource.read()
    finally:
        gl_call("PixelStorei", odd, 0)
    assert np.array_equal(found, pattern(2))


@pytest.mark.parametrize("use", [1, 2], ids=["read", "block"])
def test_a_warm_wait_times_out_and_sees_ctrl_c(stage, monkeypatch, use):
    scene = warmed(stage, TEXTURE)
    with hanging_fences():
        ctrl_c = threading.Timer(0.05, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT])
        ctrl_c.start()
        with pytest.raises(KeyboardInterrupt):
            uses(scene.resource)[use]()
        monkeypatch.setenv("CROSSBUF_TIMEOUT", "0.01")
        with pytest.raises(crossbuf.WaitTimeout):
            uses(scene.resource)[use]()
    scene.resource.write(pattern(3))
    assert np.array_equal(scene.read_at_home(), pattern(3))


def test_what_the_collector_retired_is_freed_by_a_warm_call(stage):
    scene = warmed(stage, BUFFER)
    dropped = crossbuf.buffer(4, "u1", home="opengl")
    name, gl = dropped.native.id, scene.resource._state.context.gl
    del dropped
    assert gl.IsBuffer(name)
    scene.resource.write(pattern(2))
    assert not gl.IsBuffer(name)


SQUARE = np.arange(16, dtype=np.float32).reshape(4, 4)
OTHER_FORMS = {
    "strides": SQUARE.T,
    "dtype": SQUARE.astype(np.int32),
    "byte order": SQUARE.astype(">f4"),
    "alignment": np.frombuffer(b"\0" + SQUARE.tobytes(), np.float32, offset=1).reshape(4, 4),
}


@pytest.mark.parametrize("form", OTHER_FORMS)
def test_an_array_of_another_form_gets_its_own_program(form):
    with crossbuf.buffer((4, 4), np.float32, home="cpu") as resource:
        warm(lambda: resource.write(SQUARE))
        for array in (OTHER_FORMS[form], SQUARE) * 2:
            resource.write(array)
            assert np.array_equal(resource.native, array)


@pytest.mark.parametrize("form", ["strides", "dtype", "byte order"])
def test_a_pointer_of_another_form_gets_its_own_program(form):
    def pointer_to(array):
        return crossbuf.from_pointer(array.ctypes.data, (4, 4), array.dtype, "cpu", strides=array.strides)

    with crossbuf.buffer((4, 4), np.float32, home="cpu") as resource:
        warm(lambda: resource.write(pointer_to(SQUARE)))
        resource.write(pointer_to(OTHER_FORMS[form]))
        assert np.array_equal(resource.native, OTHER_FORMS[form])


def test_an_array_that_does_not_fit_or_is_read_only_is_refused():
    with crossbuf.buffer((4, 4), np.float32, home="cpu") as resource:
        out = SQUARE.copy()
        warm(lambda: resource.read(out))
        for unfit in (out[:3], np.zeros((4, 4, 2), np.float32)):
            with pytest.raises(ValueError, match="fit"):
                resource.read(unfit)
        out.flags.writeable = False
        with pytest.raises(ValueError, match="read-only"):
            resource.read(out)


def test_an_option_that_is_changed_in_place_is_read_again():
    with crossbuf.buffer(4, "u1", home="cpu") as resource:
        region, ones = [slice(0, 1)], np.ones(1, np.uint8)
        warm(lambda: resource.write(ones, region=region))
        region[0] = slice(2, 3)
        resource.write(ones, region=region)
        assert resource.native.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("form", [lambda x: x, lambda x: (x,), lambda x: [x]], ids=["bare", "tuple", "list"])
def test_a_number_that_only_compares_equal_has_its_own_result(form):
    with crossbuf.image((1, 1), np.float32, home="cpu") as image:
        zero = np.zeros((1, 1), np.float32)
        warm(lambda: image.write(zero, mean=form(0.1)))
        image.write(zero, mean=form(np.float16(0.1)))
        assert image.native.item() == float(np.float16(0.1)) != 0.1


@pytest.mark.parametrize(
    ("option", "right", "wrong"),
    [
        ("region", 1, True),
        ("region", (1,), (1.0,)),
        ("region", 1, np.array([1])),
        ("region", np.s_[1:2], np.s_[1.0:2]),
        ("region", [np.s_[1:2]], [np.s_[1:2.0]]),
        ("tiles", (1, 1), (1.0, 1)),
        ("std", 1, True),
    ],
    ids=repr,
)
def test_an_option_that_only_compares_equal_is_refused(option, right, wrong):
    with crossbuf.image((2, 2), np.float32, home="cpu") as image:
        array = image.read(**{option: right})
        warm(lambda: image.write(array, **{option: right}))
        with pytest.raises(TypeError):
            image.write(array, **{option: wrong})


@pytest.mark.parametrize("stream", [SimpleNamespace(ptr=None), 1 << 64], ids=["no handle", "too wide"])
def test_what_is_no_stream_is_not_taken_for_the_default_one(stage, stream):
    resource = stage.scene(Case("opengl", "cuda")).resource
    warm(lambda: empty_block(resource, "cuda"))
    with pytest.raises(TypeError, match="stream is a handle"), resource.access("cuda", stream=stream):
        pass


def test_a_loop_over_many_regions_stays_warm():
    with crossbuf.buffer((60, 2), "u1", home="cpu") as resource:
        warm(lambda: [resource.write(np.array([row, 1], "u1"), region=row) for row in range(60)])
        assert resource.native.tolist() == [[row, 1] for row in range(60)]


def test_a_call_that_keeps_going_the_usual_way_leaves_no_pile_of_shortcuts(stage):
    resource = stage.scene(BUFFER).resource
    for _ in range(4):
        # Each write has this to free first.
        crossbuf.buffer(4, "u1", home="opengl")
        resource.write(pattern(1))
    assert len(resource._state.transfer_shortcuts) == bool(extension)


class TestCudaArrayInterface:
    @pytest.fixture
    def scene(self, stage):
        return stage.scene(Case("opengl", "cuda"))

    @pytest.fixture
    def array(self, scene):
        owner = scene.guest.new(pattern(1))
        return SimpleNamespace(__cuda_array_interface__=dict(owner.__cuda_array_interface__), owner=owner)

    @pytest.mark.parametrize("key", ["stream", "the producer's own"])
    def test_an_entry_need_not_be_copyable(self, scene, array, key):
        from cuda.bindings.driver import CUstream

        array.__cuda_array_interface__[key] = CUstream(1)
        for _ in range(2):
            scene.resource.write(array)
        assert np.array_equal(scene.read_at_home(), pattern(1))

    @pytest.mark.parametrize(
        ("change", "error", "words"),
        [
            (lambda old: {"data": (old["data"][0], True)}, ValueError, "read-only"),
            (lambda old: {"data": (4096, False)}, ValueError, "not an address"),
            (lambda old: {"shape": (7,), "strides": None}, ValueError, "fit"),
            (lambda old: {"mask": old}, TypeError, "masked"),
        ],
        ids=["read-only", "address", "shape", "mask"],
    )
    def test_a_change_in_place_is_noticed(self, scene, array, change, error, words):
        warm(partial(scene.resource.read, array))
        array.__cuda_array_interface__ |= change(dict(array.__cuda_array_interface__))
        with pytest.raises(error, match=words):
            scene.resource.read(array)


@pytest.mark.parametrize("home", ["cpu", "opengl"])
def test_an_array_inside_the_resource_is_noticed(stage, home):
    stage.parties(home, "cpu")
    with crossbuf.buffer(4096, np.float32, home=home, guests=["cpu"]) as resource:
        numbers = np.arange(4096, dtype=np.float32)
        with resource.access("cpu") as own:
            own[:] = numbers
        for source in (numbers, own):
            for _ in range(3):
                resource.write(numbers)
                resource.write(source[:-4][::-1], region=np.s_[4:])
                assert np.array_equal(resource.read()[4:], numbers[:-4][::-1])


def test_no_array_is_kept_alive():
    with crossbuf.buffer((4, 4), np.float32, home="cpu") as resource:
        for _ in range(3):
            array = SQUARE.copy()
            resource.write(array)
            alive = weakref.ref(array)
            del array
            assert alive() is None


def test_a_closed_resource_keeps_no_memory_alive():
    gc.disable()
    try:
        resource = crossbuf.buffer(SHAPE, "u1", home="cpu")
        warm(lambda: empty_block(resource))
        warm(lambda: resource.write(pattern(1)))
        pages = weakref.ref(resource._state.memory.host.base)
        resource.close()
        assert pages() is None
    finally:
        gc.enable()


class TestTorch:
    @pytest.fixture
    def resource(self):
        import torch

        with crossbuf.buffer((4, 4), np.float32, home="cpu") as resource:
            warm(lambda: resource.write(torch.zeros(4, 4)))
            warm(lambda: resource.read(torch.zeros(4, 4)))
            yield resource

    def test_tensors_of_other_forms(self, resource):
        import torch

        tensor = torch.from_numpy(SQUARE)
        for other in (
            tensor.T,
            tensor.int(),
            torch._neg_view(tensor),
            tensor.clone().requires_grad_(),
            tensor,
        ):
            resource.write(other)
            assert np.array_equal(resource.native, other.detach().resolve_neg())

    def test_tensors_that_are_refused(self, resource):
        import torch

        shrunk = torch.zeros(4, 4)
        shrunk.untyped_storage().resize_(16)
        for tensor, error, words in (
            (shrunk, ValueError, "past its storage"),
            (torch.zeros(4, 4, requires_grad=True), ValueError, "requires grad"),
            (torch.zeros(4, 4).to_sparse(), TypeError, "sparse"),
            (torch.zeros(4, 4, device="meta"), crossbuf.Unsupported, "meta"),
        ):
            with pytest.raises(error, match=words):
                resource.read(tensor)

    def test_a_read_raises_the_tensors_version(self, resource):
        import torch

        out = torch.zeros(4, 4)
        resource.read(out)
        assert out._version == 1


def warmed_batch(stage):
    scenes = [stage.scene(Case("opengl", "cpu", "image")) for _ in range(3)]
    resources, batch = [scene.resource for scene in scenes], pattern(1, (3, *SHAPE))
    warm(lambda: crossbuf.write(resources, batch))
    warm(lambda: crossbuf.read(resources, batch.copy()))
    return scenes, resources, batch


def test_a_repeated_batch_follows_its_array_and_the_order_of_its_resources(stage):
    scenes, resources, batch = warmed_batch(stage)
    crossbuf.write(resources, other := pattern(2, batch.shape))
    assert np.array_equal([scene.read_at_home() for scene in scenes], other)
    assert np.array_equal(crossbuf.read([resources[at] for at in (0, 2, 1)], batch), other[[0, 2, 1]])
    assert np.array_equal(crossbuf.read(resources, batch, flip=True), other[:, ::-1])


def test_a_repeated_batch_notices_what_became_of_any_member(stage):
    _, resources, batch = warmed_batch(stage)
    with resources[2].access("cpu"), pytest.raises(crossbuf.StateError, match="inside an `access` block"):
        crossbuf.write(resources, pattern(2, batch.shape))
    assert np.array_equal(crossbuf.read(resources, pattern(3, batch.shape)), batch)
    resources[1].resize(SHAPE)
    assert not crossbuf.read(resources, batch)[1].any()
    resources[2].close()
    with pytest.raises(crossbuf.StateError, match="closed"):
        crossbuf.read(resources, batch)
