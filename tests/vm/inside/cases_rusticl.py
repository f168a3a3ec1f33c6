"""`registered` on rusticl's own cl_khr_gl_sharing beside Zink, witnessed by moderngl and pyopencl."""

import ctypes
import itertools
from ctypes import c_ssize_t, c_uint, c_void_p

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest
from numpy.testing import assert_array_equal

import crossbuf
from crossbuf._apis.opencl import faults

from . import egl

pytestmark = pytest.mark.filterwarnings("ignore::crossbuf.FallbackWarning")
SHAPE = (6, 10, 4)
PERSISTENT = 0xC3
GUESTS = ("cpu", "opencl", "vulkan")
ORDERS = [order for count in (1, 2, 3) for order in itertools.permutations(GUESTS, count)]

COMPUTE = """#version 430
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Words { uint words[]; };
void main() { words[gl_GlobalInvocationID.x] += 0x01010101u; }
"""
VERTEX = """#version 430
void main() { gl_Position = vec4(gl_VertexID % 2 * 4 - 1, gl_VertexID / 2 * 4 - 1, 0, 1); }
"""
FRAGMENT = """#version 430
uniform sampler2D picture;
out vec4 colour;
void main() { colour = texelFetch(picture, ivec2(gl_FragCoord.xy), 0); }
"""


def noise(seed, shape=SHAPE, dtype="uint8"):
    return np.random.default_rng(seed).integers(1, 120, shape).astype(dtype)


@pytest.fixture(scope="module")
def queue(gl):
    queue = crossbuf.device("opencl").native
    assert queue.device.platform.name == "rusticl"
    return queue


@pytest.fixture(scope="module")
def draw(gl):
    """Copies a texture to a framebuffer, and leaves the draw running."""
    triangle = gl.vertex_array(gl.program(VERTEX, FRAGMENT), [])

    def draw(texture, framebuffer):
        texture.use(0)
        framebuffer.use()
        triangle.render(vertices=3)

    return draw


@pytest.fixture
def forgetting(queue, monkeypatch):
    """Takes a row out of the table, to show that the driver still needs it."""
    context = crossbuf.device(queue)._context
    return lambda row: monkeypatch.setattr(
        context, "faults", [kept for kept in context.faults if kept is not row]
    )


def test_rusticl_on_lavapipe_is_not_taken_for_a_gpu(queue):
    assert queue.device.type & cl.device_type.GPU and crossbuf.device(queue).software


def exchange(resource, queue, data, raw=False):
    """Return what OpenCL finds, and leave `data` there."""
    found = np.empty_like(data)
    where = {"origin": (0, 0), "region": data.shape[1::-1]} if raw else {}
    with resource.access(queue, raw=raw) as native:
        cl.enqueue_copy(queue, found, native if raw else native.data, **where)
        cl.enqueue_copy(queue, native if raw else native.data, data, **where)
    return found


def way(resource, device, raw=False):
    route = resource.route(device, raw=raw)
    return route.name, route.copies


@pytest.mark.parametrize("raw", [False, True], ids=["array", "image"])
@pytest.mark.parametrize(
    ("channels", "code", "dtype"),
    [
        (4, "f1", "uint8"),
        (1, "f1", "uint8"),
        (2, "nu2", "uint16"),
        (4, "f2", "float16"),
        (4, "f4", "float32"),
    ],
)
def test_a_texture(gl, queue, channels, code, dtype, raw):
    texture = gl.texture((10, 6), channels, dtype=code)
    with crossbuf.share(texture) as image:
        assert way(image, queue, raw) == ("registered", 0 if raw else 1)
        for seed in (1, 3):
            ours, theirs = (noise(number, image.shape, dtype) for number in (seed, seed + 1))
            texture.write(ours)
            assert_array_equal(exchange(image, queue, theirs, raw), ours)
            assert texture.read() == theirs.tobytes()


@pytest.mark.parametrize("kind", ["texture", "renderbuffer"])
def test_a_draw_reaches_opencl(gl, queue, draw, kind):
    framebuffer = gl.framebuffer([getattr(gl, kind)((10, 6), 4)])
    draw(gl.texture((10, 6), 4), framebuffer)
    with crossbuf.share(framebuffer) as image:
        assert way(image, queue, raw=True) == ("registered", 0)
        for seed in (1, 3):
            draw(gl.texture((10, 6), 4, noise(seed)), framebuffer)
            assert_array_equal(exchange(image, queue, noise(seed + 1), raw=True), noise(seed))
            assert framebuffer.read(components=4) == noise(seed + 1).tobytes()


def test_a_shader_samples_a_converting_write(gl, queue, draw):
    texture, framebuffer = gl.texture((10, 6), 4), gl.simple_framebuffer((10, 6))
    with crossbuf.share(texture) as image:
        for seed in (1, 2):
            image.write(cl.array.to_device(queue, noise(seed, dtype="float32") / 255), flip=True)
            draw(texture, framebuffer)
            assert framebuffer.read(components=4) == noise(seed)[::-1].tobytes()
        assert way(image, queue)[0] == "registered"


