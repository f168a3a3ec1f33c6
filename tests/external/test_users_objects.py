"""The user's own device, buffers and images."""

import threading

import numpy as np
import pytest

import crossbuf
from tests.conformance.checks import any_route, live_objects, same
from tests.foreign.user_vulkan import COLOR_ATTACHMENT, GENERAL, MEMORY_FD, MEMORY_HOST, TRANSFER_SRC
from tests.support.party import SHAPE, pattern
from tests.support.vulkan import as_native, device_of

from .helpers import EXTENT, NBYTES, ROOMY, as_array, imported_by, trade

EXPORTABLE = {"kind": "opaque-fd"}


def _shared(stage, user, made, guest, **changes):
    (party,) = stage.parties(guest)
    shape = None if made.extent else SHAPE
    resource = crossbuf.share(as_native(user[0], made, **changes), shape=shape, guests=[party.spec])
    return stage.cleanup.enter_context(resource), party


@pytest.mark.parametrize("guest", ["opengl", "vulkan", "cuda", "opencl-external"])
@pytest.mark.parametrize(
    "memory", [{}, EXPORTABLE, EXPORTABLE | {"dedicated": True}, EXPORTABLE | {"offset": 4096}], ids=str
)
def test_a_buffer_is_imported_if_it_can_be_and_else_copied_once(stage, user, guest, memory):
    made = user[1].buffer(ROOMY, **memory)
    resource, party = _shared(stage, user, made, guest)
    trade(made, resource, party)
    route = resource.route(party.spec)
    refuses_offset = "offset" in memory and guest in ("opengl", "opencl-external")
    assert (route.name, route.copies) == ("external", not memory or refuses_offset)
    assert ("offset" in route.detail) == refuses_offset and "guests=" not in route.detail


@pytest.mark.parametrize("guest", ["cpu", "opengl", "vulkan", "cuda"])
@pytest.mark.parametrize(
    ("layout", "more"),
    [
        (GENERAL, EXPORTABLE),
        (COLOR_ATTACHMENT, EXPORTABLE | {"dedicated": True}),
        (TRANSFER_SRC, {}),
        (GENERAL, EXPORTABLE | {"offset": 4096}),
        (GENERAL, EXPORTABLE | {"tiling": "linear"}),
        (GENERAL, EXPORTABLE | {"format": "srgba8"}),
    ],
    ids=str,
)
def test_an_image_is_left_in_its_layout(stage, user, guest, layout, more):
    made = user[1].image(EXTENT, layout=layout, **more)
    resource, party = _shared(stage, user, made, guest)
    assert resource.shape == SHAPE and resource.native.layout == layout
    trade(made, resource, party)


@pytest.mark.parametrize("guest", ["cpu", "opengl", "vulkan", "cuda"])
def test_a_bgra_image_is_rgba_to_its_guests(stage, user, guest):
    made = user[1].image(EXTENT, "bgra8", **EXPORTABLE)
    resource, party = _shared(stage, user, made, guest)
    swap = [2, 1, 0, 3]
    made.fill(pattern(1).tobytes())
    with resource.access(party.spec) as native:
        same(party.read(native), pattern(1)[..., swap])
        party.fill(native, pattern(2))
    resource.write(pattern(3)[1:3, 2:5], region=np.s_[1:3, 2:5])
    expected = pattern(2)
    expected[1:3, 2:5] = pattern(3)[1:3, 2:5]
    same(as_array(made.read()), expected[..., swap])


