"""HIP's part in the `registered` route."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from ..._core.context import Context
from ..._core.errors import DriverError, Unsupported
from ..._core.ffi import ffi
from ..._core.gl_symbols import expose_gl
from ..._core.handles import WINDOWS
from ..._core.memory import Memory
from ..._core.natives import GL_RENDERBUFFER
from ..._core.operations import Call, HandOver, undone_by_exit
from ..._core.program import execute
from ..streamed.memory import Array, DeviceMemory
from ..streamed.registration import GLRegistrar
from . import faults
from .declarations import hipGLDeviceListAll

if TYPE_CHECKING:
    from .context import HipContext

_REMEDY = "run OpenGL on that GPU too (with Mesa, choose it by DRI_PRIME)"
_LARGEST_BUFFER = 2**31 - 1
_MOST_IN_AN_UNMAP = 255
_MESA_LIBRARIES = ("libGL.so.1", "libGLX_mesa.so.0")
_MESA_SYMBOLS = ("MesaGLInteropGLXQueryDeviceInfo", "MesaGLInteropGLXExportObject")


class HipRegistrar(GLRegistrar):
    # A map calls glFinish, and an unmap waits for the stream.
    blocks = unmap_waits = True
    _context: "HipContext"
    # The device and the GL context of the first hipGLGetDevices.
    _joined: ClassVar[tuple[Context, Context] | None] = None
    _joining = threading.Lock()

    @property
    def moves_buffers(self) -> bool:  # type: ignore[override]
        return faults.MESA_MOVES_BUFFER in self._context.faults

    def obstacle(self, graphics: Context) -> str | None:
        context = self._context
        assert graphics.gl_handles is not None
        if (system := graphics.gl_handles.system) not in ("glx", "wgl"):
            return f"HIP cannot register objects of an {system.upper()} context; create the context with GLX"
        apart = f"{graphics} and {context} are different devices; {_REMEDY}"
        if self._known_apart(graphics):
            return apart
        if faults.NEEDS_GLOBAL_MESA in context.faults and (
            missing := expose_gl(_MESA_LIBRARIES, _MESA_SYMBOLS)
        ):
            return (
                f"{faults.NEEDS_GLOBAL_MESA}; no library here has {missing[0]}, so install Mesa's GLX driver"
            )
        with self._joining:
            device, joined = HipRegistrar._joined = HipRegistrar._joined or (context, graphics)
        if joined is not graphics:
            return f"{faults.ONE_GL_CONTEXT}; another OpenGL context came first"
        if device is not context:
            return f"{faults.ONE_GL_CONTEXT}; {device} came first"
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
        with self._context.current(), self._context.relaxed():
            calls.call("GLGetDevices", count, devices, len(devices), hipGLDeviceListAll)
        return list(devices[0 : count[0]])

    def register(self, memory: Memory) -> DeviceMemory:
        _, target, _, mapped = memory.gl_object()
        if mapped and self.moves_buffers:
            raise Unsupported(str(faults.MESA_MOVES_BUFFER))
        if target == GL_RENDERBUFFER or (target and memory.layout.channels == 3):
            raise Unsupported("HIP registers neither renderbuffers nor images of three channels")
        if target:
            self._context.calls.check_arrays()
        if not target and memory.layout.nbytes > _LARGEST_BUFFER:
            raise Unsupported(str(faults.BUFFER_SIZE_IN_32_BITS))
        # HIP looks at the object from a GL context of its own.
        execute(memory.context.emit_finish(memory.context.default_queue))
        return super().register(memory)

    def emit(self, views: Sequence[Memory], queue: int) -> HandOver:
        mapping = HandOver([], [])
        # See `faults.UNMAP_COUNTS_IN_8_BITS`.
        for start in range(0, len(views), _MOST_IN_AN_UNMAP):
            mapping = mapping.around(super().emit(views[start : start + _MOST_IN_AN_UNMAP], queue))
        # The unmap's own wait has no time limit, and ignores Ctrl-C.
        return mapping.around(undone_by_exit([], self._context.emit_wait(queue)))

    def _queries(self, view: DeviceMemory) -> list[Call]:
        # Each query of an image makes a new array, which outlasts the map. So only the inspection asks.
        return [] if view.image else super()._queries(view)

    def _inspect(self, view: DeviceMemory) -> None:
        if isinstance(view, Array):
            context = self._context
            with context.current():
                array = context.calls.create("GraphicsSubResourceGetMappedArray", view.resource, 0, 0)
            view.dependent = array, context.lease("array", context.calls.destroy_array, array, view.lease)
            view.cell[()] = array
        super()._inspect(view)
