"""slangpy's buffers, textures and tensors, on its own Vulkan device and queue."""

from typing import Any

import numpy as np
import slangpy

from .. import VulkanBuffer, VulkanDevice, VulkanImage
from .._apis.vulkan import generated as c
from .._apis.vulkan.binding import device_functions, instance_functions
from .._apis.vulkan.physical import PhysicalDevice
from .._core.errors import Unsupported
from .._core.ffi import ffi
from .._core.layout import c_strides
from .._core.vulkan_natives import MEMORY_EXTENSION, SEMAPHORE_EXTENSION

# The `VkImageLayout` of each state that a texture can rest in between slangpy's command buffers.
_LAYOUTS = {
    "general": 1,
    "unordered_access": 1,
    "render_target": 2,
    "depth_write": 3,
    "depth_read": 4,
    "shader_resource": 5,
    "copy_source": 6,
    "resolve_source": 6,
    "copy_destination": 7,
    "resolve_destination": 7,
}
# Without a `default_state`, the first of these usages decides it.
_STATE_BY_USAGE = {
    "shader_resource": "shader_resource",
    "unordered_access": "unordered_access",
    "render_target": "render_target",
    "depth_stencil": "depth_write",
}
_devices: dict[int, VulkanDevice] = {}


def device(obj: Any) -> VulkanDevice | None:
    if not isinstance(obj, slangpy.Device):
        return None
    if obj.info.type != slangpy.DeviceType.vulkan:
        raise Unsupported(
            f"This slangpy device uses {obj.info.api_name}. Create it with type=slangpy.DeviceType.vulkan."
        )
    instance, physical, handle = (native.value for native in obj.native_handles)
    if handle not in _devices:
        _devices[handle] = _adopt_device(instance, physical, handle)
        obj.register_device_close_callback(lambda _: _devices.pop(handle).close())
    return _devices[handle]


def _adopt_device(instance: int, physical_handle: int, handle: int) -> VulkanDevice:
    """slangpy does not give its queue, but always takes the first that can both draw and compute."""
    vk = instance_functions(instance)
    physical = PhysicalDevice(vk, instance, physical_handle)
    both = c.QUEUE_GRAPHICS_BIT | c.QUEUE_COMPUTE_BIT
    family = next(index for index, flags in enumerate(physical.queue_families) if flags & both == both)
    queue = ffi.new("uint64_t *")
    device_functions(vk, handle).GetDeviceQueue(handle, family, 0, queue)
    return VulkanDevice(
        *(instance, physical_handle, handle, queue[0], family),
        extensions=physical.extensions & {MEMORY_EXTENSION, SEMAPHORE_EXTENSION},
        features=VulkanDevice.FEATURES,
        api_version=(1, 2),
    )


def _resting_layout(description: Any) -> int:
    state = description.default_state.name
    if state == "undefined":
        used = (
            state
            for usage, state in _STATE_BY_USAGE.items()
            if description.usage & getattr(slangpy.TextureUsage, usage)
        )
        state = next(used, "copy_source")
    if state not in _LAYOUTS:
        raise Unsupported(f"A texture whose default_state is {state} cannot be shared.")
    return _LAYOUTS[state]


def _image(texture: Any) -> VulkanImage:
    kinds = slangpy.TextureType
    if texture.type not in (kinds.texture_2d, kinds.texture_3d):
        raise Unsupported(f"A slangpy {texture.type.name} cannot be shared. 2D and 3D textures can.")
    size = (texture.width, texture.height, texture.depth)
    return VulkanImage(
        device(texture.device),
        texture.native_handle.value,
        size if texture.type == kinds.texture_3d else size[:2],
        slangpy.get_format_info(texture.format).vk_format,
        layout=_resting_layout(texture.desc),
    )


def _tensor(tensor: Any) -> object:
    shape = tuple(tensor.shape)
    if tensor.offset or tuple(tensor.strides) != c_strides(shape, 1):
        raise ValueError("This slangpy Tensor is a view. Share the tensor that it is a view of.")
    element, stride = tensor.dtype, tensor.dtype.buffer_layout.stride
    scalar = getattr(getattr(element, "slang_scalar_type", None), "name", "")
    # A structure's bytes are an axis of their own.
    dtype = np.dtype(scalar if scalar in np.sctypeDict and scalar not in ("bool", "void") else np.uint8)
    count = stride // dtype.itemsize
    return tensor.storage, {"shape": (*shape, count) if count > 1 else shape, "dtype": dtype}


def native(obj: Any) -> object:
    if isinstance(obj, slangpy.Buffer):
        return VulkanBuffer(device(obj.device), obj.native_handle.value, obj.size)
    if isinstance(obj, slangpy.Texture):
        return _image(obj)
    return _tensor(obj) if isinstance(obj, slangpy.Tensor) else None
