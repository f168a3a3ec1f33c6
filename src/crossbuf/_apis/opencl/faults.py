"""What OpenCL runtimes are known to get wrong."""

import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import pyopencl as cl

from ..._core.context import Context
from ..._core.driver_faults import DriverFault
from ..._core.gl_symbols import expose_gl
from ..._core.memory import GLObject, Memory

# A runtime is known by its platform's name. A device's vendor would not do: rusticl gives the GPU's.


def _is_intel(device: Any) -> bool:
    """Intel's runtime for the CPU is another program, whose platform may have the same name."""
    return bool(device.platform.name.startswith("Intel(R) OpenCL") and device.type & cl.device_type.GPU)


def _is_intel_on_linux(device: Any) -> bool:
    return sys.platform == "linux" and _is_intel(device)


def _is_early_intel(device: Any) -> bool:
    """The version looks like 23.43.027642. Runtimes before 23.13 do not offer to share."""
    version = tuple(map(int, re.findall(r"\d+", device.driver_version)[:2]))
    return _is_intel_on_linux(device) and (23, 13) <= version < (24, 13)


def _is_rusticl(device: Any) -> bool:
    return bool(device.platform.name.startswith("rusticl"))


def _is_rusticl_on_zink(device: Any) -> bool:
    return _is_rusticl(device) and bool(device.name.startswith("zink"))


def _is_rocm(device: Any) -> bool:
    return sys.platform == "linux" and bool(
        device.platform.name.startswith("AMD Accelerated Parallel Processing")
    )


def _shares_through_mesa(device: Any) -> bool:
    return _is_intel_on_linux(device) or _is_rusticl(device) or _is_rocm(device)


def _is_pocl(device: Any) -> bool:
    return bool(device.platform.name.startswith("Portable Computing Language"))


