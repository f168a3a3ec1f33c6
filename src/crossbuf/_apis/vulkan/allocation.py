"""Device memory: allocating, importing, mapping and exporting it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from ..._core import handles
from ..._core.errors import Unsupported
from ..._core.ffi import ffi
from ..._core.handles import Handle
from ..._core.hostmem import array_at
from ..._core.layout import Bytes
from ..._core.lease import Lease
from . import faults
from . import generated as c
from .binding import call, create, export_descriptor, struct
from .lifetime import own_instance
from .physical import MAPPABLE, MEMORY_TYPES

if TYPE_CHECKING:
    from .context import VulkanContext
    from .memory import VulkanMemory

_ONLY_DEDICATED = "the Vulkan driver imports only dedicated allocations, and the handle's is not"


class _Win32Handles(dict[str, Handle]):
    """By kind. Memory gives each only once, however many objects are bound in it, so those share this."""


_handles_by_memory: WeakValueDictionary[tuple[int, int], _Win32Handles] = WeakValueDictionary()


def type_bits(kinds: Sequence[str]) -> int:
    return reduce(or_, (MEMORY_TYPES[kind] for kind in kinds), 0)


def exportable_together(sharing: Any, kinds: Sequence[str]) -> tuple[str, ...]:
    """Those of `kinds` that one allocation can have, given the first one's `VkExternalMemoryProperties`."""
    if not sharing.externalMemoryFeatures & c.EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT:
        raise Unsupported(f"the Vulkan driver cannot export this as {kinds[0]}")
    return (kinds[0], *(kind for kind in kinds[1:] if MEMORY_TYPES[kind] & sharing.compatibleHandleTypes))


def must_be_dedicated(sharing: Any) -> bool:
    return bool(sharing.externalMemoryFeatures & c.EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT)


def check_importable(sharing: Any, handle: Handle) -> None:
    if not sharing.externalMemoryFeatures & c.EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT:
        raise Unsupported(f"the Vulkan driver cannot import this as {handle.kind}")
    if must_be_dedicated(sharing) and not handle.dedicated and handle.kind != handles.DMA_BUF:
        raise Unsupported(_ONLY_DEDICATED)


@dataclass
class Allocation:
    """A `VkDeviceMemory`, and where one object is bound in it. Without a `lease` it is the user's."""

    context: "VulkanContext"
    handle: int
    size: int
    memory_type: int | None
    dedicated: bool
    kinds: tuple[str, ...]
    offset: int = 0
    lease: Lease | None = None
    imported: bool = False
    _exported: _Win32Handles = field(default_factory=_Win32Handles)

    def map(self, nbytes: int) -> Bytes | None:
        """The object's bytes, if the host can have them. The array keeps the memory alive."""
        context = self.context
        if self.memory_type is None or context.physical.memory_types[self.memory_type] & MAPPABLE != MAPPABLE:
            return None
        address = create(context.vk, "vkMapMemory", context.device, self.handle, 0, c.WHOLE_SIZE, 0)
        owners = self.lease, own_instance(context.physical.instance)
        return array_at(address + self.offset, (nbytes,), owner=owners)

    def export(self, kind: str, **details: Any) -> Handle:
        vk, device = self.context.vk, self.context.device
        which = {"memory": self.handle, "handleType": MEMORY_TYPES[kind]}
        details |= {"offset": self.offset, "dedicated": self.dedicated, "memory_type": self.memory_type}
        if kind in handles.FD_KINDS:
            value = export_descriptor(vk, "vkGetMemoryFdKHR", device, struct("VkMemoryGetFdInfoKHR", **which))
            return handles.owning(Handle(kind, value, self.size, **details))
        self._exported = _handles_by_memory.setdefault((device, self.handle), self._exported)
        if kind not in self._exported:
            value = create(
                vk, "vkGetMemoryWin32HandleKHR", device, struct("VkMemoryGetWin32HandleInfoKHR", **which)
            )
            self._exported[kind] = handles.owning(Handle(kind, value, self.size))
        return handles.duplicate(self._exported[kind], **details)

    def close(self) -> None:
        self._exported = _Win32Handles()
        self.lease = None


def requirements(memory: "VulkanMemory") -> tuple[Any, bool]:
    """The object's `VkMemoryRequirements`, and whether it needs memory of its own."""
    vk, device = memory.context.vk, memory.context.device
    dedication = struct("VkMemoryDedicatedRequirements")
    found = struct("VkMemoryRequirements2", dedication)
    if memory.image:
        vk.GetImageMemoryRequirements2(
            device, struct("VkImageMemoryRequirementsInfo2", image=memory.handle), found
        )
    else:
        vk.GetBufferMemoryRequirements2(
            device, struct("VkBufferMemoryRequirementsInfo2", buffer=memory.handle), found
        )
    return ffi.new("VkMemoryRequirements *", found.memoryRequirements), bool(
        dedication.requiresDedicatedAllocation
    )


def check_size(memory: "VulkanMemory", size: int, limit: int) -> None:
    if size > limit:
        what = "image" if memory.image else "buffer"
        raise Unsupported(
            f"The {what} takes {size:,} bytes, past the limit of {memory.context}, {limit:,} at a time. "
            f"Split it into several {what}s, or use a smaller dtype."
        )


def _allocate(
    memory: "VulkanMemory", allocation: Allocation, source: Any, *needs: object, refusal: str = ""
) -> None:
    context = memory.context
    vk = context.vk
    owner = {"image" if memory.image else "buffer": memory.handle}
    dedication = struct("VkMemoryDedicatedAllocateInfo", **owner) if allocation.dedicated else None
    info = struct(
        "VkMemoryAllocateInfo",
        source,
        dedication,
        allocationSize=allocation.size,
        memoryTypeIndex=allocation.memory_type,
    )
    allocation.handle = create(vk, "vkAllocateMemory", context.device, info, 0, refusal=refusal)
    allocation.lease = context.lease("memory", vk.FreeMemory, allocation.handle, *needs)
    memory.allocation = allocation


