"""CUDA's part in the `registered` route."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from ..._core.errors import DriverError, Unsupported, null_handle
from ..._core.ffi import address, ffi
from ..._core.natives import GL_RENDERBUFFER, GL_TEXTURE_2D, GL_TEXTURE_3D, GL_TEXTURE_RECTANGLE
from ..._core.protocol import Context, Memory, Registrar
from .binding import call, create, cu
from .memory import Array, CudaMemory, Linear

if TYPE_CHECKING:
    from .context import CudaContext

# Cube maps and array textures map as one array per face or layer, not as one image.
_TARGETS = (GL_TEXTURE_2D, GL_TEXTURE_RECTANGLE, GL_TEXTURE_3D, GL_RENDERBUFFER)
_MAX_GL_DEVICES = 16
_REMEDY = (
    "run OpenGL on that GPU too (on a hybrid laptop set __NV_PRIME_RENDER_OFFLOAD=1 and "
    "__GLX_VENDOR_LIBRARY_NAME=nvidia; in a container add `graphics` to NVIDIA_DRIVER_CAPABILITIES); "
    "WSL2 and some remote desktops have no such sharing"
)


def devices_for_gl() -> list[int]:
    """The CUDA devices that run the current GL context."""
    count, devices = call(cu.cuGLGetDevices, _MAX_GL_DEVICES, cu.CUGLDeviceList.CU_GL_DEVICE_LIST_ALL)
    return [int(device) for device in devices[:count]]


class CudaRegistrar(Registrar):
    def __init__(self, context: "CudaContext") -> None:
        self._context = context

    def obstacle(self, graphics: Context) -> str | None:
        context = self._context
        try:
            with context.current():
                devices = devices_for_gl()
        except DriverError as error:
            return f"{graphics} cannot share with {context}, as {error}; {_REMEDY}"
        if int(context.device) in devices:
            return None
        advice = f'use "cuda:{devices[0]}"' if devices else _REMEDY
        return f"{graphics} and {context} are different devices; {advice}"

    def register(self, memory: Memory) -> Memory:
        context = self._context
        name, target = memory.gl_object()
        if target and target not in _TARGETS:
            raise Unsupported("CUDA does not map a cube face or an array texture as one image")
        with context.current():
            if target:
                flags = cu.CUgraphicsRegisterFlags.CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST
                resource = int(create(cu.cuGraphicsGLRegisterImage, name, target, flags))
            else:
                resource = int(create(cu.cuGraphicsGLRegisterBuffer, name, 0))
        # Unregistering is a GL call too, so the GL context owns the lease.
        lease = context.lease("registration", cu.cuGraphicsUnregisterResource, resource, owner=memory.context)
        view = (
            Array(context, memory.layout, None, lease) if target else Linear(context, memory.layout, 0, lease)
        )
        view.resource, view.stable = resource, False
        return view

    def acquire(self, views: Sequence[Memory], queue: int) -> None:
        with self._context.current():
            for view in self._pass(cu.cuGraphicsMapResources, views, queue, mapped=True):
                if isinstance(view, Array):
                    view.handle = create(cu.cuGraphicsSubResourceGetMappedArray, view.resource, 0, 0)
                else:
                    view.offset = int(call(cu.cuGraphicsResourceGetMappedPointer, view.resource)[0])
                    if not view.offset:
                        raise null_handle("cuda", "cuGraphicsResourceGetMappedPointer")

    def release(self, views: Sequence[Memory], queue: int) -> None:
        with self._context.current():
            self._pass(cu.cuGraphicsUnmapResources, views, queue, mapped=False)

    def _pass(self, function: object, views: Sequence[Memory], stream: int, mapped: bool) -> list[CudaMemory]:
        due = [view for view in cast("Sequence[CudaMemory]", views) if view.mapped != mapped]
        if due:
            resources = ffi.new("uintptr_t[]", [view.resource for view in due])
            call(function, len(due), address(resources), stream)
            for view in due:
                view.mapped = mapped
        return due
