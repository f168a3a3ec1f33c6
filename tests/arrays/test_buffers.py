"""Structures, complex numbers, and arrays that are the resource's own memory."""

import numpy as np
import pytest

from .rigs import on

VERTEX = np.dtype([("position", "f4", 3), ("colour", "u1", 4), ("weight", "f2")], align=True)
LINEAR = ("numpy", "pocl", "cuda")


def vertices(count, dtype=VERTEX):
    made = np.frombuffer(bytearray(b"\x07" * count * dtype.itemsize), dtype)
    for name in dtype.names:
        made[name] = np.arange(made[name].size).reshape(made[name].shape) + len(name)
    return made


@on(*LINEAR, "cuda-gl")
def test_a_field_is_written_and_read_alone(rig):
    buffer = rig.buffer(vertices(6))
    expected = buffer.fetch().view("u1").copy().view(VERTEX)
    positions = np.linspace(-1, 1, 12).reshape(4, 3)
    buffer.it.write(rig.array(positions).it, field="position", region=np.s_[1:5], flip=True)
    expected["position"][1:5] = positions[::-1]
    assert (buffer.fetch().view("u1") == expected.view("u1")).all()

    out = rig.array(np.zeros((6, 4), np.int32))
    buffer.it.read(out.it, field="colour")
    assert (out.fetch() == expected["colour"]).all()


@on(*LINEAR)
def test_structures_are_matched_by_field_name(rig):
    packed = np.dtype([("weight", ">f8"), ("colour", "i2", 4), ("position", "f2", 3)])
    buffer = rig.buffer(np.zeros(5, VERTEX))
    buffer.it.write(rig.array(vertices(5, packed)).it)
    assert (buffer.fetch() == vertices(5)).all()


@on(*LINEAR)
def test_equal_structures_move_whole(rig):
    buffer = rig.buffer(np.zeros(5, VERTEX))
    buffer.it.write(rig.array(vertices(5)).it, flip=True)
    assert (buffer.fetch() == vertices(5)[::-1]).all()


@on("numpy")
def test_a_field_reads_into_a_new_array_of_its_own_form(rig):
    positions = rig.buffer(vertices(4)).it.read(field="position")
    assert positions.dtype == np.float32
    assert positions.tolist() == vertices(4)["position"].tolist()


@on(*LINEAR)
@pytest.mark.parametrize("dtype", ["complex64", ">c16"])
def test_complex_numbers_keep_both_parts(rig, dtype):
    values = (np.arange(6) - 0.5j * np.arange(6)).astype(dtype)
    buffer, out = rig.buffer(np.zeros(6, np.complex64)), rig.array(np.zeros_like(values))
    buffer.it.write(rig.array(values).it, flip=True)
    assert (buffer.fetch() == values[::-1]).all()
    buffer.it.read(out.it)
    assert (out.fetch() == values[::-1]).all()


@on(*LINEAR)
@pytest.mark.parametrize("call", ["write", "read"])
def test_a_resource_flips_into_its_own_memory(rig, call):
    texels = np.random.default_rng(0).random((300, 130, 3), np.float32)
    image = rig.image(texels)
    getattr(image.it, call)(image.it.native, flip=True)
    assert (image.fetch() == texels[::-1]).all()


@on("numpy", "pocl")
@pytest.mark.parametrize("call", ["write", "read"])
@pytest.mark.parametrize("shift", [3, -3])
def test_a_plain_copy_may_overlap_its_target(rig, call, shift):
    values = np.arange(5000, dtype=np.int32)
    buffer = rig.buffer(values)
    source, target = (np.s_[:-3], np.s_[3:]) if shift > 0 else (np.s_[3:], np.s_[:-3])
    array, region = (source, target) if call == "write" else (target, source)
    getattr(buffer.it, call)(buffer.it.native[array], region=region)
    values[target] = values[source].copy()
    assert (buffer.fetch() == values).all()


@on("pocl")
def test_a_sub_buffer_of_the_resource_counts_as_overlapping(rig):
    values = np.arange(4096, dtype=np.int32)
    buffer = rig.buffer(values)
    native = buffer.it.native
    half = type(native)(native.queue, 2048, np.int32, data=native.base_data.get_sub_region(8192, 8192))
    buffer.it.write(half, region=np.s_[2048:], flip=True)
    assert buffer.fetch().tolist() == [*range(2048), *range(4095, 2047, -1)]