def _bind(memory: "VulkanMemory", allocation: Allocation) -> None:
    name = "vkBindImageMemory" if memory.image else "vkBindBufferMemory"
    call(memory.context.vk, name, memory.context.device, memory.handle, allocation.handle, allocation.offset)


def bind_new(
    memory: "VulkanMemory", kinds: tuple[str, ...], *, dedicated: bool, host_visible: bool, spare: int = 0
) -> Allocation:
    """`spare` bytes follow the object, unless the allocation is dedicated."""
    context = memory.context
    needs, must_dedicate = requirements(memory)
    check_size(memory, needs.size, context.physical.max_allocation)
    memory_type = context.physical.memory_type(
        needs.memoryTypeBits, host_visible=host_visible, shared=bool(kinds)
    )
    dedicated |= must_dedicate
    allocation = Allocation(
        context, 0, needs.size + (0 if dedicated else spare), memory_type, dedicated, kinds
    )
    _allocate(
        memory,
        allocation,
        struct("VkExportMemoryAllocateInfo", handleTypes=type_bits(kinds)) if kinds else None,
    )
    _bind(memory, allocation)
    return allocation


def _check_fit(needs: Any, size: int, offset: int) -> None:
    if offset % needs.alignment:
        raise Unsupported(
            f"offset {offset} is not a multiple of {needs.alignment}, as the Vulkan driver needs"
        )
    if offset + needs.size > size:
        raise Unsupported(
            f"Vulkan needs {needs.size} bytes at offset {offset}, past the allocation's size of {size}"
        )


def _check_length(handle: Handle) -> None:
    if (length := os.fstat(handle.value).st_size) < handle.size:
        raise Unsupported(f"the descriptor has {length} of {handle.size} bytes: {faults.MAPS_PAST_THE_END}")


def bind_imported(memory: "VulkanMemory", handle: Handle, offset: int, dedicated: bool) -> Allocation:
    context, handle_type = memory.context, MEMORY_TYPES[handle.kind]
    needs, must_dedicate = requirements(memory)
    if must_dedicate and not dedicated and handle.kind != handles.DMA_BUF:
        raise Unsupported(_ONLY_DEDICATED)
    dedicated |= must_dedicate
    if dedicated and offset:
        raise Unsupported(f"Vulkan binds a dedicated allocation at offset 0, not {offset}")
    # The driver ignores the size that is given for a Direct3D 12 resource.
    _check_fit(needs, needs.size if handle.kind == handles.D3D12_RESOURCE else handle.size, offset)
    if faults.MAPS_PAST_THE_END in context.faults and handle.kind in handles.FD_KINDS:
        _check_length(handle)
    allowed, memory_type = needs.memoryTypeBits, handle.memory_type
    if handle.kind == handles.DMA_BUF:
        found = struct("VkMemoryFdPropertiesKHR")
        call(context.vk, "vkGetMemoryFdPropertiesKHR", context.device, handle_type, handle.value, found)
        allowed, memory_type = allowed & found.memoryTypeBits, None
    elif handle.kind in handles.D3D12_MEMORY:
        found = struct("VkMemoryWin32HandlePropertiesKHR")
        call(
            context.vk,
            "vkGetMemoryWin32HandlePropertiesKHR",
            context.device,
            handle_type,
            handle.value,
            found,
        )
        allowed, memory_type = allowed & found.memoryTypeBits, None
    if memory_type is None:
        memory_type = context.physical.memory_type(allowed, host_visible=False, shared=True)
    elif not allowed >> memory_type & 1:
        raise Unsupported(f"the handle's memory type, {memory_type}, cannot hold this on {context.name}")

    allocation = Allocation(
        context, 0, handle.size, memory_type, dedicated, (handle.kind,), offset, imported=True
    )
    with handles.consumed(handle) as value:
        if handle.kind in handles.FD_KINDS:
            source = struct("VkImportMemoryFdInfoKHR", handleType=handle_type, fd=value)
        else:
            source = struct("VkImportMemoryWin32HandleInfoKHR", handleType=handle_type, handle=value)
        _allocate(memory, allocation, source)
    _bind(memory, allocation)
    memory.acquired = False
    return allocation


def bind_host(
    memory: "VulkanMemory", start: int, size: int, offset: int, owner: object, refusal: str
) -> Allocation:
    context, handle_type = memory.context, MEMORY_TYPES[handles.HOST]
    needs, _ = requirements(memory)
    _check_fit(needs, size, offset)
    found = struct("VkMemoryHostPointerPropertiesEXT")
    question = context.device, handle_type, start, found
    call(context.vk, "vkGetMemoryHostPointerPropertiesEXT", *question, refusal=refusal)
    memory_type = context.physical.memory_type(
        needs.memoryTypeBits & found.memoryTypeBits, host_visible=True, shared=False
    )
    if context.physical.memory_types[memory_type] & MAPPABLE != MAPPABLE:
        raise Unsupported("the Vulkan driver would not keep imported host memory coherent")
    allocation = Allocation(context, 0, size, memory_type, False, (), offset)
    source = struct("VkImportMemoryHostPointerInfoEXT", handleType=handle_type, pHostPointer=start)
    _allocate(memory, allocation, source, owner, refusal=refusal)
    _bind(memory, allocation)
    return allocation
