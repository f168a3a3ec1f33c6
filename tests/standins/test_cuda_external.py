"""The CUDA stand-in's external memory, exportable allocations and semaphores, against lavapipe."""

import ctypes
import os
import time
from ctypes import byref, c_uint64
from pathlib import Path

import moderngl
import numpy as np
import pytest
from cuda.bindings import driver as cu

from .building import build_library
from .cuda.testing import copy_box, describe_array, download, gl, ok, open_gpu

POSIX_FD = cu.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
GRANULE = 2 << 20
PATIENCE_MS = 10_000


class Block(ctypes.Structure):
    _fields_ = (("memory", c_uint64), ("image", c_uint64), ("address", c_uint64), ("size", c_uint64))

    @property
    def data(self):
        return np.ctypeslib.as_array((ctypes.c_uint8 * self.size).from_address(self.address))


class Vulkan:
    def __init__(self):
        source = Path(__file__).parent / "cuda" / "exporter.c"
        self.library = ctypes.CDLL(str(build_library("libexporter.so", [source], ["-lvulkan"])))
        for name in ("open", "allocate", "image", "dedicate", "signal", "wait"):
            getattr(self.library, f"exporter_{name}").restype = ctypes.c_bool
        self.blocks = []
        self.descriptors = []
        assert self.library.exporter_open()

    def memory(self, size, fd=-1):
        self.blocks.append(block := Block(size=size))
        assert self.library.exporter_allocate(byref(block), fd)
        return block

    def image(self, width, height, depth=1, levels=1):
        self.blocks.append(block := Block())
        assert self.library.exporter_image(byref(block), width, height, depth, levels)
        return block

    def read(self, image, level, shape):
        pixels = self.memory(int(np.prod(shape)))
        self.library.exporter_read(byref(image), level, *shape[2::-1], byref(pixels))
        return pixels.data.reshape(shape)

    def fd(self, block):
        return self.library.exporter_fd(byref(block))

    def semaphore(self, timeline):
        self.descriptors.append(fd := self.library.exporter_semaphore(timeline))
        return fd

    def signal(self, fd, value=0):
        assert self.library.exporter_signal(fd, c_uint64(value))

    def wait(self, fd, value=0, milliseconds=PATIENCE_MS):
        return self.library.exporter_wait(fd, c_uint64(value), milliseconds)

    def close(self):
        for block in self.blocks:
            self.library.exporter_free(byref(block))
        for fd in self.descriptors:
            os.close(fd)
        self.library.exporter_close()


@pytest.fixture
def vulkan():
    vulkan = Vulkan()
    yield vulkan
    vulkan.close()


@pytest.fixture
def gpu():
    with open_gpu() as gpu:
        yield gpu


def is_open(fd):
    return os.path.lexists(f"/proc/self/fd/{fd}")


def import_memory(fd, size, flags=0, kind=1):
    descriptor = cu.CUDA_EXTERNAL_MEMORY_HANDLE_DESC()
    descriptor.type = cu.CUexternalMemoryHandleType(kind)
    descriptor.handle.fd, descriptor.size, descriptor.flags = fd, size, flags
    return cu.cuImportExternalMemory(descriptor)


def map_buffer(memory, offset, size):
    descriptor = cu.CUDA_EXTERNAL_MEMORY_BUFFER_DESC()
    descriptor.offset, descriptor.size = offset, size
    return cu.cuExternalMemoryGetMappedBuffer(memory, descriptor)


def map_image(memory, shape, levels=1):
    descriptor = cu.CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC()
    descriptor.arrayDesc, descriptor.numLevels = shape, levels
    return cu.cuExternalMemoryGetMappedMipmappedArray(memory, descriptor)


def imported(gpu, vulkan, block):
    return gpu.own(import_memory(vulkan.fd(block), block.size), cu.cuDestroyExternalMemory)


