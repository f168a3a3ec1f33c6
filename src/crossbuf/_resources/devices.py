"""Devices, and the specs that name them."""

from typing import Any

from .. import _adapters, _apis
from .._adapters.protocols import stream_device
from .._core.context import Context
from .._core.errors import Unsupported
from .device import Device

DeviceSpec = Any


def _class_for(api: str) -> type[Device]:
    """Two APIs have a public subclass, through which users reach their raw handles."""
    if api == "vulkan":
        from .vulkan_device import VulkanDevice

        return VulkanDevice
    if api == "d3d12":
        from .d3d12_device import D3D12Device

        return D3D12Device
    return Device


def default_device(context: Context) -> Device:
    """The one `Device` that stands for the context's default queue."""
    if context.default_device is None:
        # A subclass's constructor takes the user's raw handles and makes a context, so it is skipped.
        made = object.__new__(_class_for(context.api))
        Device.__init__(made, context, context.default_queue)
        context.default_device = made
    return context.default_device  # type: ignore[no-any-return]


def resolve(spec: DeviceSpec, near: Context | None) -> Device:
    """The device that `spec` names. A bare name, such as `"cuda"`, prefers the GPU of `near`."""
    if isinstance(spec, Device):
        return spec
    if isinstance(spec, str):
        return default_device(_named(spec, near))
    if (found := _adapters.ask("device", spec)) is not None:
        context, queue = found
        return Device(context, queue, spec)
    if hasattr(spec, "__cuda_stream__") or hasattr(spec, "cuda_stream"):
        context, stream = stream_device(spec)
        return Device(context, stream, spec)
    raise TypeError(
        f'A device is a name such as "cuda", a crossbuf.Device, a pyopencl queue, a torch.device, a '
        f"CUDA stream or a wgpu device, not {type(spec).__name__}."
    )


def _named(spec: str, near: Context | None) -> Context:
    name, colon, index = spec.partition(":")
    if name not in _apis.NAMES or (colon and not (index.isascii() and index.isdigit())):
        raise ValueError(
            f'A device is one of {", ".join(_apis.NAMES)}, or numbered as in "cuda:1"; not {spec!r}.'
        )
    if not colon:
        return _apis.choose(name, near)
    contexts = _apis.load(name).contexts()
    if int(index) >= len(contexts):
        raise Unsupported(f"There is no device {spec}: {name} has {len(contexts)}.")
    return contexts[int(index)]


def device(spec: DeviceSpec, *, near: DeviceSpec = None) -> Device:
    """The device that `spec` names. Any function that takes a device also takes such a spec.

    Args:
        spec: `"cpu"`, `"opengl"` (the current context), `"vulkan"`, `"d3d12"`, `"cuda"`, `"hip"`,
            `"opencl"`, a numbered name such as `"cuda:1"`, or a library's own object: a
            `pyopencl.CommandQueue`, a `torch.device`, a CUDA or HIP stream, a `wgpu.GPUDevice`.
        near: A device whose GPU a bare name should prefer. `"opencl"` shares with `near`, or with
            the current OpenGL context, where its driver can.

    Raises:
        Unsupported: The API, its Python package or the numbered device is absent.
    """
    return resolve(spec, None if near is None else resolve(near, None)._context)


def egl_index(device: DeviceSpec) -> int:
    """The index of the EGL device that is `device`'s GPU, on which to make a headless OpenGL context.

    It is what moderngl's `device_index`, `MUJOCO_EGL_DEVICE_ID` and `EGL_DEVICE_ID` take. EGL numbers GPUs
    in its own order, and `CUDA_VISIBLE_DEVICES` has no effect on it.

    Raises:
        Unsupported: EGL has no such device.
    """
    return _apis.load("opengl").egl_index(resolve(device, None)._context)


def devices() -> list[Device]:
    """Every device present. OpenGL is among them while a context is current."""
    return [default_device(context) for name in _apis.NAMES for context in _apis.present(name)]
