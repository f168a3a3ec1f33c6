"""The real JAX, Warp, Numba and PyOpenCL, on the CPU."""

import os
from functools import partial

import jax
import jax.numpy as jnp
import numba
import numpy as np
import pyopencl as cl
import pytest
import torch
import warp as wp
from numpy.testing import assert_array_equal

import crossbuf
from crossbuf._cli.machine import Case
from crossbuf._cli.selftest import checks, libraries

from .conftest import POINTS
from .manual import blocks, check_recipe

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)


@wp.struct
class Particle:
    kind: wp.uint8
    position: wp.vec3


def test_jax_write_waits_for_a_result_that_is_still_being_computed(vertices):
    slowly = jax.jit(lambda x: jax.lax.fori_loop(0, 200_000, lambda _, y: jnp.abs(y) + 1, x))
    target = vertices()
    target.shared.write(slowly(jnp.asarray(POINTS)))
    assert_array_equal(target.values(), POINTS + 200_000)


def test_jax_bfloat16_converts(vertices):
    target = vertices()
    target.shared.write(jnp.asarray(POINTS, jnp.bfloat16))
    assert_array_equal(target.values(), POINTS)


@pytest.mark.parametrize("make", [jnp.zeros, lambda size: wp.zeros(size, device="cpu")], ids=["jax", "warp"])
def test_like_gives_an_array_of_the_library(vertices, make):
    source, like = vertices().shared, make(1)
    source.write(POINTS)
    made = source.read(like=like)
    assert type(made) is type(like)
    assert_array_equal(np.from_dlpack(made), POINTS)


def test_a_jax_array_is_never_overwritten(vertices):
    array = jnp.asarray(POINTS)
    with pytest.raises(ValueError, match="immutable"):
        vertices().shared.read(array)
    assert_array_equal(array, POINTS)


def test_jax_takes_a_block_without_a_copy(gl):
    with crossbuf.buffer(POINTS.shape, "float32", home="opengl", guests=["cpu"]) as points:
        points.write(POINTS)
        with points.access(jax.devices()[0], "read") as lent:
            array = jnp.from_dlpack(lent, copy=False)
            assert array.unsafe_buffer_pointer() == lent.ctypes.data
            assert array.sum().block_until_ready() == POINTS.sum()
        del array, lent


def test_a_jax_array_can_be_donated_after_write(vertices):
    array = jnp.asarray(POINTS) + 0
    vertices().shared.write(array)
    jax.jit(lambda x: x + 1, donate_argnums=0)(array).block_until_ready()
    with pytest.raises(crossbuf.StateError, match="donated"):
        vertices().shared.write(array)


def test_jax_objects_without_one_memory_say_what_to_do(vertices):
    write = vertices().shared.write
    with pytest.raises(TypeError, match="jitted"):
        jax.jit(write)(POINTS)
    with pytest.raises(TypeError, match="key_data"):
        write(jax.random.key(0))
    halves = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "rows"), jax.sharding.PartitionSpec("rows"))
    with pytest.raises(ValueError, match="device_put"):
        write(jax.device_put(POINTS, halves))


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [(wp.float32, (20, 3)), (wp.vec3, (20, 3)), (wp.mat22, (15, 2, 2)), (wp.quat, (15, 4))],
)
def test_warp_vectors_and_matrices_have_axes_of_their_own(vertices, dtype, shape):
    values, target = POINTS.reshape(shape), vertices(shape)
    array = wp.array(values, dtype=dtype, device="cpu")
    target.shared.write(array)
    assert_array_equal(target.values(), values)
    target.fill(-values)
    assert target.shared.read(array) is array
    assert_array_equal(array.numpy(), -values)


def test_a_warp_slice_keeps_its_strides(vertices):
    target = vertices((10, 3))
    target.shared.write(wp.array(POINTS, dtype=wp.vec3, device="cpu")[1::2])
    assert_array_equal(target.values(), POINTS[1::2])


def test_warp_bfloat16_converts(vertices):
    target = vertices()
    target.shared.write(wp.from_dlpack(torch.tensor(POINTS, dtype=torch.bfloat16)))
    assert_array_equal(target.values(), POINTS)


def test_warp_structs_keep_their_fields_and_padding(vertices):
    particles, out = (wp.zeros(20, dtype=Particle, device="cpu") for _ in range(2))
    particles.numpy()["position"], particles.numpy()["kind"] = POINTS, 7
    target = vertices(20, np.dtype(Particle.numpy_dtype()))
    target.shared.write(particles)
    assert_array_equal(target.values()["position"], POINTS)
    assert_array_equal(target.shared.read(out).numpy(), particles.numpy())


def test_warp_writes_a_block_in_place(vertices):
    target = vertices()
    with target.shared.access(wp.get_device("cpu"), "overwrite") as lent:
        wp.from_dlpack(lent, dtype=wp.vec3).fill_(wp.vec3(1, 2, 3))
    assert_array_equal(target.values(), [[1, 2, 3]] * 20)


def test_warp_arrays_without_plain_storage_say_what_to_do(vertices):
    write = vertices().shared.write
    indices = wp.array(np.arange(20), dtype=wp.int32, device="cpu")
    with pytest.raises(TypeError, match="contiguous"):
        write(wp.array(POINTS, dtype=wp.vec3, device="cpu")[indices])
    with pytest.raises(crossbuf.StateError, match="no storage"):
        write(wp.array(dtype=wp.vec3))


