"""What a connected wgpu device adds to the conformance suite. `test_lane.py` runs these with `lane.py`."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import wgpu

import crossbuf
from crossbuf._apis.wgpu import connected
from tests.conformance.checks import any_route, same, takes_turns
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case, over

from .lane import GUESTS, ON_SWIFTSHADER
from .party import COPIES, lasting_device, new_device

KINDS = ("buffer", "image", "own-buffer", "own-image")
# SwiftShader's devices and lavapipe's share with the CPU and PoCL by mapping alone.
ROUTES = {"cpu": "mapped", "opencl": "mapped"}


@pytest.fixture
def device():
    return lasting_device()


def stored(texture):
    """The texture's bytes, by wgpu's own calls."""
    texel = {"r8unorm": 1, "rg8uint": 2, "rgba16float": 8}.get(texture.format, 4)
    rows = {"bytes_per_row": texel * texture.width}
    return bytes(texture._device.queue.read_texture({"texture": texture}, rows, texture.size))


@pytest.mark.parametrize("invited", [True, False])
@over(Case("wgpu", guest, kind) for guest in GUESTS for kind in KINDS)
def test_a_new_buffer_is_shared_and_the_rest_costs_one_copy(stage, case, invited):
    scene = stage.scene(case, invited=invited)
    route = scene.route()
    assert (route.name, route.copies) == (ROUTES.get(case.guest, "external"), case.kind != "buffer"), route
    assert isinstance(scene.resource.native, wgpu.GPUTexture if "image" in case.kind else wgpu.GPUBuffer)


@over(Case(home, "wgpu", "image") for home in ("opengl", "vulkan") if home in GUESTS)
def test_as_a_guest_it_gets_a_texture_of_its_own_by_one_copy(scene):
    route = scene.route()
    assert (route.name, route.copies) == ("external", 1) and "only textures that it made" in route.detail
    with scene.access() as native:
        assert isinstance(native, wgpu.GPUTexture)


if ON_SWIFTSHADER:

    @over(Case("wgpu", "vulkan", kind) for kind in KINDS)
    def test_real_semaphores_take_the_place_of_host_waits(scene, vulkan_standin):
        assert not scene.route().blocks
        takes_turns(scene)
        reads = []
        vulkan_standin.reset_counts()
        for seed in range(50):
            scene.fill_at_home(pattern(2 * seed))
            with scene.access() as lent:
                reads.append(scene.guest.start_reading(lent))
                scene.guest.fill(lent, pattern(2 * seed + 1))
            reads.append(scene.home.start_reading(scene.resource.native))
        assert vulkan_standin.calls()["vkWaitForFences"] == 0
        for seed, read in enumerate(reads):
            same(read(), pattern(seed))


def test_the_validation_layer_is_listening_to_wgpu(device, vulkan_standin):
    context = crossbuf.device(device)._context
    context.vk.DestroyFence(context.device, 0xBAD, 0)
    assert any("VkFence" in message for message in vulkan_standin.validation_messages())


def test_wgpu_does_not_zero_what_a_guest_wrote_before_its_first_use(device):
    with crossbuf.buffer(SHAPE, "uint8", home=device) as buffer:
        with buffer.access("cpu") as array:
            array[...] = pattern(1)
        assert bytes(device.queue.read_buffer(buffer.native)) == pattern(1).tobytes()


def test_wgpu_can_still_clear_a_lent_buffer(device):
    with crossbuf.buffer(SHAPE, "uint8", home=device) as buffer:
        buffer.write(pattern(1))
        encoder = device.create_command_encoder()
        encoder.clear_buffer(buffer.native, 4)
        device.queue.submit([encoder.finish()])
        assert buffer.read().tobytes() == pattern(1).tobytes()[:4].ljust(buffer.nbytes, b"\0")


@pytest.mark.parametrize("size", [0, 1, 6])
def test_a_lent_buffer_is_whole_words(device, size):
    with crossbuf.buffer(size, "uint8", home=device) as buffer:
        buffer.write(np.full(size, 7, np.uint8))
        assert bytes(device.queue.read_buffer(buffer.native)) == (b"\7" * size).ljust(
            8 if size > 4 else 4, b"\0"
        )


def test_a_lent_buffer_outlives_its_resource_and_is_shared_again_without_a_copy(device, vulkan_standin):
    def live_after_a_submission():
        gc.collect()
        device.queue.submit([])
        device._poll_wait()
        return vulkan_standin.live()["buffer"]

    before = live_after_a_submission()
    with crossbuf.buffer(SHAPE, "uint8", home=device) as buffer:
        buffer.write(pattern(1))
        native = buffer.native
    assert bytes(device.queue.read_buffer(native)) == pattern(1).tobytes()
    for seed, guest in enumerate(("cpu", "vulkan"), 2):
        with crossbuf.share(native, shape=SHAPE, guests=[guest], require="zero-copy") as again:
            again.write(pattern(seed))
        assert bytes(device.queue.read_buffer(native)) == pattern(seed).tobytes()
    assert live_after_a_submission() == before + 1
    del native, buffer, again
    assert live_after_a_submission() == before


def test_a_lent_buffer_that_wgpu_destroys_is_still_the_resources(device):
    with crossbuf.buffer(SHAPE, "uint8", home=device) as buffer:
        native = buffer.native
        device._poll_wait()
        native.destroy()
        buffer.write(pattern(1))
        same(buffer.read(), pattern(1))
    with pytest.raises(crossbuf.StateError, match="destroyed"):
        crossbuf.share(native)


@pytest.mark.parametrize("kind", ["own-buffer", "own-image"])
def test_a_destroyed_object_is_an_error_and_no_crash(stage, kind):
    scene = stage.scene(Case("wgpu", "cpu", kind))
    scene.resource.native.destroy()
    with pytest.raises(crossbuf.DriverError, match="has been destroyed"), scene.access():
        pass
    with pytest.raises(crossbuf.DriverError, match="has been destroyed"):
        scene.resource.read()


@pytest.mark.parametrize("format", ["rgba8unorm", "bgra8unorm"])
def test_so_is_reading_a_part_of_one(device, format):
    with crossbuf.share(device.create_texture(size=(7, 5, 2), format=format, usage=COPIES)) as shared:
        shared.native.destroy()
        with pytest.raises(crossbuf.DriverError, match="has been destroyed"):
            shared.read(region=np.s_[1:, 2:])
        shared.native._release()
        with pytest.raises(crossbuf.DriverError, match="has released"):
            shared.read()


def test_reading_a_part_allocates_nothing_for_the_whole(stage):
    scene = stage.scene(Case("wgpu", "cpu", "own-image"), invited=False)
    scene.fill_at_home(pattern(1))
    same(scene.resource.read(region=np.s_[2:3, 4:6]), pattern(1)[2:3, 4:6])
    assert not any(crossbuf.stats().values())


@pytest.mark.parametrize("home", ["cpu", "vulkan", "exported"])
def test_a_blocks_buffer_can_be_submitted_after_its_resource_is_gone(device, home):
    made = {"home": device, "exportable": True} if home == "exported" else {"home": home, "guests": [device]}
    target, encoder = device.create_buffer(size=4, usage=COPIES), device.create_command_encoder()
    with crossbuf.buffer(4, "uint8", **made) as buffer:
        if home == "exported":
            buffer.export().close()
        buffer.write(np.uint8([1, 2, 3, 4]))
        with buffer.access(device, "read") as native:
            encoder.copy_buffer_to_buffer(native, 0, target, 0, 4)
    device.queue.submit([encoder.finish()])
    assert list(device.queue.read_buffer(target)) == [1, 2, 3, 4]


def test_as_a_guest_it_leaves_the_bytes_after_a_buffer_alone(device):
    other = new_device()
    with crossbuf.buffer(8, "uint8", home=device) as whole:
        whole.write(np.full(8, 7, np.uint8))
        with crossbuf.share(whole.native, shape=6) as start, start.access(other) as native:
            other.queue.write_buffer(native, 0, bytes(8))
        assert whole.read().tolist() == [0] * 6 + [7] * 2


def test_a_shader_sees_a_lent_buffers_own_length(device):
    code = """@group(0) @binding(0) var<storage, read_write> words: array<u32>;
        @compute @workgroup_size(1) fn main() { words[0] = arrayLength(&words); }"""
    module = device.create_shader_module(code=code)
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
    with crossbuf.buffer(5, "uint32", home=device) as buffer:
        entries = [{"binding": 0, "resource": {"buffer": buffer.native}}]
        encoder = device.create_command_encoder()
        work = encoder.begin_compute_pass()
        work.set_pipeline(pipeline)
        work.set_bind_group(
            0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
        )
        work.dispatch_workgroups(1)
        work.end()
        device.queue.submit([encoder.finish()])
        assert buffer.read()[0] == 5


@any_route
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("home", [name for name in GUESTS if name in ("opengl", "vulkan")])
def test_three_channels_are_copied_to_and_from_another_api(stage, device, home, dtype):
    (party,), shape = stage.parties(home), (2, 5, 3)
    with (
        crossbuf.image(shape, dtype, home=device) as ours,
        crossbuf.image(shape, dtype, home=party.spec) as theirs,
    ):
        for seed, (source, target) in enumerate([(ours, theirs), (theirs, ours)]):
            source.write(pattern(seed, shape).astype(dtype))
            target.write(source)
            same(target.read(), pattern(seed, shape).astype(dtype))


def test_a_mapped_buffer_is_an_error_and_no_crash(device):
    native = device.create_buffer(size=4, usage=COPIES, mapped_at_creation=True)
    native.write_mapped(b"abcd")
    with crossbuf.share(native) as shared:
        with pytest.raises(crossbuf.DriverError, match="is mapped"):
            shared.read()
        native.unmap()
        assert shared.read().tobytes() == b"abcd"


@pytest.mark.parametrize("guest", ["cpu", "vulkan"])
@pytest.mark.parametrize(
    ("format", "size", "dimension", "shape", "dtype"),
    [
        ("r8unorm", (7, 5, 1), "2d", (5, 7), "uint8"),
        ("rg8uint", (7, 1, 1), "1d", (1, 7, 2), "uint8"),
        ("rgba16float", (7, 5, 3), "3d", (3, 5, 7, 4), "float16"),
        ("rgba8unorm-srgb", (7, 5, 3), "2d", (3, 5, 7, 4), "uint8"),
        ("bgra8unorm", (7, 5, 1), "2d", (5, 7, 4), "uint8"),
        ("bgra8unorm-srgb", (7, 5, 2), "3d", (2, 5, 7, 4), "uint8"),
    ],
)
def test_textures_are_copied_on_the_device(device, guest, format, size, dimension, shape, dtype):
    texture = device.create_texture(size=size, dimension=dimension, format=format, usage=COPIES)
    values, part = pattern(1, shape).astype(dtype), np.s_[:1, 2:4]
    with (
        crossbuf.share(texture, require="on-device") as shared,
        crossbuf.image(shape, dtype, home=guest) as other,
    ):
        other.write(values)
        shared.write(other)
        assert stored(texture) == (values[..., [2, 1, 0, 3]] if "bgra" in format else values).tobytes()
        values[part] = 9
        shared.write(values[part], region=part)
        shared.read(other)
        same(other.read(), values)
        same(shared.read(region=np.s_[-1:, 1:]), values[-1:, 1:])


def test_a_bgra_array_texture_is_staged(device):
    texture = device.create_texture(size=(7, 5, 2), format="bgra8unorm", usage=COPIES)
    with crossbuf.share(texture) as shared:
        shared.write(pattern(1, shared.shape))
        same(shared.read(), pattern(1, shared.shape))
        assert "2D or 3D BGRA" in shared.route("cpu").rejected["mapped"]


def test_depth_is_read(device):
    texture = device.create_texture(size=(7, 5, 1), format="depth32float", usage="COPY_SRC|RENDER_ATTACHMENT")
    encoder = device.create_command_encoder()
    cleared = {"depth_clear_value": 0.25, "depth_load_op": "clear", "depth_store_op": "store"}
    attachment = {"view": texture.create_view(), **cleared}
    encoder.begin_render_pass(color_attachments=[], depth_stencil_attachment=attachment).end()
    device.queue.submit([encoder.finish()])
    with crossbuf.share(texture, require="on-device") as shared, shared.access("opencl", "read") as array:
        assert (array.get() == 0.25).all()


@pytest.mark.parametrize("kind", ["own-buffer", "own-image"])
def test_a_first_write_to_a_part_leaves_the_rest_zero(stage, kind):
    (party,) = stage.parties("wgpu")
    for _ in range(8):
        # Memory that wgpu has not zeroed yet then holds something else.
        party.download(party.new(pattern(1), party.adoptable(kind)), SHAPE)
    native, (guest,) = party.adoptable(kind), stage.parties("opencl")
    expected = np.zeros(SHAPE, np.uint8)
    shape, part = (SHAPE, np.s_[1:3, 2:5]) if kind == "own-image" else (-1, np.s_[5:14])
    expected.reshape(shape)[part] = 7
    with crossbuf.share(native, shape=shape) as shared:
        shared.write(guest.new(expected.reshape(shape)[part].copy()), region=part)
    same(party.read(native), expected)


def test_a_buffer_that_cannot_be_read_is_still_written_on_the_device(device):
    native = device.create_buffer(size=4, usage="COPY_DST|MAP_READ")
    with crossbuf.share(native, require="on-device") as shared:
        with shared.access("opencl", "overwrite") as array:
            array.set(np.frombuffer(b"abcd", np.uint8))
        with pytest.raises(crossbuf.Unsupported, match="COPY_SRC"), shared.access("opencl"):
            pass
    native.map_sync("READ")
    assert bytes(native.read_mapped()) == b"abcd"


def test_a_buffer_is_exported_and_imported(device):
    with (
        crossbuf.buffer(SHAPE, "uint8", home=device, exportable=True) as buffer,
        buffer.export() as handle,
        crossbuf.from_handle(handle, home=new_device(), require="zero-copy") as imported,
    ):
        with buffer.access(device) as native:
            device.queue.write_buffer(native, 0, pattern(1))
        with imported.access(imported.home) as native:
            assert bytes(imported.home.native.read_buffer(native)) == pattern(1).tobytes()


def test_an_image_is_imported_by_a_copy_and_is_not_exported(device):
    with (
        crossbuf.image(SHAPE, "uint8", home="vulkan", exportable=True) as image,
        image.export() as handle,
        crossbuf.from_handle(handle, home=device, require="on-device") as imported,
    ):
        image.write(pattern(1))
        with imported.access(device) as native:
            assert stored(native) == pattern(1).tobytes()
    with pytest.raises(crossbuf.Unsupported, match="neither exports nor imports a texture"):
        crossbuf.image(SHAPE, "uint8", home=device, exportable=True)


@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_a_feed_from_wgpu_to_wgpu(device, kind, request):
    name = f"{request.node.name} {threading.get_native_id()}"
    with (
        crossbuf.publish(name, SHAPE, "uint8", home=device, kind=kind) as publisher,
        crossbuf.subscribe(name, home=device) as subscriber,
    ):
        for seed in range(6):
            publisher.write(pattern(seed))
            with subscriber.next(timeout=30) as frame:
                same(frame.read(), pattern(seed))
        assert subscriber.route.on_device


def test_threads_share_the_queue_with_wgpu_and_drop_what_others_made(device):
    dropped = []

    def use_wgpu(_):
        native = device.create_buffer(size=pattern(0).nbytes, usage=COPIES)
        for seed in range(150):
            device.queue.write_buffer(native, 0, pattern(seed))
            assert bytes(device.queue.read_buffer(native)) == pattern(seed).tobytes()
            dropped.clear()
            gc.collect(0)

    def use_crossbuf(kind):
        for seed in range(150):
            resource = getattr(crossbuf, kind)(SHAPE, "uint8", home=device)
            with resource.access("cpu") as array:
                array[...] = pattern(seed)
            dropped.append((resource, resource.native))
            same(resource.read(), pattern(seed))

    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.map(use_wgpu, range(2)), pool.map(use_crossbuf, ("buffer", "image"))]
        assert [list(job) for job in jobs] == [[None, None]] * 2
    dropped.clear()


def test_a_device_goes_once_nothing_of_crossbufs_is_on_it(vulkan_standin):
    def live_devices():
        for _ in range(2):
            gc.collect()
            crossbuf.stats()
        gc.collect()
        return vulkan_standin.live()["device"]

    before = live_devices()
    cycle = [new_device()]
    cycle += [
        cycle,
        crossbuf.image(SHAPE, "uint8", home=cycle[0]),
        crossbuf.buffer(4, "uint8", home=cycle[0]),
    ]
    cycle[2].read()
    with cycle[3].access("cpu") as array:
        array[...] = 5
    del cycle
    assert live_devices() == before + 1 and array.tolist() == [5] * 4
    del array
    assert live_devices() == before and not connected._in_use


def test_a_destroyed_device_is_an_error_and_no_crash():
    device = new_device()
    with (
        crossbuf.buffer(4, "uint8", home=device) as buffer,
        crossbuf.image(SHAPE, "uint8", home=device) as image,
    ):
        device.queue.write_buffer(buffer.native, 0, b"abcd")
        device.destroy()
        with pytest.raises(crossbuf.DriverError, match="was destroyed"):
            image.read()
        buffer.write(np.uint8([1, 2, 3, 4]))
        assert buffer.read().tolist() == [1, 2, 3, 4]
