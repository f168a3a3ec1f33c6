"""HIP's part in the `registered` route."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from ..._core.errors import DriverError, Unsupported
from ..._core.ffi import ffi
from ..._core.handles import WINDOWS
from ..._core.natives import GL_RENDERBUFFER
from ..._core.protocol import Context, Memory
from ..streamed.memory import Array, DeviceMemory
from ..streamed.registration import GLRegistrar
from .declarations import hipGLDeviceListAll

if TYPE_CHECKING:
    from .context import HipContext

_REMEDY = "run OpenGL on that GPU too (with Mesa, choose it by DRI_PRIME)"
# HIP reads a buffer's size as a GLint.
_LARGEST_BUFFER = 2**31 - 1


class HipRegistrar(GLRegistrar):
    # A map calls glFinish, and an unmap waits for the stream.
    blocks = release_waits = True
    _context: "HipContext"
    # The first hipGLGetDevices joins the current device and GL context for good, even if it fails.
    _joined: ClassVar[tuple[Context, Context] | None] = None
    _joining = threading.Lock()

    def obstacle(self, graphics: Context) -> str | None:
        context = self._context
        if graphics.gl_handles is None or graphics.gl_handles.system == "egl":
            return "HIP cannot register objects of an EGL context; create the context with GLX"
        apart = f"{graphics} and {context} are different devices; {_REMEDY}"
        if self._known_apart(graphics):
            return apart
        with self._joining:
            device, joined = HipRegistrar._joined = HipRegistrar._joined or (context, graphics)
        if joined is not graphics:
            return "HIP registers objects of one OpenGL context per process, and another came first"
        if device is not context:
            return f"HIP shares with OpenGL on one device per process, and {device} came first"
        try:
            return None if context.ordinal in self._devices_for_gl() else apart
        except DriverError as error:
            return f"{graphics} cannot share with {context}, as {error}; {_REMEDY}"

    def _known_apart(self, graphics: Context) -> bool:
        ours, theirs = self._context.identity, graphics.identity
        # On Windows a UUID may not be a PCI address.
        comparable = bool(ours.luid and theirs.luid) if WINDOWS else theirs.known
        return comparable and not ours.matches(theirs)

    def _devices_for_gl(self) -> list[int]:
        """Without this call, registration fails with "invalid argument"."""
        calls = self._context.calls
        # The capacity also limits the devices that are searched.
        devices, count = ffi.new("int[]", calls.device_count()), ffi.new("unsigned *")
        with self._context.current():
            calls.call("GLGetDevices", count, devices, len(devices), hipGLDeviceListAll)
        return list(devices[0 : count[0]])

    def register(self, memory: Memory) -> DeviceMemory:
        target = memory.gl_object().target
        if target == GL_RENDERBUFFER or (target and memory.layout.channels == 3):
            raise Unsupported("HIP registers neither renderbuffers nor images of three channels")
        if target:
            self._context.calls.check_arrays()
        if not target and memory.layout.nbytes > _LARGEST_BUFFER:
            raise Unsupported("HIP registers only buffers smaller than 2 GiB")
        # HIP looks at the object from a GL context of its own.
        memory.context.finish(memory.context.default_queue)
        return super().register(memory)

    def _find_array(self, view: Array) -> None:
        # Each query makes a new view of the image, which outlasts the map and is ours to destroy.
        if view.dependent is None:
            super()._find_array(view)
            lease = self._context.lease("array", self._calls.destroy_array, view.handle, view.lease)
            view.dependent = view.handle, view.handle, lease

    def release(self, views: Sequence[Memory], queue: int) -> None:
        with self._context.current():
            # The unmap's own wait has no time limit, and ignores Ctrl-C.
            self._context.wait_while_current(queue)
            self._pass(self._calls.unmap, views, queue, mapped=False)