def test_a_buffer_aliases_vulkan_memory(gpu, vulkan):
    block = vulkan.memory(1000)
    pointer = gpu.own(map_buffer(imported(gpu, vulkan, block), 256, 4), cu.cuMemFree)
    block.data[256:260] = list(b"ping")
    assert bytes(download(pointer, 4)) == b"ping"
    ok(gpu.fill(int(pointer) + 1, 1, ord("o")))
    assert bytes(block.data[256:260]) == b"ping"
    ok(cu.cuStreamSynchronize(0))
    assert bytes(block.data[256:260]) == b"pong"


@pytest.mark.parametrize(
    ("size", "level"), [((3, 2, 1), 0), ((333, 5, 1), 0), ((17, 5, 3), 0), ((70, 22, 1), 2), ((21, 9, 6), 1)]
)
def test_an_array_aliases_a_vulkan_image(gpu, vulkan, size, level):
    width, height, depth = size
    image = vulkan.image(*size, level + 1)
    shape = describe_array(width, height, depth if depth > 1 else 0)
    mipmap = gpu.own(map_image(imported(gpu, vulkan, image), shape, level + 1), cu.cuMipmappedArrayDestroy)
    extent = [max(length >> level, 1) for length in reversed(size)]
    data = np.random.default_rng(0).integers(0, 256, (*extent, 4), np.uint8)
    ok(copy_box(ok(cu.cuMipmappedArrayGetLevel(mipmap, level)), data))
    ok(cu.cuCtxSynchronize())
    assert (vulkan.read(image, level, data.shape) == data).all()


def test_only_a_successful_import_takes_the_descriptor(gpu, vulkan):
    fd = vulkan.fd(vulkan.memory(256))
    gpu.refused(import_memory(fd, 24), 1, "whole allocation")
    assert import_memory(fd, 256, kind=9)[0] == 801
    with gpu.other_device():
        assert import_memory(fd, 256)[0] == 999
    memory = ok(import_memory(fd, 256))
    gpu.refused(import_memory(fd, 256), 304, "already belongs")
    ok(cu.cuDestroyExternalMemory(memory))
    assert not is_open(fd)


def test_closing_an_imported_descriptor_is_caught(gpu, vulkan):
    fd = vulkan.fd(vulkan.memory(256))
    memory = ok(import_memory(fd, 256))
    with open(os.devnull) as bystander:
        os.dup2(bystander.fileno(), fd)
    gpu.refused(cu.cuDestroyExternalMemory(memory), 304, "someone else closed")
    assert is_open(fd)
    os.close(fd)


def test_mappings_must_fit_and_not_overlap(gpu, vulkan):
    memory = imported(gpu, vulkan, vulkan.memory(256))
    gpu.refused(map_buffer(memory, 128, 129), 1, "out of bounds")
    gpu.refused(map_image(memory, describe_array(3, 5)), 1, "out of bounds")
    gpu.own(map_buffer(memory, 0, 128), cu.cuMemFree)
    gpu.refused(map_buffer(memory, 64, 128), 208, "overlapping")


def test_work_then_mappings_then_the_import_must_end(gpu, vulkan):
    memory = ok(import_memory(vulkan.fd(vulkan.memory(256)), 256))
    mipmap = ok(map_image(memory, describe_array(3, 2)))
    ok(gpu.launch("invert", [1], gpu.surface(ok(cu.cuMipmappedArrayGetLevel(mipmap, 0)))))
    gpu.refused(cu.cuDestroyExternalMemory(memory), 401, "still mapped")
    gpu.refused(cu.cuMipmappedArrayDestroy(mipmap), 401, "queued work")


