"""The part of tests/foreign/application.c that the parties need, in Python, for a machine with no compiler.

It takes crossbuf's declarations of Vulkan, which other tests compare with the headers, and none of its calls.
"""

import ctypes
import functools
from typing import NamedTuple

import pytest

import crossbuf
from crossbuf._apis.vulkan import generated as c
from crossbuf._apis.vulkan.binding import NULL, ffi, listed, struct
from tests.foreign.binding import Created, Description, Handles, Recipe, check

_SIGNATURES = c.SIGNATURES | {"DestroyDevice": "void(uint64_t, uint64_t)"}
_EXTENSION_NOT_PRESENT = -7
_COPY_IN, _COPY_OUT = 1, 2
_ALL_COMMANDS, _SAME_FAMILY = c.PIPELINE_STAGE_ALL_COMMANDS_BIT, c.QUEUE_FAMILY_IGNORED
_GENERAL, _COLOR = c.IMAGE_LAYOUT_GENERAL, c.IMAGE_ASPECT_COLOR_BIT
_ANY_ACCESS = {
    "srcAccessMask": c.ACCESS_MEMORY_WRITE_BIT,
    "dstAccessMask": c.ACCESS_MEMORY_READ_BIT | c.ACCESS_MEMORY_WRITE_BIT,
}
_COHERENT = c.MEMORY_PROPERTY_HOST_VISIBLE_BIT | c.MEMORY_PROPERTY_HOST_COHERENT_BIT
_BUFFER_USAGE = c.BUFFER_USAGE_TRANSFER_SRC_BIT | c.BUFFER_USAGE_TRANSFER_DST_BIT
_BUFFER_USAGE |= c.BUFFER_USAGE_STORAGE_BUFFER_BIT | c.BUFFER_USAGE_VERTEX_BUFFER_BIT
_IMAGE_USAGE = c.IMAGE_USAGE_TRANSFER_SRC_BIT | c.IMAGE_USAGE_TRANSFER_DST_BIT
_IMAGE_USAGE |= c.IMAGE_USAGE_SAMPLED_BIT | c.IMAGE_USAGE_COLOR_ATTACHMENT_BIT


@functools.cache
def _function(name):
    address = ctypes.cast(getattr(ctypes.CDLL("libvulkan.so.1"), f"vk{name}"), ctypes.c_void_p).value
    return ffi.cast(_SIGNATURES[name].replace("(", "(*)(", 1), address)


def vk(name, *arguments):
    check(_function(name)(*arguments) or 0)


def _handle(name, *arguments):
    vk(name, *arguments, handle := ffi.new("uint64_t *"))
    return handle[0]


def _describe(physical_device):
    identity = struct("VkPhysicalDeviceIDProperties")
    found = struct("VkPhysicalDeviceProperties2", identity)
    vk("GetPhysicalDeviceProperties2", physical_device, found)
    uuids = tuple(identity.deviceUUID), tuple(identity.driverUUID)
    return Description(ffi.string(found.properties.deviceName), *uuids)


def supported(extensions):
    """Those of `extensions` that the GPU of crossbuf's own device has."""
    enumerate_them = _function("EnumerateDeviceExtensionProperties")
    found = listed(enumerate_them, "VkExtensionProperties", crossbuf.device("vulkan:0").physical_device, NULL)
    names = {ffi.string(extension.extensionName).decode() for extension in found}
    return tuple(extension for extension in extensions if extension in names)


class _Job(NamedTuple):
    staging: Created
    pool: int
    fence: int


