"""A program serves every array of its form, and no array of another."""

import numpy as np
import pyopencl as cl
import pyopencl.array
import pyopencl.tools
import pytest
from numpy.testing import assert_array_equal

from crossbuf._core.program import Program
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case


@pytest.fixture
def compiled(monkeypatch):
    """The transfers' programs that have been made."""
    made, initialise = [], Program.__init__

    def note(program, *arguments):
        initialise(program, *arguments)
        if hasattr(program, "operand"):
            made.append(program)

    monkeypatch.setattr(Program, "__init__", note)
    return made


@pytest.mark.parametrize("flip", [False, True], ids=["plain", "converting"])
@pytest.mark.parametrize("kind", ["mutable-buffer", "mutable-image"])
@pytest.mark.parametrize("guest", ["cpu", "cuda", "opencl"])
def test_a_new_array_of_the_same_form_compiles_nothing(stage, compiled, guest, kind, flip):
    scene, rows = stage.scene(Case("opengl", guest, kind)), slice(None, None, -1 if flip else 1)
    for seed in range(3):
        source, out = scene.guest.new(pattern(seed)), scene.guest.new(pattern(9))
        scene.resource.write(source, flip=flip)
        assert_array_equal(scene.read_at_home(), pattern(seed)[rows])
        scene.resource.read(out, flip=flip)
        assert_array_equal(scene.guest.read(out), pattern(seed))
        assert len(compiled) == 2


def test_another_form_or_option_gets_its_own_program(stage, compiled):
    scene, data = stage.scene(Case("opengl", "cpu", "image")), pattern(1)
    writes = [
        (data, {}, data),
        (data, {"flip": True}, data[::-1]),
        (np.asfortranarray(data), {}, data),
        (data.astype(np.float32) / 255, {}, data),
        (data.astype(np.float32), {"value_range": (0, 255)}, data),
    ]
    for array, options, expected in writes * 2:
        scene.fill_at_home(pattern(2))
        scene.resource.write(array, **options)
        assert_array_equal(scene.read_at_home(), expected)
    assert len(compiled) == len(writes)


def test_shared_virtual_memory_does_not_get_a_buffers_program(stage):
    scene = stage.scene(Case("opengl", "opencl"))
    queue = scene.guest.queue
    allocator = cl.tools.SVMAllocator(queue.context, alignment=64, queue=queue)
    scene.resource.write(cl.array.to_device(queue, pattern(1)))
    shared = cl.array.empty(queue, SHAPE, np.uint8, allocator=allocator)
    shared.set(pattern(2))
    scene.resource.write(shared)
    assert_array_equal(scene.read_at_home(), pattern(2))