def test_the_exporters_record_is_enforced(gpu, vulkan):
    image, target = vulkan.image(3, 2), cu.CUDA_ARRAY3D_COLOR_ATTACHMENT
    fd = vulkan.fd(image)
    assert vulkan.library.exporter_dedicate(fd, 3, 2)
    gpu.refused(import_memory(fd, image.size), 1, "dedicated flag must be set")
    memory = gpu.own(import_memory(fd, image.size, flags=1), cu.cuDestroyExternalMemory)
    gpu.refused(map_buffer(memory, 0, 24), 1, "optimally tiled")
    gpu.refused(map_image(memory, describe_array(2, 3, flags=target)), 1, "is 3 x 2")
    gpu.refused(map_image(memory, describe_array(3, 2, channels=2, flags=target)), 1, "format")
    gpu.refused(map_image(memory, describe_array(3, 2)), 1, "colour attachment")
    gpu.own(map_image(memory, describe_array(3, 2, flags=target)), cu.cuMipmappedArrayDestroy)


def create_allocation(size=GRANULE, handle_types=POSIX_FD):
    properties = cu.CUmemAllocationProp()
    properties.type = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    properties.requestedHandleTypes = cu.CUmemAllocationHandleType(handle_types)
    minimum = cu.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
    assert ok(cu.cuMemGetAllocationGranularity(properties, minimum)) == GRANULE
    return cu.cuMemCreate(size, properties, 0)


def map_allocation(gpu, allocation, accessible=True):
    address = gpu.own(cu.cuMemAddressReserve(GRANULE, 0, 0, 0), lambda at: cu.cuMemAddressFree(at, GRANULE))
    gpu.own(cu.cuMemMap(address, GRANULE, 0, allocation, 0), lambda _: cu.cuMemUnmap(address, GRANULE))
    if accessible:
        grant = cu.CUmemAccessDesc()
        grant.location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        grant.flags = cu.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        ok(cu.cuMemSetAccess(address, GRANULE, [grant], 1))
    return address


@pytest.fixture
def exported(gpu):
    """A descriptor of an allocation whose handle is already released, and where that is mapped."""
    allocation = ok(create_allocation())
    address = map_allocation(gpu, allocation)
    fd = ok(cu.cuMemExportToShareableHandle(allocation, POSIX_FD, 0))
    ok(cu.cuMemRelease(allocation))
    return int(fd), address


def test_lavapipe_imports_an_allocation(vulkan, exported):
    fd, address = exported
    block = vulkan.memory(GRANULE, fd)
    block.data[-4:] = list(b"last")
    assert bytes(download(int(address) + GRANULE - 4, 4)) == b"last"


def test_llvmpipe_imports_an_allocation(gpu, exported):
    fd, address = exported
    context = moderngl.create_context(standalone=True, backend="egl")
    memory, buffer, seen = ctypes.c_uint(), ctypes.c_uint(), ctypes.create_string_buffer(4)
    gl("CreateMemoryObjectsEXT", 1, byref(memory))
    gl("ImportMemoryFdEXT", memory, c_uint64(GRANULE), 0x9586, fd)
    gl("CreateBuffers", 1, byref(buffer))
    gl("NamedBufferStorageMemEXT", buffer, c_uint64(4), memory, c_uint64(0))
    ok(gpu.fill(address, 4, ord("x")))
    ok(cu.cuCtxSynchronize())
    gl("GetNamedBufferSubData", buffer, None, c_uint64(4), seen)
    gl("DeleteBuffers", 1, byref(buffer))
    gl("DeleteMemoryObjectsEXT", 1, byref(memory))
    context.release()
    assert seen.raw == b"xxxx"


def test_cuda_imports_an_allocation_without_taking_the_descriptor(gpu, vulkan, exported):
    fd, address = exported
    again = map_allocation(gpu, gpu.own(cu.cuMemImportFromShareableHandle(fd, POSIX_FD), cu.cuMemRelease))
    os.close(fd)
    ok(gpu.fill(address, 1, 5))
    assert download(again, 1)[0] == 5
    foreign = vulkan.fd(vulkan.memory(GRANULE))
    assert cu.cuMemImportFromShareableHandle(foreign, POSIX_FD)[0] == 801
    os.close(foreign)


