"""What OpenGL drivers are known to get wrong."""

import os
import re
from typing import TYPE_CHECKING

from ..._core.driver_faults import DriverFault

if TYPE_CHECKING:
    from .context import GLContext


def _mesa_major(context: "GLContext") -> int:
    """0 if the driver is not Mesa's."""
    found = re.search(r"\bMesa (\d+)\.", context.gl.version_text)
    return int(found[1]) if found else 0


def _is_mesa(context: "GLContext") -> bool:
    return _mesa_major(context) > 0


def _is_zink(context: "GLContext") -> bool:
    return context.name.startswith("zink")


def _is_angle(context: "GLContext") -> bool:
    return context.name.startswith("ANGLE")


MESA_ES_REFUSES_EXTERNAL_OBJECTS = DriverFault(
    who="Mesa with OpenGL ES before 3.2",
    symptom="lists GL_EXT_memory_object and GL_EXT_semaphore, but refuses their functions",
    source="Mesa's EXT_external_objects.xml, which gives them to ES from 3.2 on",
    response="imports nothing into such a context",
    affects=lambda context: _is_mesa(context) and context.gl.es and context.gl.version < (3, 2),
)
MESA_NEEDS_THE_MEMORY_OBJECT = DriverFault(
    who="Mesa 22",
    symptom="crashes on reading a buffer whose memory object was deleted",
    source="a run on llvmpipe 22.3",
    response="deletes a memory object last, on every driver",
    affects=lambda context: _mesa_major(context) == 22,
)
MESA_FENCES_NO_EMPTY_BATCH = DriverFault(
    who="Mesa on a GPU, or as Zink,",
    symptom="applies a semaphore's wait to the next batch of work, and a fence alone starts no batch",
    source="Mesa's zink_fence_server_sync and zink_flush",
    response="queues a small copy between the wait and a fence, on every driver",
    affects=lambda context: _is_zink(context) or (_is_mesa(context) and not context.software),
)
IMPORT_OFFSET_IGNORED = DriverFault(
    who="Mesa's Zink or software renderer",
    symptom="ignores an offset into imported memory",
    source="Mesa's zink_resource_from_memobj, and runs on llvmpipe and Zink",
    response="imports only what starts at offset 0",
    affects=lambda context: _is_zink(context) or (_is_mesa(context) and context.software),
)
LLVMPIPE_CANNOT_IMPORT_UDMABUF = DriverFault(
    who="Mesa 26's llvmpipe, where /dev/udmabuf can be opened,",
    symptom="cannot import lavapipe's opaque descriptors, which are then dma-bufs",
    source="runs on Mesa 26.2 with and without that device",
    response="imports no memory into it",
    affects=lambda context: (
        context.name.startswith("llvmpipe")
        and _mesa_major(context) >= 26
        and os.access("/dev/udmabuf", os.R_OK | os.W_OK)
    ),
)
MESA_LACKS_RASTERIZER_DISCARD = DriverFault(
    who="Mesa with a forced version and no transform feedback, as Zink on SwiftShader,",
    symptom="refuses GL_RASTERIZER_DISCARD, which OpenGL 3.0 requires",
    source="runs on Zink 22.3 and 25.0",
    response="does not ask about it before a blit",
    affects=lambda context: (
        _is_mesa(context) and not context.gl.es and "GL_EXT_transform_feedback" not in context.gl.extensions
    ),
)
ZINK_WAITS_ONLY_ONCE = DriverFault(
    who="Zink in Mesa 22",
    symptom="honours only the first wait for an imported semaphore",
    source="Mesa 22.3's zink_fence_server_sync, which gives the semaphore away, and a run",
    response="waits on the host",
    affects=lambda context: _is_zink(context) and _mesa_major(context) <= 22,
)
ZINK_HOST_ACCESS_IGNORES_SEMAPHORES = DriverFault(
    who="Zink",
    symptom="lets glGetBufferSubData and glBufferSubData overtake a semaphore's wait",
    source="Mesa's zink_buffer_map, which waits only for Zink's own work, and a run on 25.0",
    response="waits on the host",
    affects=_is_zink,
)
ZINK_FENCES_NO_FLUSHED_WORK = DriverFault(
    who="Zink before Mesa 25",
    symptom="passes a fence or glFinish at once if the work before it has been flushed",
    source="Mesa 22.3's zink_flush, which records no submit count then, and runs; 25.0 records it",
    response="queues a small copy before each fence",
    affects=lambda context: _is_zink(context) and _mesa_major(context) < 25,
)
ANGLE_IMPORTS_ONLY_2D_TEXTURES = DriverFault(
    who="ANGLE",
    symptom="reports success for a buffer or 3D texture on imported memory, and gives it no storage",
    source="a run on Chromium 150's ANGLE",
    response="checks what each import made",
    affects=_is_angle,
)
ANGLE_MOVES_MAPPED_BUFFERS = DriverFault(
    who="ANGLE",
    symptom="gives a busy buffer fresh storage when it is overwritten, even under a persistent mapping",
    source="a run on Chromium 150's ANGLE",
    response="maps no buffer for longer than a block",
    affects=_is_angle,
)

FAULTS = (
    MESA_ES_REFUSES_EXTERNAL_OBJECTS,
    MESA_NEEDS_THE_MEMORY_OBJECT,
    MESA_FENCES_NO_EMPTY_BATCH,
    IMPORT_OFFSET_IGNORED,
    LLVMPIPE_CANNOT_IMPORT_UDMABUF,
    MESA_LACKS_RASTERIZER_DISCARD,
    ZINK_WAITS_ONLY_ONCE,
    ZINK_HOST_ACCESS_IGNORES_SEMAPHORES,
    ZINK_FENCES_NO_FLUSHED_WORK,
    ANGLE_IMPORTS_ONLY_2D_TEXTURES,
    ANGLE_MOVES_MAPPED_BUFFERS,
)
# With any of these, the driver's semaphores are not used.
BROKEN_SEMAPHORES = (ZINK_WAITS_ONLY_ONCE, ZINK_HOST_ACCESS_IGNORES_SEMAPHORES)
