"""What a physical device is, and what it offers."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ..._core import handles
from ..._core.errors import Unsupported
from ..._core.ffi import Functions, ffi
from . import generated as c
from .binding import NULL, extension_names, listed, struct

MEMORY_TYPES = {
    "opaque-fd": c.EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT,
    "opaque-win32": c.EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT,
    "opaque-win32-kmt": c.EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT_BIT,
    handles.D3D12_RESOURCE: c.EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_RESOURCE_BIT,
    handles.D3D12_HEAP: c.EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_HEAP_BIT,
    "dma-buf": c.EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT,
    handles.HOST: c.EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT,
}
SEMAPHORE_TYPES = {
    **dict.fromkeys(("binary-fd", "timeline-fd"), c.EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT),
    **dict.fromkeys(("binary-win32", "timeline-win32"), c.EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32_BIT),
    handles.BINARY_KMT: c.EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32_KMT_BIT,
    handles.D3D12_FENCE: c.EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D12_FENCE_BIT,
}
BUFFER_USAGE = (
    c.BUFFER_USAGE_TRANSFER_SRC_BIT
    | c.BUFFER_USAGE_TRANSFER_DST_BIT
    | c.BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT
    | c.BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT
    | c.BUFFER_USAGE_UNIFORM_BUFFER_BIT
    | c.BUFFER_USAGE_STORAGE_BUFFER_BIT
    | c.BUFFER_USAGE_INDEX_BUFFER_BIT
    | c.BUFFER_USAGE_VERTEX_BUFFER_BIT
    | c.BUFFER_USAGE_INDIRECT_BUFFER_BIT
)
DEVICE_LOCAL = c.MEMORY_PROPERTY_DEVICE_LOCAL_BIT
MAPPABLE = c.MEMORY_PROPERTY_HOST_VISIBLE_BIT | c.MEMORY_PROPERTY_HOST_COHERENT_BIT
_CACHED = c.MEMORY_PROPERTY_HOST_CACHED_BIT


def packed_version(major: int, minor: int) -> int:
    return major << 22 | minor << 12


def semaphore_type_info(kind: str) -> Any:
    timeline = kind in handles.COUNTER_KINDS
    return struct("VkSemaphoreTypeCreateInfo", semaphoreType=c.SEMAPHORE_TYPE_TIMELINE) if timeline else None


class PhysicalDevice:
    def __init__(self, vk_instance: Functions, instance: int, handle: int) -> None:
        self.vk_instance = vk_instance
        self.instance = instance
        self.handle = handle
        self.properties = struct("VkPhysicalDeviceProperties")
        vk_instance.GetPhysicalDeviceProperties(handle, self.properties)
        self.name: str = ffi.string(self.properties.deviceName).decode(errors="replace")
        self.api_version: int = self.properties.apiVersion
        if self.api_version < packed_version(1, 1):
            raise Unsupported(f"crossbuf needs Vulkan 1.1, and {self.name} has 1.0.")
        self.software = self.properties.deviceType == c.PHYSICAL_DEVICE_TYPE_CPU
        self.discrete = self.properties.deviceType == c.PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
        identity = self.more_properties("VkPhysicalDeviceIDProperties")
        self.uuid, self.driver_uuid = bytes(identity.deviceUUID), bytes(identity.driverUUID)
        self.luid = bytes(identity.deviceLUID) if identity.deviceLUIDValid else None
        self.max_allocation = self.more_properties(
            "VkPhysicalDeviceMaintenance3Properties"
        ).maxMemoryAllocationSize

    def more_properties(self, name: str) -> Any:
        properties = struct(name)
        self.vk_instance.GetPhysicalDeviceProperties2(
            self.handle, struct("VkPhysicalDeviceProperties2", properties)
        )
        return properties

    @cached_property
    def extensions(self) -> set[str]:
        return extension_names(self.vk_instance.EnumerateDeviceExtensionProperties, self.handle, NULL)

    @cached_property
    def pci(self) -> tuple[int, int, int, int] | None:
        if "VK_EXT_pci_bus_info" not in self.extensions:
            return None
        found = self.more_properties("VkPhysicalDevicePCIBusInfoPropertiesEXT")
        return found.pciDomain, found.pciBus, found.pciDevice, found.pciFunction

    @cached_property
    def driver(self) -> str:
        version = (
            f"Vulkan {self.api_version >> 22}.{self.api_version >> 12 & 0x3FF}.{self.api_version & 0xFFF}"
        )
        if "VK_KHR_driver_properties" not in self.extensions:
            return version
        found = self.more_properties("VkPhysicalDeviceDriverProperties")
        names = (ffi.string(text).decode(errors="replace") for text in (found.driverName, found.driverInfo))
        return f"{' '.join(names)}, {version}"

    @cached_property
    def queue_families(self) -> list[int]:
        """Each family's flags."""
        query = self.vk_instance.GetPhysicalDeviceQueueFamilyProperties
        return [family.queueFlags for family in listed(query, "VkQueueFamilyProperties", self.handle)]

    @cached_property
    def memory_types(self) -> list[int]:
        """Each type's property flags."""
        found = struct("VkPhysicalDeviceMemoryProperties")
        self.vk_instance.GetPhysicalDeviceMemoryProperties(self.handle, found)
        return [found.memoryTypes[index].propertyFlags for index in range(found.memoryTypeCount)]

    def memory_type(self, allowed: int, *, host_visible: bool, shared: bool) -> int:
        """The best of the `allowed` types. Memory that is `shared` with other devices stays on this one."""
        if not host_visible:
            wishes: tuple[int, ...] = (DEVICE_LOCAL, 0)
        elif shared:
            wishes = (DEVICE_LOCAL | MAPPABLE | _CACHED, DEVICE_LOCAL, 0)
        else:
            wishes = (MAPPABLE | _CACHED, MAPPABLE, 0)
        for wish in wishes:
            for index in self._ordinary_types(allowed):
                if self.memory_types[index] & wish == wish:
                    return index
        raise Unsupported(f"{self.name} has no type of memory for this.")

    def _ordinary_types(self, allowed: int) -> Iterator[int]:
        ordinary = DEVICE_LOCAL | MAPPABLE | _CACHED
        return (
            index
            for index, flags in enumerate(self.memory_types)
            if allowed >> index & 1 and not flags & ~ordinary
        )

    def buffer_sharing(self, kind: str, usage: int = BUFFER_USAGE) -> Any:
        """A `VkExternalMemoryProperties`."""
        asked = struct("VkPhysicalDeviceExternalBufferInfo", usage=usage, handleType=MEMORY_TYPES[kind])
        found = struct("VkExternalBufferProperties")
        self.vk_instance.GetPhysicalDeviceExternalBufferProperties(self.handle, asked, found)
        return ffi.new("VkExternalMemoryProperties *", found.externalMemoryProperties)

    def semaphore_features(self, kind: str) -> int:
        asked = struct(
            "VkPhysicalDeviceExternalSemaphoreInfo",
            semaphore_type_info(kind),
            handleType=SEMAPHORE_TYPES[kind],
        )
        found = struct("VkExternalSemaphoreProperties")
        self.vk_instance.GetPhysicalDeviceExternalSemaphoreProperties(self.handle, asked, found)
        return int(found.externalSemaphoreFeatures)
