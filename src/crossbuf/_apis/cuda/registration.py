"""CUDA's part in the `registered` route."""

from typing import TYPE_CHECKING

from ..._core.context import Context
from ..._core.errors import DriverError
from ..._core.natives import GL_RENDERBUFFER
from ..streamed.registration import GLRegistrar
from .binding import call, cu, initialise

if TYPE_CHECKING:
    from .context import CudaContext

_MAX_GL_DEVICES = 16
_REMEDY = (
    "run OpenGL on that GPU too (on a hybrid laptop set __NV_PRIME_RENDER_OFFLOAD=1 and "
    "__GLX_VENDOR_LIBRARY_NAME=nvidia; in a container add `graphics` to NVIDIA_DRIVER_CAPABILITIES); "
    "WSL2 and some remote desktops have no such sharing"
)


def devices_for_gl() -> list[int]:
    """The CUDA devices that run the current GL context. Asking needs no CUDA context."""
    initialise()
    count, devices = call(cu.cuGLGetDevices, _MAX_GL_DEVICES, cu.CUGLDeviceList.CU_GL_DEVICE_LIST_ALL)
    return [int(device) for device in devices[:count]]


class CudaRegistrar(GLRegistrar):
    targets = (*GLRegistrar.targets, GL_RENDERBUFFER)
    _context: "CudaContext"

    def obstacle(self, graphics: Context) -> str | None:
        context = self._context
        try:
            devices = devices_for_gl()
        except DriverError as error:
            return f"{graphics} cannot share with {context}, as {error}; {_REMEDY}"
        if int(context.device) in devices:
            return None
        advice = f'use "cuda:{devices[0]}"' if devices else _REMEDY
        return f"{graphics} and {context} are different devices; {advice}"
