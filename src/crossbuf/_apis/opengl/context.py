"""An OpenGL context: its identity, allocation, copies and waits."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from operator import contains

from ..._core.context import Context, GLHandles, Queue, collect_lost, copy_text, refuse_if_inherited
from ..._core.errors import ContextError, Unsupported
from ..._core.layout import Box, Layout
from ..._core.memory import Memory
from ..._core.operations import Operation, expect_false, expect_return, guarded, unchecked_call
from ..._core.program import compile_operations
from . import constants as c
from . import faults, formats
from .buffers import Buffer, allocate_buffer
from .changes import Changes
from .driver import CUBE_FACES, Driver
from .egl_devices import index_of
from .external import GLExternalSharing
from .fences import waiting_for_a_fence
from .host import GLHostSharing
from .images import Image
from .marks import is_marked, mark, witnessing
from .systems import WindowSystem, current_system, installed
from .textures import Texture, allocate_texture

_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swrast", "swiftshader", "software rasterizer")
# By platform, OpenGL's library and the arguments with which moderngl makes a headless context.
_ADVICE = {"win32": ("opengl32.dll", ""), "darwin": ("OpenGL.framework", "")}
_LINUX_ADVICE = ("libEGL.so.1 or libGL.so.1 (on Debian, libegl1 or libgl1)", 'backend="egl"')
_known: dict[tuple[str, int], "GLContext"] = {}


class GLContext(Context):
    api = "opengl"
    graphics = registrable = named_by_being_current = keeps_objects_in_use = True
    gl_handles: GLHandles
    external: GLExternalSharing
    known_faults = faults.FAULTS
    _was_reset = False
    # Asks the toolkit that made the context. WGL and CGL cannot say that a context has been destroyed.
    toolkit_destroyed_it: Callable[[], bool] | None = None
    # OpenGL has been told to wait for a semaphore, and the host has not yet seen that wait end.
    semaphore_pending = False

    def __init__(self, system: WindowSystem) -> None:
        super().__init__()
        self.system = system
        self.gl = gl = Driver(system.find)
        display, _, _, self._handle = system.binding()
        self.gl_handles = GLHandles(system.name, self._handle, display)
        self.name = gl.text(c.RENDERER)
        self.driver = f"{gl.text(c.VENDOR)} {gl.version_text} ({system.name.upper()})"
        self.software = any(name in self.name.lower() for name in _SOFTWARE_RENDERERS)
        # The names that those waits listed, whose memory another API may still be using.
        self.awaited_buffers: set[int] = set()
        self.awaited_textures: set[int] = set()
        self._fences_need_work = faults.ZINK_FENCES_NO_FLUSHED_WORK in self.faults
        self.has_rasterizer_discard = faults.MESA_LACKS_RASTERIZER_DISCARD not in self.faults
        self.maps_persistently = gl.has_storage and faults.ANGLE_MOVES_MAPPED_BUFFERS not in self.faults
        self.external = GLExternalSharing(self)
        self.host_sharing = GLHostSharing(self)

        # A sync object tells this context from a successor with the same handle.
        self._fingerprint = gl.FenceSync(c.SYNC_GPU_COMMANDS_COMPLETE, 0)
        if not self._fingerprint:
            raise gl.gave_nothing("glFenceSync")
        self._mark = (
            mark(gl.ObjectPtrLabel, gl.GetObjectPtrLabel, self._fingerprint, otherwise=self._recheck)
            if gl.has_labels
            else None
        )
        has_fingerprint = self._mark or expect_return(
            1, gl.IsSync, self._fingerprint, otherwise=self._recheck
        )
        if system.asks_the_kernel and gl.has_labels and gl.has_named_calls:
            self._checks = [Operation(self, "check the context", witnessing(gl, self.check))]
        else:
            has_handle = expect_return(self._handle, system.current_context, otherwise=self._recheck)
            self._checks = [
                Operation(self, "check the context", [has_handle]),
                Operation(self, "", [has_fingerprint]),
            ]

        self._operations: dict[object, Operation] = {}
        self._barrier = [unchecked_call(gl.MemoryBarrier, c.ALL_BARRIER_BITS)] if gl.has_barrier else []
        calls = [*self._barrier, *waiting_for_a_fence(gl, self)]
        self._fence_wait = Operation(self, "barrier, host wait" if self._barrier else "host wait", calls)
        self._wait_for_fence = compile_operations([self._fence_wait])

    @cached_property
    def limits(self) -> tuple[int, int]:
        """The longest side of a 2D and of a 3D texture."""
        return self.gl.integer(c.MAX_TEXTURE_SIZE), self.gl.integer(c.MAX_3D_TEXTURE_SIZE)

    def _is_current(self) -> bool:
        if self.lost or self.system.current_context() != self._handle:
            return False
        # A successor that has the same handle and shares this one's objects has its fingerprint too.
        if self.toolkit_destroyed_it and self.toolkit_destroyed_it():
            return False
        return is_marked(self._mark) if self._mark else bool(self.gl.IsSync(self._fingerprint))

    def shares_with_current(self) -> bool:
        """Whether the current context has this one's buffers and textures, as it has if they share."""
        if current_system() is not self.system or not self.gl.IsSync(self._fingerprint):
            return False
        return self._mark is None or is_marked(self._mark)

    def _recheck(self, _: object) -> None:
        self.check()

    def emit_checks(self) -> list[Operation]:
        return list(self._checks)

    def how_to_join(self, other: Context) -> str | None:
        if self.system.name == "egl":
            with suppress(Unsupported):
                index = index_of(other)
                return (
                    f"make the OpenGL context on EGL device {index} (moderngl's device_index={index}, or "
                    f"MUJOCO_EGL_DEVICE_ID={index}), which is what crossbuf.egl_index gives"
                )
        return None

    def usable(self) -> bool:
        if self._is_current():
            return True
        if self.lost:
            return False
        if self.system.current_context() != self._handle:
            self.lost = self.system.destroyed(self.gl_handles.display, self._handle) or bool(
                self.toolkit_destroyed_it and self.toolkit_destroyed_it()
            )
        else:
            # After a reset, every call fails.
            self.gl.IsSync(self._fingerprint)
            self._was_reset, self.lost = self.gl.take_error() == c.CONTEXT_LOST, True
        return False

    def check(self) -> None:
        if not (self._is_current() or self.usable()):
            if self.lost:
                refuse_if_inherited(self.api)
                fate = "lost when its device was reset (GL_CONTEXT_LOST)" if self._was_reset else "destroyed"
                raise ContextError(f"The OpenGL context was {fate}, and its objects with it.")
            other = "another is" if current_system() else "none is"
            raise ContextError(
                f"The resource's OpenGL context is not current on this thread ({other}). Release it "
                "on any other thread, and make it current here. context=, given when a resource is made, "
                "makes it current as each call or block starts."
            )
        if self.retired:
            self.collect()

    def native(self, queue: Queue) -> int:
        return self._handle

    def allocate(self, layout: Layout, queue: Queue, *, image: bool, host_visible: bool = False) -> Memory:
        return allocate_texture(self, layout) if image else allocate_buffer(self, layout, host_visible)

    def copy(self, source: Memory, target: Memory, box: Box, queue: Queue) -> None:
        self.barrier()
        if isinstance(source, Texture) and isinstance(target, Texture):
            with Changes(self.gl, "glCopyImageSubData"):
                ends = [(texture.name, texture.target, 0, *box[:3]) for texture in (source, target)]
                self.external.calls.CopyImageSubData(*ends[0], *ends[1], *box[3:])
        elif isinstance(target, Image):
            assert isinstance(source, Buffer)
            target.copy_from(source, box)
        elif isinstance(source, Image):
            assert isinstance(target, Buffer)
            source.copy_to(target, box)
        else:
            assert isinstance(source, Buffer) and isinstance(target, Buffer)
            target.copy_from(source.name, box.x, box)

    def emit_copy(self, source: Memory, target: Memory, box: Box, queue: Queue) -> list[Operation]:
        calls = None
        if isinstance(source, Buffer) and isinstance(target, Texture):
            calls = target.copying_from(source, box)
        elif isinstance(source, Texture) and isinstance(target, Buffer):
            calls = source.copying_to(target, box)
        if calls is None:
            return super().emit_copy(source, target, box, queue)
        return [*self.emit_barrier(queue), Operation(self, copy_text(source, target, box), calls)]

    def copies_to_images(self, image: Memory) -> bool:
        if not isinstance(image, Texture) or not self.gl.has_image_copies:
            return False
        try:
            return image.gl_object().target not in CUBE_FACES and image.format == formats.of_layout(
                image.layout
            )
        except Unsupported:
            return False

    def barrier(self) -> None:
        """Make shaders' writes visible to whatever OpenGL does next."""
        if self._barrier:
            self.gl.MemoryBarrier(c.ALL_BARRIER_BITS)

    def emit_barrier(self, queue: Queue) -> list[Operation]:
        return (
            [self.once("barrier", lambda: Operation(self, "barrier", self._barrier))] if self._barrier else []
        )

    def once(self, key: object, make: Callable[[], Operation]) -> Operation:
        """The same object for the same `key` every time, so that a batch can drop duplicates."""
        if key not in self._operations:
            self._operations[key] = make()
        return self._operations[key]

    def emit_wait(self, queue: Queue) -> list[Operation]:
        return [self.once("wait", self._waiting)]

    def _waiting(self) -> Operation:
        if self._fences_need_work:
            return super().emit_wait(None)[0]
        if not self.external.semaphore_imports:
            return self._fence_wait
        # While a semaphore's wait is pending, the fence needs work to follow, which only `wait` gives it.
        pending = partial(getattr, self, "semaphore_pending")
        return replace(
            self._fence_wait, calls=guarded(pending, False, self._fence_wait.calls, instead=self.wait)
        )

    def emit_before_upload(self, awaited: set[int], name: int) -> list[Operation]:
        """A driver may upload from the host at once, ahead of a semaphore's wait that listed the object."""
        listed = expect_false(contains, awaited, name, otherwise=lambda _: self.wait())
        wait = [Operation(self, "", [listed])] if self.external.semaphore_imports else []
        return wait + self.emit_barrier(None)

    def emit_finish(self, queue: Queue) -> list[Operation]:
        return [*self.emit_wait(queue), Operation(self, "finish", [unchecked_call(self.gl.Finish)])]

    def wait(self, queue: Queue = None) -> None:
        if prepared := self.semaphore_pending or self._fences_need_work:
            self._start_a_batch()
        self._wait_for_fence()
        if prepared:
            self.awaited_buffers.clear()
            self.awaited_textures.clear()
            self.semaphore_pending = False

    def _start_a_batch(self) -> None:
        """Queue work for a fence to follow: see MESA_FENCES_NO_EMPTY_BATCH, ZINK_FENCES_NO_FLUSHED_WORK."""
        with Changes(self.gl, "glCopyBufferSubData") as changes:
            changes.bind(c.COPY_READ_BUFFER, self._scratch)
            changes.bind(c.COPY_WRITE_BUFFER, self._scratch)
            self.gl.CopyBufferSubData(c.COPY_READ_BUFFER, c.COPY_WRITE_BUFFER, 0, 4, 4)

    @cached_property
    def _scratch(self) -> int:
        """A buffer that lasts as long as the context."""
        gl = self.gl
        name = gl.generate("GenBuffers")
        with Changes(gl, "glBufferData") as changes:
            changes.bind(c.COPY_WRITE_BUFFER, name)
            gl.BufferData(c.COPY_WRITE_BUFFER, 8, 0, c.DYNAMIC_COPY)
        return name


def current_context(*, osmesa: bool = True) -> GLContext | None:
    system = current_system(osmesa=osmesa)
    if system is None:
        return None
    key = (system.name, system.current_context())
    context = _known.get(key)
    if context is None or not context.usable():
        _forget_destroyed()
        context = _known[key] = GLContext(system)
    return context


def _forget_destroyed() -> None:
    """A program that makes context after context would otherwise keep the staging memory of each."""
    for key, context in list(_known.items()):
        if not context.usable() and context.lost:
            _known.pop(key, None)
    collect_lost()


def current() -> GLContext:
    if (context := current_context()) is not None:
        return context
    refuse_if_inherited(GLContext.api)
    library, backend = _ADVICE.get(sys.platform, _LINUX_ADVICE)
    if not installed():
        raise Unsupported(f"OpenGL is not installed: {library} did not load.")
    raise ContextError(
        "No OpenGL context is current on this thread. Open a window, or make a headless context "
        f"with moderngl.create_standalone_context({backend}), first."
    )
