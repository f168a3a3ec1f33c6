"""Exported memory: what the layer enforces and adds, and external.h's view of it."""

import contextlib
import ctypes
import mmap
import os
import struct

import pytest

from tests.foreign.binding import VulkanError
from tests.foreign.user_vulkan import MEMORY_HOST, STANDIN_EXTENSIONS, Application
from tests.standins import vulkan
from tests.standins.building import STANDINS, build_library

LAYER = vulkan.load()
INVALID_EXTERNAL_HANDLE, INVALID_PLANE_LAYOUT = -1000072003, -1000158000
DEDICATED_ONLY, EXPORTABLE, IMPORTABLE = 1, 2, 4

WRAPPER = """
#include "external.h"
int create(uint32_t kind, uint64_t size) { return external_memory_create(kind, size, &(external_memory){0}); }
const char *inspect(int fd, uint64_t *out) {
    external_memory memory;
    const char *problem = external_memory_inspect(fd, &memory);
    external_record *r = &memory.record;
    memcpy(out, (uint64_t[]){r->kind, r->size, r->dedicated, r->image.row_pitch, memory.data_offset}, 40);
    return problem;
}
"""


@pytest.fixture(scope="module")
def header(tmp_path_factory):
    source = tmp_path_factory.mktemp("external") / "memory.c"
    source.write_text(WRAPPER)
    library = ctypes.CDLL(str(build_library("libexternal_memory.so", [source], [f"-I{STANDINS}"])))
    library.inspect.restype = ctypes.c_char_p
    return library


@pytest.fixture
def device():
    """Open devices with given options, and check at the end that no descriptor leaked."""
    Application().close()
    descriptors = len(os.listdir("/proc/self/fd"))
    with LAYER.strict(), contextlib.ExitStack() as stack:

        def open_device(*extensions, **options):
            for option in vulkan.OPTIONS:
                LAYER.set(option, ({"additions": True} | options).get(option, 0))
            return stack.enter_context(Application(extensions or STANDIN_EXTENSIONS))

        yield open_device
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def inspect(header, fd):
    values = (ctypes.c_uint64 * 5)()
    assert header.inspect(fd, values) is None
    return dict(zip(["kind", "size", "dedicated", "row_pitch", "data_offset"], values, strict=True))


def buffer_features(application, handle_type):
    info = ctypes.create_string_buffer(struct.pack("IPIII", 1000071002, 0, 0, 1, handle_type), 32)
    answer = ctypes.create_string_buffer(struct.pack("IP", 1000071003, 0), 32)
    query = ctypes.CDLL("libvulkan.so.1").vkGetPhysicalDeviceExternalBufferProperties
    query(ctypes.c_void_p(application.handles[1]), info, answer)
    return struct.unpack_from("I", answer, 16)[0]


@pytest.mark.parametrize("kind", ["opaque-fd", "dma-buf"])
@pytest.mark.parametrize("options", [{}, {"discrete": True}, {"dedicated_only": True}], ids=str)
@pytest.mark.parametrize("image", [False, True])
def test_later_writes_arrive(device, kind, options, image):
    def make(application, **memory):
        if not image:
            return application.buffer(5 * 3 * 4, **memory)
        return application.image((5, 3), tiling="drm" if kind == "dma-buf" else "optimal", **memory)

    source = make(device(**options), kind=kind, dedicated="dedicated_only" in options)
    target = make(device(**options), fd=source.export(), **source.description)
    for writer, reader in [(source, target), (target, source)]:
        writer.fill(data := os.urandom(source.nbytes)).wait()
        assert reader.read() == data


@pytest.mark.parametrize(
    ("exported", "imported", "complaint"),
    [
        ({"dedicated": True}, {"dedicated": False}, "export is dedicated"),
        ({}, {"dedicated": True}, "import is dedicated"),
        ({"allocation_size": 8192}, {"allocation_size": 4096}, "allocationSize is 4096"),
        ({"kind": "dma-buf"}, {"kind": "opaque-fd"}, "a dma-buf is imported as an opaque fd"),
        ({}, {"kind": "dma-buf"}, "an opaque fd is imported as a dma-buf"),
        ({}, {"memory_type": 1}, "memoryTypeIndex is 1"),
    ],
)
def test_a_mismatched_import_fails_and_leaves_the_descriptor(device, exported, imported, complaint):
    source = device(discrete=True).buffer(4096, **{"kind": "opaque-fd"} | exported)
    fd = source.export()
    identity = os.fstat(fd).st_ino
    with pytest.raises(VulkanError) as raised:
        device(discrete=True).buffer(4096, fd=fd, **source.description | imported)
    assert raised.value.code == INVALID_EXTERNAL_HANDLE
    assert complaint in LAYER.violations()[0]
    assert os.fstat(fd).st_ino == identity
    os.close(fd)


def test_a_plain_device_records_a_mismatch_and_carries_on(device):
    plain = device("VK_KHR_external_memory_fd", additions=False)
    source = plain.buffer(4096, kind="opaque-fd", dedicated=True)
    other = device("VK_KHR_external_memory_fd", additions=False)
    target = other.buffer(4096, fd=source.export())
    assert "export is dedicated" in LAYER.violations()[0]
    source.fill(b"ping").wait()
    assert target.read()[:4] == b"ping"


def test_only_dma_bufs_cross_to_another_gpu(device):
    first, second = device(), device(other_gpu=True)
    source = first.buffer(4, kind="dma-buf")
    target = second.buffer(4, fd=source.export(), kind="dma-buf")
    source.fill(b"ping").wait()
    assert target.read() == b"ping"
    with pytest.raises(VulkanError):
        second.buffer(4, fd=(fd := first.buffer(4, kind="opaque-fd").export()))
    assert "another UUID" in LAYER.violations()[0]
    os.close(fd)


