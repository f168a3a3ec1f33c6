"""Finds Vulkan devices, and opens crossbuf's own."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from typing import Any

from ..._core.context import Context, refuse_if_inherited
from ..._core.errors import DriverError, Unsupported
from ..._core.ffi import Functions, ffi
from ..._core.vulkan_natives import WANTED_EXTENSIONS
from . import generated as c
from .binding import NULL, create, device_functions, extension_names, instance_functions, listed, struct
from .context import VulkanContext
from .lifetime import OwnInstance, own_instance
from .physical import PhysicalDevice, packed_version

_VERSION = packed_version(1, 2)
_WORKING = c.QUEUE_GRAPHICS_BIT | c.QUEUE_COMPUTE_BIT
# The loader hides a driver that is not wholly conformant, such as MoltenVK, unless it is asked for it.
_PORTABILITY_ENUMERATION = "VK_KHR_portability_enumeration"
# Such a driver lists this, and then it has to be enabled.
_PORTABILITY_SUBSET = "VK_KHR_portability_subset"

_found: list[VulkanContext] = []
# By process, since a fork may find a lock held.
_finding: dict[int, threading.RLock] = {}


def _instance() -> tuple[Functions, int]:
    application = struct("VkApplicationInfo", pEngineName=ffi.new("char[]", b"crossbuf"), apiVersion=_VERSION)
    vk = instance_functions(0)
    portable = _PORTABILITY_ENUMERATION in extension_names(vk.EnumerateInstanceExtensionProperties, NULL)
    names = [ffi.new("char[]", _PORTABILITY_ENUMERATION.encode())] if portable else []
    info = struct(
        "VkInstanceCreateInfo",
        flags=c.INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR if portable else 0,
        pApplicationInfo=application,
        enabledExtensionCount=len(names),
        ppEnabledExtensionNames=names,
    )
    try:
        instance = create(vk, "vkCreateInstance", info, 0)
    except DriverError as error:
        raise Unsupported(
            f"Vulkan has no driver: {error}. Install your GPU's or, on Debian, mesa-vulkan-drivers."
        ) from error
    return instance_functions(instance), instance


def _opener(
    physical: PhysicalDevice, family: int, extensions: list[str], timeline: bool
) -> Callable[[], tuple[int, int]]:
    def open_device() -> tuple[int, int]:
        names = [ffi.new("char[]", name.encode()) for name in extensions]
        queues = struct(
            "VkDeviceQueueCreateInfo", queueFamilyIndex=family, queueCount=1, pQueuePriorities=[1.0]
        )
        info = struct(
            "VkDeviceCreateInfo",
            struct("VkPhysicalDeviceTimelineSemaphoreFeatures", timelineSemaphore=1) if timeline else None,
            queueCreateInfoCount=1,
            pQueueCreateInfos=queues,
            enabledExtensionCount=len(names),
            ppEnabledExtensionNames=names,
        )
        device = create(physical.vk_instance, "vkCreateDevice", physical.handle, info, 0)
        vk, queue = device_functions(physical.vk_instance, device), ffi.new("uint64_t *")
        vk.GetDeviceQueue(device, family, 0, queue)
        if owner := own_instance(physical.instance):
            owner.add_device(vk, device, queue[0])
        return device, queue[0]

    return open_device


def _own_context(physical: PhysicalDevice) -> VulkanContext:
    families = physical.queue_families
    family = max(range(len(families)), key=lambda index: (families[index] & _WORKING).bit_count())
    version = min(physical.api_version, _VERSION)
    timeline = version >= _VERSION
    # DRM modifiers need what Vulkan 1.2 made core.
    wanted = (*WANTED_EXTENSIONS, _PORTABILITY_SUBSET)
    extensions = [name for name in wanted if name in physical.extensions and (timeline or "drm" not in name)]
    opener = _opener(physical, family, extensions, timeline)
    features = ["timelineSemaphore"] if timeline else []
    return VulkanContext(physical, opener, family, extensions, features, version, lock=None, own=True)


def discover() -> list[VulkanContext]:
    """The devices of a new instance."""
    refuse_if_inherited("vulkan")
    vk_instance, instance = _instance()
    owner = OwnInstance(vk_instance, instance)
    found = []
    for handle in listed(vk_instance.EnumeratePhysicalDevices, "uint64_t", instance):
        with suppress(Unsupported):
            found.append(_own_context(PhysicalDevice(vk_instance, instance, handle)))
    if not found:
        raise Unsupported(
            "Vulkan has no device. Install your GPU's driver or, on Debian, mesa-vulkan-drivers."
        )
    owner.keep_until_exit()
    return found


def contexts() -> list[VulkanContext]:
    if not _found:
        with _finding.setdefault(os.getpid(), threading.RLock()):
            if not _found:
                _found.extend(discover())
    return _found


def choose(near: Context | None) -> Context:
    def preference(context: VulkanContext) -> tuple[bool, ...]:
        same_gpu = near is not None and context.identity.matches(near.identity)
        same_driver = near is not None and context.driver_uuid == near.driver_uuid
        return same_gpu, same_driver, context.physical.discrete, not context.software

    return max(contexts(), key=preference)


def users_context(
    handles: tuple[int, int, int, int],
    family: int,
    extensions: Iterable[str],
    features: Iterable[str],
    version: int,
    lock: AbstractContextManager[Any] | None,
) -> VulkanContext:
    instance, physical_handle, device, queue = handles
    if version < packed_version(1, 1):
        raise Unsupported("crossbuf needs a Vulkan instance and device of version 1.1 or later.")
    vk_instance = instance_functions(instance)
    if physical_handle not in listed(vk_instance.EnumeratePhysicalDevices, "uint64_t", instance):
        raise ValueError("physical_device is not one of the instance's.")
    physical = PhysicalDevice(vk_instance, instance, physical_handle)
    if family >= len(physical.queue_families):
        raise ValueError(f"{physical.name} has no queue family {family}.")
    if not physical.queue_families[family] & _WORKING:
        raise Unsupported(f"crossbuf needs a graphics or compute queue, and family {family} has neither.")
    version = min(version, physical.api_version)
    if unknown := set(extensions).intersection(WANTED_EXTENSIONS) - physical.extensions:
        raise ValueError(
            f"{physical.name} does not have {', '.join(sorted(unknown))}, so cannot have it enabled."
        )
    return VulkanContext(
        physical, lambda: (device, queue), family, extensions, features, version, lock, own=False
    )
