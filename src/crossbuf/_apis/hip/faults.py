"""What HIP's releases are known to get wrong. Sources are in ROCm's clr repository, unless they say Mesa.

`affects` looks only at `release`, which a context and its driver both have.
"""

from ..._core.driver_faults import DriverFault
from ..._core.handles import WINDOWS

NEEDS_GLOBAL_MESA = DriverFault(
    who="HIP on Linux",
    symptom="follows a null pointer unless Mesa's GLX interop functions are global symbols",
    source="rocglinterop.cpp Init; hip_gl.cpp hipGLGetDevices",
    response="makes them global, and registers nothing if they are still missing",
    affects=lambda context: not WINDOWS,
)
ONE_GL_CONTEXT = DriverFault(
    who="HIP",
    symptom="sets up sharing with OpenGL once per process, even if that fails",
    source="hip_gl.cpp setupGLInteropOnce",
    response="registers only for the first device and GLX or WGL context to share",
    affects=lambda context: True,
)
UNMAP_COUNTS_IN_8_BITS = DriverFault(
    who="HIP 7, in its later releases,",
    symptom="fails to unmap 256 or more objects in one call",
    source="hip_gl.cpp hipGraphicsUnmapResources",
    response="unmaps at most 255 in a call",
    affects=lambda context: context.release >= (7, 0),
)
BUFFER_SIZE_IN_32_BITS = DriverFault(
    who="HIP",
    symptom="reads an OpenGL buffer's size as a 32-bit integer",
    source="hip_gl.cpp hipGraphicsGLRegisterBuffer",
    response="registers only buffers smaller than 2 GiB",
    affects=lambda context: True,
)
MESA_MOVES_BUFFER = DriverFault(
    who="Mesa's radeonsi",
    symptom="may move a buffer when HIP registers it, and leave its mapping behind",
    source="Mesa's si_texture.c si_texture_get_handle",
    response="registers no mapped buffer",
    affects=lambda context: not WINDOWS,
)
REGISTER_FLAGS_MISREAD = DriverFault(
    who="HIP, in releases made before December 2025,",
    symptom="takes the surface flag of a registration for OpenCL's read-only one",
    source="hip_gl.cpp hipGraphicsGLRegisterImage",
    response="registers with no flags",
    affects=lambda context: True,
)
# The repair came in 6.1.2, whose version number does not say which 6.1 it is.
IMAGE_COPY_IGNORES_OFFSET = DriverFault(
    who="HIP before 6.2",
    symptom="may copy the wrong bytes between an image and the middle of an allocation",
    source="hip_memory.cpp ihipMemcpyDtoAValidate",
    response="uses its images only from HIP 6.2",
    affects=lambda context: context.release < (6, 2),
)
PINNED_TARGET_MISREAD = DriverFault(
    who="HIP 6.1",
    symptom="looks for the pinned target of a 3D copy in the field for device memory",
    source="hip_memory.cpp ihipCopyMemParamSet",
    response="gives the address in both fields",
    affects=lambda context: context.release == (6, 1),
)
MAPPING_OFFSET_IGNORED = DriverFault(
    who="HIP",
    symptom="copies from the start of imported memory, whatever the mapping's offset",
    source="hip_memory.cpp hipExternalMemoryGetMappedBuffer",
    response="maps from the start, and adds the offset itself",
    affects=lambda context: True,
)
NO_SEMAPHORES = DriverFault(
    who="HIP on Linux",
    symptom="imports no semaphores, and aborts when asked to if it was built with assertions",
    source="rocdevice.hpp importExtSemaphore",
    response="waits on the host",
    affects=lambda context: not WINDOWS,
)
ELEMENTS_MISREPORTED = DriverFault(
    who="HIP",
    symptom="describes a registered image of half floats or normalised 16-bit integers as one of bytes",
    source="hip_conversions.hpp getCL2hipArrayFormat",
    response="checks only an array's extent and channels",
    affects=lambda context: True,
)
QUERY_SPOILS_LATER_CAPTURE = DriverFault(
    who="HIP from 6",
    symptom="invalidates a stream's capture at a query of an event that was recorded there before it began",
    source="hip_event.cpp ihipEventQuery",
    response="asks about the stream first",
    affects=lambda context: context.release >= (6, 0),
)

FAULTS = (
    NEEDS_GLOBAL_MESA,
    ONE_GL_CONTEXT,
    UNMAP_COUNTS_IN_8_BITS,
    BUFFER_SIZE_IN_32_BITS,
    MESA_MOVES_BUFFER,
    REGISTER_FLAGS_MISREAD,
    IMAGE_COPY_IGNORES_OFFSET,
    PINNED_TARGET_MISREAD,
    MAPPING_OFFSET_IGNORED,
    NO_SEMAPHORES,
    ELEMENTS_MISREPORTED,
    QUERY_SPOILS_LATER_CAPTURE,
)