def test_a_numba_function_writes_a_block_in_place(vertices):
    @numba.njit
    def count(points):
        for index in range(points.size):
            points.flat[index] = index

    target = vertices()
    with target.shared.access("cpu", "overwrite") as lent:
        count(lent)
    assert_array_equal(target.values(), POINTS)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_pyopencl_buffer_is_its_bytes(vertices, streamed):
    queue, target = crossbuf.device("opencl").native, vertices(240, "uint8")
    data, options = POINTS.view(np.uint8).ravel(), {"stream": queue} if streamed else {}
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)
    target.shared.write(buffer, **options)
    assert_array_equal(target.values(), data)
    target.fill(data[::-1])
    target.shared.read(buffer, **options)
    found = np.empty_like(data)
    cl.enqueue_copy(queue, found, buffer)
    assert_array_equal(found, data[::-1])


@pytest.mark.parametrize("library", ["torch", "JAX", "Warp", "PyOpenCL"])
def test_the_recipe(vertices, library):
    check_recipe(library, vertices)


def test_a_tensor_goes_into_a_texture_as_the_manual_says(gl):
    texture, tensor = gl.texture((64, 48), 4), torch.zeros(3, 48, 64)
    tensor[0] = 1
    _, with_crossbuf = blocks("migrating.md", "A tensor into a texture")
    exec(with_crossbuf, {"crossbuf": crossbuf, "tex": texture.glo, "tensor": tensor})
    assert texture.read() == bytes([255, 0, 0, 255]) * 64 * 48


@pytest.mark.parametrize("library", ["jax", "warp"])
def test_selftests_check(library):
    assert "cpu" in libraries.apis(library)
    assert checks.run_check(Case("opencl:0", "cpu:0"), library) == {}


def test_a_block_gives_arrays_like_the_users(vertices):
    class Subclass(torch.Tensor):
        pass

    target, other = vertices(), vertices()
    for step, like in enumerate((np.zeros(()), torch.empty(0), torch.empty(0).as_subclass(Subclass))):
        with target.shared.access("cpu", like=like) as array:
            assert isinstance(like, type(array))
            array += 1
        assert_array_equal(target.values(), np.full_like(POINTS, step + 1))
    with target.shared.access("cpu", like=wp.zeros(1, device="cpu")) as array:
        array.fill_(7)
    with target.shared.access("cpu", "read", like=jnp.zeros(1)) as array:
        assert isinstance(array, jax.Array) and array.sum() == 7 * POINTS.size
    with crossbuf.access([target.shared, other.shared], "cpu", like=torch.empty(0)) as (source, result):
        torch.neg(source, out=result)
    assert_array_equal(other.values(), np.full_like(POINTS, -7))
    with other.shared.access("opencl") as like:
        pass
    with other.shared.access("opencl", like=like) as array:
        array.set(POINTS)
    assert_array_equal(other.values(), POINTS)


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("mode", ["read", "readwrite"])
def test_backward_through_a_blocks_tensor_raises_once_the_block_has_ended(vertices, mode, several):
    target, weights = vertices(), torch.ones(3, requires_grad=True)
    target.fill(POINTS)
    access = partial(crossbuf.access, [target.shared]) if several else target.shared.access
    with access("cpu", mode, like=weights) as given:
        loss = ((given[0] if several else given)[1:] * weights).sum()
        loss.backward(retain_graph=True)
    assert_array_equal(weights.grad, POINTS[1:].sum(0))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode(), access("cpu", mode, like=weights):
        pass


def test_a_feeds_blocks_take_like():
    like = torch.empty(0)
    with crossbuf.publish(f"like-{os.getpid()}", (2, 3), "float32", kind="buffer") as feed:
        with feed.access("cpu", like=like) as tensor:
            tensor.fill_(5)
        with (
            crossbuf.subscribe(feed.name) as subscriber,
            subscriber.next(10).access("cpu", like=like) as tensor,
        ):
            assert torch.equal(tensor, torch.full((2, 3), 5.0))


def test_a_block_that_cannot_give_such_an_array_is_refused_before_it_starts(vertices):
    target, tensor = vertices(), torch.empty(0)
    target.fill(POINTS)
    for error, text, device, options in (
        (TypeError, "not a list", "cpu", {"like": []}),
        (ValueError, "raw=True", "cpu", {"like": tensor, "raw": True}),
        (ValueError, "on opengl cannot give a Tensor", "opengl", {"like": tensor}),
        (ValueError, "on opencl cannot give a Tensor", crossbuf.device("opencl"), {"like": tensor}),
        (ValueError, "on cuda cannot give a ndarray", "cuda:0", {"like": POINTS}),
        (ValueError, 'mode "read" only', "cpu", {"like": jnp.zeros(1)}),
    ):
        with pytest.raises(error, match=text):
            target.shared.access(device, "overwrite", **options)
    with pytest.raises(TypeError, match="field="):
        vertices(4, np.dtype("f4, u4")).shared.access("cpu", like=tensor)
    assert_array_equal(target.values(), POINTS)