class PythonCalls:
    """Has the methods of `LocalCalls` that make, fill and read a device's own buffers and colour images."""

    def __init__(self, handles):
        self.handles = handles

    @classmethod
    def open(cls, api_version, name, extensions, features):
        """A device on the GPU that crossbuf's own is on, whatever `name` says."""
        application = struct("VkApplicationInfo", apiVersion=api_version)
        instance = _handle("CreateInstance", struct("VkInstanceCreateInfo", pApplicationInfo=application), 0)
        physical_device = next(
            found
            for found in listed(_function("EnumeratePhysicalDevices"), "uint64_t", instance)
            if bytes(_describe(found).device_uuid) == crossbuf.device("vulkan:0").uuid
        )
        names = [ffi.new("char[]", extension.encode()) for extension in extensions.split()]
        queue = struct("VkDeviceQueueCreateInfo", queueCount=1, pQueuePriorities=[1.0])
        info = struct(
            "VkDeviceCreateInfo",
            struct("VkPhysicalDeviceTimelineSemaphoreFeatures", timelineSemaphore="timeline" in features),
            queueCreateInfoCount=1,
            pQueueCreateInfos=queue,
            enabledExtensionCount=len(names),
            ppEnabledExtensionNames=names,
        )
        code = _function("CreateDevice")(physical_device, info, 0, device := ffi.new("uint64_t *"))
        if code == _EXTENSION_NOT_PRESENT:
            vk("DestroyInstance", instance, 0)
            pytest.skip(f"the Vulkan driver lacks one of {extensions}")
        check(code)
        return cls(Handles(instance, physical_device, device[0], _handle("GetDeviceQueue", device[0], 0, 0)))

    def close(self):
        self._destroy("Device")
        vk("DestroyInstance", self.handles.instance, 0)

    def describe(self):
        return _describe(self.handles.physical_device)

    def _create(self, kind, *chain, **members):
        info = struct(f"Vk{kind}CreateInfo", *chain, **members)
        return _handle(f"Create{kind}", self.handles.device, info, 0)

    def _destroy(self, kind, *handle):
        vk(f"Destroy{kind}", self.handles.device, *handle, 0)

    def create(self, recipe):
        assert recipe.fd < 0 and not (recipe.offset or recipe.tiling), "only application.c does that"
        if recipe.width:
            kind, usage = "Image", recipe.usage or _IMAGE_USAGE
            form = {"imageType": c.IMAGE_TYPE_2D, "format": recipe.format, "samples": c.SAMPLE_COUNT_1_BIT}
            form |= {"extent": (recipe.width, recipe.height, recipe.depth), "mipLevels": 1, "arrayLayers": 1}
        else:
            kind, usage, form = "Buffer", recipe.usage or _BUFFER_USAGE, {"size": recipe.nbytes}
        device, exported = self.handles.device, {"handleTypes": recipe.handle_type}
        external = recipe.handle_type and struct(f"VkExternalMemory{kind}CreateInfo", **exported)
        handle = self._create(kind, external, usage=usage, **form)
        made, found = {kind.lower(): handle}, struct("VkMemoryRequirements2")
        vk(f"Get{kind}MemoryRequirements2", device, struct(f"Vk{kind}MemoryRequirementsInfo2", **made), found)
        needs = found.memoryRequirements
        info = struct(
            "VkMemoryAllocateInfo",
            recipe.handle_type and struct("VkExportMemoryAllocateInfo", **exported),
            recipe.dedicated and struct("VkMemoryDedicatedAllocateInfo", **made),
            allocationSize=needs.size,
            memoryTypeIndex=self._memory_type(needs.memoryTypeBits, recipe.host_visible),
        )
        created = Created(**made, usage=usage, allocation_size=needs.size, memory_type=info.memoryTypeIndex)
        created.memory = _handle("AllocateMemory", device, info, 0)
        vk(f"Bind{kind}Memory", device, handle, created.memory, 0)
        if recipe.host_visible:
            created.mapped = _handle("MapMemory", device, created.memory, 0, c.WHOLE_SIZE, 0)
        return created

    def _memory_type(self, allowed, host_visible):
        memory = struct("VkPhysicalDeviceMemoryProperties")
        vk("GetPhysicalDeviceMemoryProperties", self.handles.physical_device, memory)
        needed = _COHERENT if host_visible else c.MEMORY_PROPERTY_DEVICE_LOCAL_BIT
        return next(
            index
            for index in range(memory.memoryTypeCount)
            if allowed >> index & 1 and memory.memoryTypes[index].propertyFlags & needed == needed
        )

    def destroy(self, created):
        self._destroy("Buffer", created.buffer)
        self._destroy("Image", created.image)
        vk("FreeMemory", self.handles.device, created.memory, 0)

    def submit(self, transfer, data):
        staging = Created()
        if transfer.direction:
            staging = self.create(Recipe(nbytes=transfer.nbytes, fd=-1, host_visible=True))
            ctypes.memmove(staging.mapped, data, len(data))
        pool = self._create("CommandPool", queueFamilyIndex=self.handles.queue_family)
        one = struct("VkCommandBufferAllocateInfo", commandPool=pool, commandBufferCount=1)
        commands = _handle("AllocateCommandBuffers", self.handles.device, one)
        vk("BeginCommandBuffer", commands, struct("VkCommandBufferBeginInfo"))
        if transfer.buffer or transfer.image:
            _record(commands, self.handles.queue_family, transfer, staging.buffer)
        vk("EndCommandBuffer", commands)
        waits, signals = bool(transfer.wait), bool(transfer.signal)
        values = struct(
            "VkTimelineSemaphoreSubmitInfo",
            waitSemaphoreValueCount=waits,
            pWaitSemaphoreValues=[transfer.wait_value],
            signalSemaphoreValueCount=signals,
            pSignalSemaphoreValues=[transfer.signal_value],
        )
        batch = struct(
            "VkSubmitInfo",
            (transfer.wait_value or transfer.signal_value) and values,
            waitSemaphoreCount=waits,
            pWaitSemaphores=[transfer.wait],
            pWaitDstStageMask=[_ALL_COMMANDS],
            commandBufferCount=1,
            pCommandBuffers=[commands],
            signalSemaphoreCount=signals,
            pSignalSemaphores=[transfer.signal],
        )
        job = _Job(staging, pool, self._create("Fence"))
        vk("QueueSubmit", self.handles.queue, 1, batch, job.fence)
        return job

    def finish(self, job, timeout_ns, nbytes):
        vk("WaitForFences", self.handles.device, 1, [job.fence], True, timeout_ns)
        data = ctypes.string_at(job.staging.mapped, nbytes)
        self._destroy("Fence", job.fence)
        self._destroy("CommandPool", job.pool)
        self.destroy(job.staging)
        return data

    def create_semaphore(self, timeline, initial, exportable):
        assert timeline and not exportable, "only application.c does that"
        kind = struct(
            "VkSemaphoreTypeCreateInfo", semaphoreType=c.SEMAPHORE_TYPE_TIMELINE, initialValue=initial
        )
        return self._create("Semaphore", kind)

    def destroy_semaphore(self, semaphore):
        self._destroy("Semaphore", semaphore)

    def signal(self, semaphore, value):
        point = struct("VkSemaphoreSignalInfo", semaphore=semaphore, value=value)
        vk("SignalSemaphore", self.handles.device, point)