def test_an_ordinary_file_is_refused_untouched(device, tmp_path):
    with open(tmp_path / "file", "w+b", buffering=0) as file:
        file.write(bytes(10000))
        with pytest.raises(VulkanError) as raised:
            device().buffer(16, fd=file.fileno())
        assert (raised.value.code, file.tell()) == (INVALID_EXTERNAL_HANDLE, 10000)


def test_an_imported_descriptor_is_the_drivers(device):
    source, importer = device().buffer(16, kind="opaque-fd"), device()
    target = importer.buffer(16, fd=(fd := source.export()))
    with pytest.raises(VulkanError):
        importer.buffer(16, fd=fd)
    assert "already belongs to the driver" in LAYER.violations()[0]
    os.close(fd)
    target.close()
    assert "closed by the caller" in LAYER.violations()[0]


def test_a_wrong_tiling_is_reported(device):
    source = device().image((64, 64), kind="opaque-fd", tiling="linear")
    device().image((64, 64), fd=source.export(), **source.description)
    assert "tiling 0" in LAYER.violations()[0]


def test_dedicated_only_is_reported_and_enforced(device):
    assert buffer_features(device(), 0x1) == buffer_features(device(), 0x200) == EXPORTABLE | IMPORTABLE
    application = device(dedicated_only=True)
    assert buffer_features(application, 0x1) == DEDICATED_ONLY | EXPORTABLE | IMPORTABLE
    application.buffer(16, kind="opaque-fd")
    assert "not dedicated" in LAYER.violations()[0]
    LAYER.validation_messages()


def test_a_discrete_device_shares_only_memory_that_the_host_cannot_see(device):
    application = device(discrete=True)
    assert application.buffer(16).memory_type == 0
    assert application.buffer(16, host_visible=True).memory_type == 1
    assert buffer_features(application, 0x80) == 0
    with pytest.raises(VulkanError):
        application.buffer(16, host_visible=True, kind="opaque-fd")
    with pytest.raises(VulkanError):
        device(MEMORY_HOST, discrete=True)
    LAYER.validation_messages()


def test_an_explicit_drm_layout_is_honoured_or_refused(device):
    application = device()
    pitch = application.image((5, 3), kind="dma-buf", tiling="drm").row_pitch
    source = application.buffer(4096, kind="dma-buf")
    source.fill(data := os.urandom(4096)).wait()
    image = device().image(
        (5, 3), fd=source.export(), kind="dma-buf", tiling="drm", row_pitch=pitch, offset=256
    )
    assert image.read() == b"".join(data[256 + row * pitch :][:20] for row in range(3))
    with pytest.raises(VulkanError) as raised:
        application.image((5, 3), kind="dma-buf", tiling="drm", row_pitch=pitch + 64)
    assert raised.value.code == INVALID_PLANE_LAYOUT


@pytest.mark.parametrize("additions", [False, True])
@pytest.mark.parametrize("dedicated", [False, True])
def test_the_header_finds_an_exported_images_rows(device, header, additions, dedicated):
    application = device("VK_KHR_external_memory_fd", additions=additions)
    image = application.image((333, 2), kind="opaque-fd", dedicated=dedicated)
    image.fill(data := os.urandom(image.nbytes)).wait()
    found = inspect(header, fd := image.export())
    assert (found["kind"], found["size"], found["dedicated"]) == (1, image.allocation_size, 1 + dedicated)
    assert os.pread(fd, 333 * 4, found["data_offset"] + found["row_pitch"]) == data[333 * 4 :]
    os.close(fd)


@pytest.mark.parametrize(("code", "kind"), [(1, "opaque-fd"), (2, "dma-buf")])
def test_lavapipe_imports_what_the_header_creates(device, header, code, kind):
    fd = header.create(code, ctypes.c_uint64(8192))
    with mmap.mmap(fd, 8192, offset=inspect(header, fd)["data_offset"]) as memory:
        buffer = device().buffer(8192, fd=fd, kind=kind)
        memory[-4:] = b"ping"
        assert buffer.read()[-4:] == b"ping"
        buffer.fill(b"pong").wait()
        assert memory[:4] == b"pong"


def test_only_the_linear_modifier_is_offered(device):
    physical, loader = ctypes.c_void_p(device().handles[1]), ctypes.CDLL("libvulkan.so.1")
    rgba8, transfer_src, drm_tiling, not_supported = 37, 1, 1000158000, -11

    def structure(layout, *values):
        return ctypes.create_string_buffer(struct.pack(layout, *values), 64)

    modifiers = structure("4Q", 7, 7, 7, 7)
    listing = structure("IPIP", 1000158000, 0, 2, ctypes.addressof(modifiers))
    properties = structure("IP", 1000059002, ctypes.addressof(listing))
    loader.vkGetPhysicalDeviceFormatProperties2(physical, rgba8, properties)
    assert struct.unpack_from("IPI", listing)[2] == 1
    assert struct.unpack_from("QI", modifiers) == (0, 1)

    def features(modifier):
        drm = structure("IPQ", 1000158002, 0, modifier)
        external = structure("IPI", 1000071000, ctypes.addressof(drm), 0x200)
        info = structure("IP4I", 1000059004, ctypes.addressof(external), rgba8, 1, drm_tiling, transfer_src)
        answer = structure("IP", 1000071001, 0)
        limits = structure("IP", 1000059003, ctypes.addressof(answer))
        code = loader.vkGetPhysicalDeviceImageFormatProperties2(physical, info, limits)
        return code or struct.unpack_from("IPI", answer)[2]

    assert features(0) == EXPORTABLE | IMPORTABLE
    assert features(1) == not_supported