def shader_and_opencl_agree(gl, queue):
    buffer = gl.buffer(noise(1))
    with crossbuf.share(buffer, shape=SHAPE) as shared:
        exchange(shared, queue, noise(2))
        buffer.bind_to_storage_buffer(0)
        gl.compute_shader(COMPUTE).run(buffer.size // 4)
        return np.array_equal(exchange(shared, queue, noise(3)), noise(2) + 1), shared.route(queue)


def test_a_shader_works_on_a_shared_buffer(gl, queue):
    agree, route = shader_and_opencl_agree(gl, queue)
    assert agree and (route.name, route.copies) == ("registered", 1)
    assert str(faults.ZINK_LOSES_BUFFER) in route.detail


def test_zink_still_loses_a_registered_buffer(gl, queue, forgetting):
    forgetting(faults.ZINK_LOSES_BUFFER)
    agree, route = shader_and_opencl_agree(gl, queue)
    assert not agree and (route.name, route.copies) == ("registered", 0)


def test_vertices_come_from_a_buffer_whose_home_is_opencl(gl, queue):
    program = gl.program("#version 430\nin uint x; out uint y; void main() { y = x; }", varyings=["y"])
    fetched = gl.buffer(reserve=240)
    with crossbuf.buffer(SHAPE, "uint8", home=queue, guests=["opengl"]) as buffer:
        for seed in (1, 2):
            buffer.native.set(noise(seed))
            with buffer.access("opengl", "read") as native:
                vertices = gl.vertex_array(program, [(gl.external_buffer(native.id, 240), "u", "x")])
                vertices.transform(fetched, vertices=60)
            assert fetched.read() == noise(seed).tobytes()
        assert way(buffer, "opengl") == ("registered", 2)


def layers_arrive(gl, queue, kind):
    ours, theirs = noise(1, (3, *SHAPE)), noise(2, (3, *SHAPE))
    texture = getattr(gl, kind)((10, 6, 3), 4, ours)
    with crossbuf.share(texture) as image:
        found = exchange(image, queue, theirs)
        return np.array_equal(found, ours) and texture.read() == theirs.tobytes(), image.route(queue)


@pytest.mark.parametrize("kind", ["texture3d", "texture_array"])
def test_every_layer_arrives(gl, queue, kind):
    arrived, route = layers_arrive(gl, queue, kind)
    assert arrived and str(faults.ZINK_FIRST_LAYER) in route.rejected["registered"]


@pytest.mark.parametrize("kind", ["texture3d", "texture_array"])
def test_rusticl_still_finds_only_the_first_layer(gl, queue, forgetting, kind):
    forgetting(faults.ZINK_FIRST_LAYER)
    arrived, route = layers_arrive(gl, queue, kind)
    assert not arrived and route.name == "registered"


def test_three_channels_arrive(gl, queue):
    ours, theirs = noise(1, (6, 10, 3)), noise(2, (6, 10, 3))
    texture = gl.texture((10, 6), 3, ours)
    with crossbuf.share(texture) as image:
        assert_array_equal(exchange(image, queue, theirs), ours)
        assert texture.read() == theirs.tobytes()


def mapping_survives(gl, queue):
    buffer = gl.buffer(reserve=240)
    egl.function("glNamedBufferStorage", None, c_uint, c_ssize_t, c_void_p, c_uint)(
        buffer.glo, 240, None, PERSISTENT
    )
    map_range = egl.function("glMapNamedBufferRange", c_void_p, c_uint, c_ssize_t, c_ssize_t, c_uint)
    mapping = np.ctypeslib.as_array(
        (ctypes.c_uint8 * 240).from_address(map_range(buffer.glo, 0, 240, PERSISTENT))
    )
    with crossbuf.share(buffer) as shared:
        assert shared.route(queue).name == "registered"
        mapping[:] = 5
        found = exchange(shared, queue, np.full(240, 6, "uint8"))
        gl.finish()
        return (found == 5).all() and (mapping == 6).all()


def test_a_users_mapping_survives(gl, queue, forgetting):
    # That row alone would keep the buffer from being registered.
    forgetting(faults.ZINK_LOSES_BUFFER)
    assert mapping_survives(gl, queue)
    forgetting(faults.MESA_MOVES_BUFFER)
    assert not mapping_survives(gl, queue)


def visit(buffer, guest, value):
    """Return the values that `guest` finds, and leave `value`."""
    with buffer.access(guest) as native:
        if guest == "cpu":
            found, native[:] = native.copy(), value
        elif guest == "opencl":
            found = native.get()
            native.set(np.full(1000, value, "uint8"))
        else:
            with crossbuf.share(native) as theirs:
                found = theirs.read()[:1000]
                theirs.write(np.full(1000, value, "uint8"), region=np.s_[:1000])
    return set(found.tolist())


@pytest.mark.parametrize("in_place", [False, True], ids=["by-copy", "in-place"])
@pytest.mark.parametrize("invited", [True, False], ids=["invited", "uninvited"])
@pytest.mark.parametrize("guests", ORDERS, ids="-".join)
def test_guests_see_each_other_in_every_order(gl, queue, forgetting, guests, invited, in_place):
    if in_place:
        # This is how other drivers share a buffer. No shader touches this one.
        forgetting(faults.ZINK_LOSES_BUFFER)
    with crossbuf.buffer(1000, "uint8", home="opengl", guests=guests if invited else ()) as buffer:
        witness = gl.buffer(reserve=1000)
        for value, guest in enumerate(guests * 2):
            assert visit(buffer, guest, value + 1) == {value}
            gl.copy_buffer(witness, gl.external_buffer(buffer.native.id, 1000))
            assert set(witness.read()) == set(buffer.read().tolist()) == {value + 1}
        if "opencl" in guests:
            assert buffer.route(queue).name == "registered"