def _record(commands, family, transfer, staging):
    """A plain fill ends with no barrier, so that whoever uses the resource next must supply it."""

    def barrier(old, new, source=_SAME_FAMILY, target=_SAME_FAMILY):
        both = _ANY_ACCESS | {"srcQueueFamilyIndex": source, "dstQueueFamilyIndex": target}
        if transfer.image:
            whole = {"image": transfer.image, "subresourceRange": (_COLOR, 0, 1, 0, 1)}
            lists = 0, NULL, 1, struct("VkImageMemoryBarrier", oldLayout=old, newLayout=new, **whole, **both)
        else:
            whole = {"buffer": transfer.buffer, "size": c.WHOLE_SIZE}
            lists = 1, struct("VkBufferMemoryBarrier", **whole, **both), 0, NULL
        vk("CmdPipelineBarrier", commands, _ALL_COMMANDS, _ALL_COMMANDS, 0, 0, NULL, *lists)

    for _ in range(transfer.ballast_fills):
        vk("CmdFillBuffer", commands, transfer.ballast, 0, c.WHOLE_SIZE, 0)
        filled = struct("VkBufferMemoryBarrier", buffer=transfer.ballast, size=c.WHOLE_SIZE, **_ANY_ACCESS)
        vk("CmdPipelineBarrier", commands, _ALL_COMMANDS, _ALL_COMMANDS, 0, 0, NULL, 1, filled, 0, NULL)
    before, after = transfer.layout_before, transfer.layout_after
    if transfer.acquire_from != _SAME_FAMILY:
        barrier(before, before, transfer.acquire_from, family)
    if transfer.barrier or before != _GENERAL:
        barrier(before, _GENERAL)
    if transfer.direction:
        _copy(commands, transfer, staging)
    if after != _GENERAL:
        barrier(_GENERAL, after)
    if transfer.release_to != _SAME_FAMILY:
        barrier(after, after, family, transfer.release_to)
    if transfer.direction == _COPY_OUT:
        to_host = struct("VkMemoryBarrier", **_ANY_ACCESS | {"dstAccessMask": c.ACCESS_HOST_READ_BIT})
        stages = _ALL_COMMANDS, c.PIPELINE_STAGE_HOST_BIT
        vk("CmdPipelineBarrier", commands, *stages, 0, 1, to_host, 0, NULL, 0, NULL)


def _copy(commands, transfer, staging):
    texels = [(0, 0, 0, (_COLOR, 0, 0, 1), (0, 0, 0), (transfer.width, transfer.height, transfer.depth))]
    inward = transfer.direction == _COPY_IN
    if transfer.image and inward:
        vk("CmdCopyBufferToImage", commands, staging, transfer.image, _GENERAL, 1, texels)
    elif transfer.image:
        vk("CmdCopyImageToBuffer", commands, transfer.image, _GENERAL, staging, 1, texels)
    elif inward:
        vk("CmdCopyBuffer", commands, staging, transfer.buffer, 1, [(0, transfer.offset, transfer.nbytes)])
    else:
        vk("CmdCopyBuffer", commands, transfer.buffer, staging, 1, [(transfer.offset, 0, transfer.nbytes)])
