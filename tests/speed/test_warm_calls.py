"""How many Python calls a warm `write` or block may make."""

from contextlib import nullcontext
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

import crossbuf
from crossbuf._core.native import extension
from crossbuf._core.waiting import wait_until
from tests.support.counting import python_calls
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case

CURRENT = pytest.mark.parametrize("current", [True, False], ids=["current", "not current"])


def limit(native, python):
    return native if extension else python


def assert_at_most(limit, perform, settle):
    """`settle` lets the device catch up, as it does between frames."""
    for _ in range(3):
        perform()
        settle()
    calls = python_calls(perform)
    assert 0 < calls.total() <= limit, calls


@cache
def tensor_on_gpu():
    """This torch is a CPU build, so the tensor only says that it is on the GPU."""
    import torch

    class OnGpu(torch.Tensor):
        __torch_function__ = torch._C._disabled_torch_function_impl
        device = torch.device("cuda:0")

        def data_ptr(self):
            return self.own.ptr

        def untyped_storage(self):
            return SimpleNamespace(data_ptr=self.data_ptr, nbytes=self.numel)

    return OnGpu


def torch_tensor(party, own, monkeypatch):
    import torch

    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: party.spec)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: id(party.spec), raising=False)
    tensor = torch.empty(SHAPE, dtype=torch.uint8).as_subclass(tensor_on_gpu())
    tensor.own = own
    return tensor


ARRAYS = {
    "array interface": lambda party, own, _: own,
    "pointer": lambda party, own, _: crossbuf.from_pointer(own.ptr, SHAPE, np.uint8, party.spec),
    "torch": torch_tensor,
}


@CURRENT
@pytest.mark.parametrize("flip", [False, True], ids=["plain", "converting"])
@pytest.mark.parametrize("call", ["write", "read"])
@pytest.mark.parametrize("kind", ARRAYS)
def test_a_transfer_between_cuda_and_a_texture(cuda_standin, stage, monkeypatch, kind, call, flip, current):
    """Every call gets another array, as it would a model's output."""
    scene = stage.scene(Case("opengl", "cuda-stream", "mutable-image"))
    scene.resource.write(pattern(5))
    guest, transfer = scene.guest, getattr(scene.resource, call)
    owns = [guest.new(pattern(seed)) for seed in range(4)]
    arrays = iter([ARRAYS[kind](guest, own, monkeypatch) for own in owns])
    # Without a stream, the host would wait for an array of no known library.
    stream = None if kind == "torch" else guest.spec
    with guest.current() if current else nullcontext():
        assert_at_most(
            limit(8, 40),
            lambda: transfer(next(arrays), flip=flip, stream=stream),
            lambda: guest.read(owns[0]),
        )
    found = scene.read_at_home() if call == "write" else guest.read(owns[3])
    assert np.array_equal(found, pattern(3 if call == "write" else 5)[:: -1 if flip else 1])


@CURRENT
@pytest.mark.parametrize("kind", ["mutable-image", "mutable-buffer"])
def test_a_cuda_block_on_an_opengl_object(cuda_standin, stage, kind, current):
    scene = stage.scene(Case("opengl", "cuda", kind))
    assert scene.route().name == "registered"

    def block():
        with scene.access():
            pass

    with scene.guest.current() if current else nullcontext():
        assert_at_most(limit(8, 15), block, lambda: None)


@pytest.mark.parametrize("kind", ["mutable-image", "buffer"])
def test_a_converting_write_from_opencl(stage, kind):
    scene = stage.scene(Case("opengl", "opencl", kind))
    arrays = iter([scene.guest.new(pattern(seed)) for seed in range(4)])
    assert_at_most(45, lambda: scene.resource.write(next(arrays), flip=True), scene.guest.queue.finish)
    assert np.array_equal(scene.read_at_home(), pattern(3)[::-1])


def test_the_count_has_one_poll_for_each_wait():
    def count(polls):
        # Each poll is one call of a function from outside the tests.
        answers = iter([[]] * (polls - 1) + [[1]])
        return python_calls(lambda: wait_until(lambda: np.ndim(next(answers) or 0), None))

    assert count(1) == count(5) and count(1)["ndim"] == 1