@pytest.mark.parametrize("guest", ["cpu", "opengl", "vulkan", "cuda"])
def test_depth_is_read_as_float32(stage, user, guest):
    made = user[1].image(EXTENT, "d32f", usage=0x23)
    depths = np.linspace(0, 1, NBYTES // 4, dtype=np.float32).reshape(SHAPE[:2])
    made.fill(depths.tobytes())
    resource, party = _shared(stage, user, made, guest)
    same(resource.read(), depths)
    with resource.access(party.spec, "read") as native:
        if guest in ("cuda", "vulkan"):
            assert party.read(native).tobytes() == depths.tobytes()
    with pytest.raises(crossbuf.Unsupported, match="depth"):
        resource.write(depths)


@pytest.mark.parametrize(
    ("format", "extent", "shape", "dtype"),
    [
        ("r8", (3, 2), (2, 3), "uint8"),
        ("rg8", (3, 2), (2, 3, 2), "uint8"),
        ("rgba16f", (333, 2), (2, 333, 4), "float16"),
        ("r32ui", (3, 4, 5), (5, 4, 3, 1), "uint32"),
    ],
)
def test_an_images_format_gives_its_shape_and_dtype(user, format, extent, shape, dtype):
    made = user[1].image(extent, format)
    values = np.arange(np.prod(shape)).astype(dtype).reshape(shape)
    with crossbuf.share(as_native(user[0], made)) as resource:
        assert (resource.shape, resource.dtype) == (shape, dtype)
        resource.write(values)
        assert made.read() == values.tobytes()


@pytest.mark.parametrize("kind", ["buffer", "image"])
def test_an_exportable_object_is_exported(stage, user, peer, kind):
    made = getattr(user[1], kind)(ROOMY if kind == "buffer" else EXTENT, dedicated=True, **EXPORTABLE)
    resource, party = _shared(stage, user, made, "opengl")
    with resource.export() as handle:
        theirs = imported_by(peer, handle)
    trade(theirs, resource, party)


def test_usage_without_transfers_is_not_copied(user):
    device, application = user
    with crossbuf.share(as_native(device, application.buffer(4, usage=0x21))) as source:
        source.read()
        with pytest.raises(crossbuf.Unsupported, match="TRANSFER_DST"):
            source.write(b"ping")
    with (
        crossbuf.share(as_native(device, application.buffer(4, usage=0x20))) as neither,
        pytest.raises(crossbuf.Unsupported, match="TRANSFER_SRC"),
    ):
        neither.read()


@any_route
@pytest.mark.parametrize("guest", ["opengl", "cuda"])
def test_a_device_without_the_extensions_says_which(stage, guest):
    home, party = stage.parties("vulkan-bare", guest)
    with crossbuf.buffer(SHAPE, "uint8", home=home.spec, guests=[party.spec]) as resource:
        route = resource.route(party.spec)
    assert route.name != "external" and MEMORY_FD in route.rejected["external"]
    assert MEMORY_FD in crossbuf.VulkanDevice.EXTENSIONS
    with pytest.raises(crossbuf.Unsupported, match=MEMORY_FD):
        crossbuf.buffer(4, "uint8", home=home.spec, exportable=True)


@pytest.mark.parametrize("ending", ["resources", "dropped", "device"])
def test_nothing_is_left_on_a_users_device(stage, vulkan_standin, new_application, ending):
    guests = [party.spec for party in stage.parties("cpu", "cuda")]
    application = new_application(MEMORY_FD, MEMORY_HOST)
    device, adopted = device_of(application), application.image(EXTENT, "bgra8")
    before, ours_before = vulkan_standin.live(), live_objects()
    resources = [
        crossbuf.buffer(SHAPE, "uint8", home=device, guests=guests),
        crossbuf.image(SHAPE, "uint8", home=device, guests=guests),
        crossbuf.share(as_native(device, adopted)),
        crossbuf.buffer(SHAPE, "uint8", home="cpu", guests=[device]),
    ]
    for guest in (*guests[:1], device):
        with crossbuf.access(resources, guest):
            pass
    resources[1].write(pattern(1))
    assert vulkan_standin.live() != before
    if ending == "device":
        device.close()
        assert vulkan_standin.live() == before
        with pytest.raises(crossbuf.StateError, match="closed"):
            resources[0].read()
    while resources:
        resources.pop() if ending == "dropped" else resources.pop().close()
    if ending == "dropped":
        assert live_objects() == ours_before
    assert vulkan_standin.live() == before


def test_submissions_hold_the_users_lock(user, vulkan_standin):
    class Lock:
        submitted = 0

        def __enter__(self):
            self.submitted -= vulkan_standin.calls()["vkQueueSubmit"]

        def __exit__(self, *_):
            self.submitted += vulkan_standin.calls()["vkQueueSubmit"]

    vulkan_standin.reset_counts()
    with crossbuf.VulkanDevice(*user[1].handles, lock=(lock := Lock())) as device:
        image = crossbuf.image(SHAPE, "uint8", home=device)
        image.write(pattern(1))
        image.close()
    assert lock.submitted == vulkan_standin.calls()["vkQueueSubmit"] > 0


def test_threads_share_a_device():
    def work(seed):
        with crossbuf.image(SHAPE, "uint8", home="vulkan") as image:
            for turn in range(10):
                image.write(pattern(seed + turn))
                results.append(np.array_equal(image.read(), pattern(seed + turn)))

    results = []
    threads = [threading.Thread(target=work, args=(seed,)) for seed in (0, 100, 200)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [True] * 30


def test_wrong_descriptions_are_refused(user):
    device, application = user
    buffer, image = application.buffer(64, **EXPORTABLE), application.image(EXTENT)
    for made, changes, words in [
        (buffer, {"size": 1 << 20}, "takes only"),
        (buffer, {"offset": 4096}, "past allocation_size"),
        (buffer, {"memory": 0}, "needs its memory"),
        (buffer, {"exportable": "fd"}, "kind of memory handle"),
        (image, {"extent": (4000, 4000)}, "takes only"),
        (image, {"layout": 0}, "UNDEFINED"),
    ]:
        with pytest.raises(ValueError, match=words):
            crossbuf.share(as_native(device, made, **changes))
    with pytest.raises(crossbuf.Unsupported, match="VkFormat 131"):
        crossbuf.share(as_native(device, image, format=131))

    instance, physical, *rest = application.handles
    for arguments, more, words in [
        ((0, physical, *rest), {}, "instance is null"),
        ((instance, physical + 8, *rest), {}, "not one of"),
        ((instance, physical, *rest[:2], 9), {}, "no queue family 9"),
        (application.handles, {"extensions": ["VK_EXT_queue_family_foreign"], "api_version": (1, 0)}, "1.1"),
    ]:
        with pytest.raises((ValueError, crossbuf.Unsupported), match=words):
            crossbuf.VulkanDevice(*arguments, **more)