def _on(runtime: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda context: runtime(context.cl_device)


INTEL_NULL_CALL = DriverFault(
    who="Intel's OpenCL 23.13 to 24.09 on Linux",
    symptom="calls a null pointer when it registers an OpenGL buffer",
    source="compute-runtime 23.43, gl_buffer_linux.cpp createSharedGlBuffer",
    response="registers nothing before version 24.13",
    affects=_on(_is_early_intel),
)
INTEL_GLOBAL_GL = DriverFault(
    who="Intel's OpenCL on Linux",
    symptom="looks for OpenGL among the process's global symbols, and calls them unchecked",
    source="compute-runtime 24.13, gl_sharing_linux.cpp initGLFunctions",
    response="makes them global, and registers only if they are there",
    affects=_on(_is_intel_on_linux),
)
INTEL_SHORT_WAIT = DriverFault(
    who="Intel's OpenCL",
    symptom="stops waiting for OpenGL after a second, and reports success",
    source="compute-runtime 24.13, gl_sharing_linux.cpp flushObjectsAndWait",
    response="waits on the host in spite of cl_khr_gl_event",
    affects=_on(_is_intel),
)
INTEL_HOST_COPY = DriverFault(
    who="Intel's OpenCL",
    symptom="copies host memory unless its address and size are multiples of 64",
    source="compute-runtime 24.13, buffer.cpp checkMemory",
    response="probes every runtime at the memory's own alignment and size",
    affects=_on(_is_intel),
)
ROCM_GLOBAL_GL = DriverFault(
    who="ROCm's OpenCL",
    symptom="looks for Mesa's interop functions among the process's global symbols",
    source="clr 6.2, rocglinterop.cpp Init",
    response="makes them global, and registers only if they are there",
    affects=_on(_is_rocm),
)
RUSTICL_GLOBAL_GL = DriverFault(
    who="rusticl",
    symptom="looks for EGL and GLX among the process's global symbols",
    source="Mesa, rusticl/core/gl.rs XPlatManager",
    response="makes them global, and registers only if they are there",
    affects=_on(_is_rusticl),
)
MESA_MOVES_BUFFER = DriverFault(
    who="Mesa",
    symptom="may move a buffer when OpenCL registers it, and leave its mapping behind",
    source="a run of rusticl on Zink 26.2",
    response="registers no mapped buffer",
    affects=_on(_shares_through_mesa),
)
ZINK_LOSES_BUFFER = DriverFault(
    who="rusticl on Zink",
    symptom="cuts a registered buffer off from OpenGL's shaders, vertex fetch and pixel transfers",
    source="a run of Mesa 26.2",
    response="registers only buffers that it copies to and from other buffers",
    affects=_on(_is_rusticl_on_zink),
)
ZINK_FIRST_LAYER = DriverFault(
    who="rusticl on Zink",
    symptom="finds only the first layer of a 3D or array texture",
    source="a run of Mesa 26.2",
    response="registers neither",
    affects=_on(_is_rusticl_on_zink),
)
POCL_LATE_ALLOCATION = DriverFault(
    who="PoCL",
    symptom="allocates memory at its first use, and ends the process if there is none",
    source="a run of PoCL 3.1 under RLIMIT_AS",
    response="has every CPU runtime allocate at once",
    affects=_on(_is_pocl),
)

FAULTS = (
    INTEL_NULL_CALL,
    INTEL_GLOBAL_GL,
    INTEL_SHORT_WAIT,
    INTEL_HOST_COPY,
    ROCM_GLOBAL_GL,
    RUSTICL_GLOBAL_GL,
    MESA_MOVES_BUFFER,
    ZINK_LOSES_BUFFER,
    ZINK_FIRST_LAYER,
    POCL_LATE_ALLOCATION,
)


def faults_in_registering(memory: Memory, gl: GLObject) -> Iterator[DriverFault]:
    """The rows that forbid registering this object, on the runtimes that have them."""
    if gl.target:
        if memory.layout.whole.depth > 1:
            yield ZINK_FIRST_LAYER
        return
    if gl.mapped:
        yield MESA_MOVES_BUFFER
    # An image's staging buffer is filled by pixel transfers, which Zink does with shaders.
    if not memory.is_staging or memory.layout.image:
        yield ZINK_LOSES_BUFFER


# The first Mesa whose eglGetProcAddress and glXGetProcAddress give out its interop functions.
_MESA_WITH_LOOKUP = 24


def prepare_for_gl(device: Any, graphics: Context) -> str | None:
    """Let the device's runtime find OpenGL. If a reason is returned, no sharing call may be made."""
    assert graphics.gl_handles is not None
    egl = graphics.gl_handles.system == "egl"
    library, lookup = ("libEGL.so.1", "eglGetProcAddress") if egl else ("libGL.so.1", "glXGetProcAddress")
    if _is_early_intel(device):
        return str(INTEL_NULL_CALL)
    if _is_intel_on_linux(device):
        symbols = [lookup, "glGetString"]
        return _expose(INTEL_GLOBAL_GL, graphics, _MESA_WITH_LOOKUP, [library, "libGL.so.1"], symbols)
    if _is_rusticl(device):
        return _expose(RUSTICL_GLOBAL_GL, graphics, _MESA_WITH_LOOKUP, [library], [lookup])
    if _is_rocm(device):
        system = graphics.gl_handles.system.upper()
        symbols = [f"MesaGLInterop{system}{call}" for call in ("QueryDeviceInfo", "ExportObject")]
        reason = _expose(ROCM_GLOBAL_GL, graphics, 0, [library, f"lib{system}_mesa.so.0"], symbols)
        return f"{reason}; use a GLX context" if reason and egl and "Mesa" in graphics.driver else reason
    return None


def _expose(
    fault: DriverFault, graphics: Context, oldest_mesa: int, libraries: list[str], symbols: list[str]
) -> str | None:
    # These runtimes give the context to Mesa's functions, which would take another vendor's for their own.
    # The vendor may be "Mesa" too, as in "Mesa 4.6 (Core Profile) Mesa 26.2.6".
    versions = re.findall(r"Mesa (\d+)\.", graphics.driver)
    if not versions or int(versions[-1]) < oldest_mesa:
        needed = f"Mesa {oldest_mesa} or newer" if oldest_mesa else "Mesa"
        return f"{fault.who} shares only with {needed}, and this is {graphics.driver}"
    if missing := expose_gl(libraries, symbols):
        return f"{fault}; this process has no {' or '.join(missing)}"
    return None
