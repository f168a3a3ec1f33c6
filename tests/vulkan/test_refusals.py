"""What a Vulkan driver cannot do, or only claims to have done, is refused with the true cause."""

import pytest

import crossbuf
from crossbuf._apis.vulkan import discovery
from crossbuf._core.ffi import ffi
from crossbuf._core.hostmem import address_of, zeroed_pages
from tests.conformance.checks import any_route, takes_turns
from tests.support.interception import intercepted
from tests.support.party import SHAPE
from tests.support.stage import Case

pytestmark = any_route


def after(name, change):
    """Lets `change` alter the arguments of each such call, once the driver has filled them in."""

    def handler(call, signature, function, arguments):
        result = function(*arguments)
        if call == name:
            change(*arguments)
        return result

    return intercepted(handler)


@pytest.fixture
def new_devices(monkeypatch):
    """Devices that nothing has been asked of yet."""
    monkeypatch.setattr(discovery, "_found", [])


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ((16384, 16384, 4), r"image takes 4,294,967,296 bytes.* at a time\. Split it"),
        ((2, 1 << 20, 4), r"16384 texels a side\. Split it"),
        ((1 << 13, 2, 2, 4), r"\b(2048|4096) texels a side\. Split it"),
    ],
)
def test_an_image_past_a_limit_is_told_which(shape, cause):
    with pytest.raises(crossbuf.Unsupported, match=cause):
        crossbuf.image(shape, "float32", home="vulkan")


def test_an_image_that_only_its_padding_takes_past_the_limit(monkeypatch):
    monkeypatch.setattr(crossbuf.device("vulkan")._context.physical, "max_allocation", 240)
    with pytest.raises(crossbuf.Unsupported, match=r"image takes [\d,]+ bytes.* 240 at a time"):
        crossbuf.image(SHAPE, "u1", home="vulkan")


@pytest.mark.parametrize(("features", "reason"), [(0, "cannot import host memory"), (5, "only dedicated")])
def test_host_memory_is_not_imported_without_the_drivers_leave(stage, features, reason):
    def answer(physical, asked, found):
        found.externalMemoryProperties.externalMemoryFeatures = features

    stage.parties("cpu", "vulkan")
    with after("vkGetPhysicalDeviceExternalBufferProperties", answer):
        scene = stage.scene(Case("cpu", "vulkan"))
    assert scene.route().copies == 1 and reason in str(scene.route())
    takes_turns(scene)


def test_an_import_that_copies_host_memory_is_found_out(new_devices, stage):
    elsewhere = zeroed_pages(1)

    def import_elsewhere(call, signature, function, arguments):
        if call == "vkAllocateMemory" and arguments[1].pNext:
            ffi.cast("VkImportMemoryHostPointerInfoEXT *", arguments[1].pNext).pHostPointer = address_of(
                elsewhere
            )
        return function(*arguments)

    stage.parties("cpu", "vulkan")
    with intercepted(import_elsewhere):
        scene = stage.scene(Case("cpu", "vulkan"))
    assert scene.route().copies == 1 and "keeps a copy of host memory" in str(scene.route())
    takes_turns(scene)


@pytest.mark.parametrize("member", ["offset", "rowPitch"])
def test_a_dma_buf_image_that_was_laid_out_otherwise_is_refused(stage, member):
    def shift(device, image, plane, layout):
        setattr(layout, member, getattr(layout, member) + 64)

    (party,) = stage.parties("vulkan-semaphores")
    with (
        crossbuf.image(SHAPE, "u1", home=party.spec, exportable="dma-buf") as image,
        image.export() as handle,
    ):
        crossbuf.from_handle(handle, home=party.spec).close()
        with (
            after("vkGetImageSubresourceLayout", shift),
            pytest.raises(crossbuf.Unsupported, match="row pitch"),
        ):
            crossbuf.from_handle(handle, home=party.spec)


def test_success_without_a_descriptor_is_an_error():
    def do_nothing(call, signature, function, arguments):
        return 0 if call == "vkGetMemoryFdKHR" else function(*arguments)

    with (
        crossbuf.buffer(4, "u1", home="vulkan", exportable="opaque-fd") as buffer,
        intercepted(do_nothing),
        pytest.raises(crossbuf.DriverError, match="null handle"),
    ):
        buffer.export()
