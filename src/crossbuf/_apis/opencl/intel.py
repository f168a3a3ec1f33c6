"""What Intel's GPU runtime needs before it is asked anything about OpenGL."""

import ctypes
import re
import sys
from typing import Any

import pyopencl as cl

from ..._core.protocol import Context

_VENDOR_ID = 0x8086
_OLDEST_MESA = 24


def is_intel_gpu(device: Any) -> bool:
    return bool(device.vendor_id == _VENDOR_ID and device.type & cl.device_type.GPU)


def prepare_for_gl(device: Any, graphics: Context) -> str | None:
    """Why no sharing call may be made, if so. The runtime calls what it looks up without checking it."""
    if sys.platform != "linux" or not is_intel_gpu(device):
        return None
    # It wants Mesa's interop functions, which older versions do not give out.
    mesa = re.search(r"Mesa (\d+)\.", graphics.driver)
    if not mesa or int(mesa[1]) < _OLDEST_MESA:
        return f"Intel's OpenCL shares only with Mesa {_OLDEST_MESA} or newer, and this is {graphics.driver}"
    # It looks for OpenGL's functions among the process's global symbols.
    assert graphics.gl_handles is not None
    for name in ("libGL.so.1", "libEGL.so.1") if graphics.gl_handles.system == "egl" else ("libGL.so.1",):
        try:
            ctypes.CDLL(name, ctypes.RTLD_GLOBAL)
        except OSError as error:
            return f"Intel's OpenCL needs {name} to share with OpenGL ({error})"
    return None
