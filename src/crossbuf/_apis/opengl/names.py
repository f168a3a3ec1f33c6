"""Makes the names of crossbuf's own OpenGL objects."""

from typing import TYPE_CHECKING

from ..._core.ffi import Functions
from ..._core.lease import Lease

if TYPE_CHECKING:
    from .context import GLContext

_CALLS = {
    "buffer": ("GenBuffers", "DeleteBuffers"),
    "texture": ("GenTextures", "DeleteTextures"),
    "framebuffer": ("GenFramebuffers", "DeleteFramebuffers"),
    "memory object": ("CreateMemoryObjectsEXT", "DeleteMemoryObjectsEXT"),
    "semaphore": ("GenSemaphoresEXT", "DeleteSemaphoresEXT"),
}


def new_name(
    context: "GLContext", kind: str, *needs: object, table: Functions | None = None
) -> tuple[int, Lease]:
    """A name, and the lease that deletes it. An extension's functions are in its `table`."""
    calls, (make, delete) = table or context.gl, _CALLS[kind]
    name = context.gl.generate(make, calls)
    return name, Lease(context, f"opengl {kind}", lambda: getattr(calls, delete)(1, [name]), *needs)