def test_allocation_misuse(gpu):
    gpu.refused(create_allocation(4096), 1, "granularity")
    private = gpu.own(create_allocation(handle_types=0), cu.cuMemRelease)
    gpu.refused(cu.cuMemExportToShareableHandle(private, POSIX_FD, 0), 1, "did not request")
    address = map_allocation(gpu, private, accessible=False)
    gpu.refused(cu.cuMemsetD8(address, 0, 1), 1, "never granted")
    gpu.refused(cu.cuMemUnmap(address, 4096), 1, "whole mappings")
    gpu.refused(cu.cuMemAddressFree(address, GRANULE), 1, "still mapped")


def import_semaphore(fd, timeline):
    descriptor = cu.CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC()
    descriptor.type = cu.CUexternalSemaphoreHandleType(9 if timeline else 1)
    descriptor.handle.fd = fd
    return cu.cuImportExternalSemaphore(descriptor)


def shared_semaphore(gpu, vulkan, timeline):
    fd = vulkan.semaphore(timeline)
    return fd, gpu.own(import_semaphore(os.dup(fd), timeline), cu.cuDestroyExternalSemaphore)


def signal(semaphore, value=0, stream=0):
    parameters = cu.CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS()
    parameters.params.fence.value = value
    return cu.cuSignalExternalSemaphoresAsync([semaphore], [parameters], 1, stream)


def wait(semaphore, value=0, stream=0):
    parameters = cu.CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS()
    parameters.params.fence.value = value
    return cu.cuWaitExternalSemaphoresAsync([semaphore], [parameters], 1, stream)


def test_a_signal_runs_its_own_streams_work(gpu, vulkan):
    (fd, semaphore), (address, host) = shared_semaphore(gpu, vulkan, False), gpu.pinned(2)
    ok(gpu.fill(address, 1, 1))
    ok(gpu.fill(address + 1, 1, 1, gpu.stream()))
    ok(signal(semaphore))
    assert vulkan.wait(fd, milliseconds=0)
    assert (host.tolist(), gpu.standin.host_waits()) == ([1, 0], 0)


def test_work_behind_a_wait_runs_in_the_background_once_signalled(gpu, vulkan):
    (fd, semaphore), (address, host) = shared_semaphore(gpu, vulkan, True), gpu.pinned(1)
    ok(wait(semaphore, 2))
    ok(gpu.fill(address, 1, 1))
    ok(signal(semaphore, 3))
    vulkan.signal(fd, 1)
    assert not vulkan.wait(fd, 3, milliseconds=20)
    assert host[0] == 0
    vulkan.signal(fd, 2)
    assert vulkan.wait(fd, 3)
    assert (host[0], gpu.standin.host_waits()) == (1, 0)


def test_a_lazy_signal_waits_to_be_wanted(gpu, vulkan):
    (fd, semaphore), (address, host) = shared_semaphore(gpu, vulkan, False), gpu.pinned(1)
    gpu.standin.set("lazy_signals", True)
    ok(gpu.fill(address, 1, 1))
    ok(signal(semaphore))
    time.sleep(0.02)
    assert host[0] == 0
    assert vulkan.wait(fd)
    assert host[0] == 1


def test_semaphore_misuse(gpu, vulkan):
    fd, binary = shared_semaphore(gpu, vulkan, False)
    gpu.refused(import_semaphore(fd, True), 1, "binary")
    gpu.refused(wait(binary), 1, "no signal")
    ok(signal(binary))
    gpu.refused(signal(binary), 1, "twice")
    ok(wait(binary))
    gpu.refused(wait(binary), 1, "no signal")

    timeline = ok(import_semaphore(os.dup(vulkan.semaphore(True)), True))
    ok(signal(timeline, 2))
    gpu.refused(signal(timeline, 2), 1, "already reached")
    ok(wait(timeline, 3))
    gpu.refused(cu.cuDestroyExternalSemaphore(timeline), 401, "queued work")
