"""OpenCL's part in the `registered` route: `cl_khr_gl_sharing`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import pyopencl as cl

from ..._core.capabilities import Registrar
from ..._core.context import Context, GLHandles
from ..._core.errors import Unsupported
from ..._core.ffi import ffi
from ..._core.lease import Lease
from ..._core.memory import Memory, closed_on_failure, listing
from ..._core.natives import GL_RENDERBUFFER
from ..._core.operations import HandOver, python_operation, undone_by_exit
from . import binding
from .binding import CL_MEM_READ_WRITE, calls, check, create, extension_calls, pyopencl_errors
from .faults import INTEL_SHORT_WAIT, MESA_MOVES_BUFFER, faults_in_registering, prepare_for_gl
from .memory import Buffer, CLMemory, Image, check_reach, image_format
from .queues import Queue

if TYPE_CHECKING:
    from .context import CLContext

_DISPLAY_PROPERTIES = {
    "egl": binding.CL_EGL_DISPLAY_KHR,
    "glx": binding.CL_GLX_DISPLAY_KHR,
    "wgl": binding.CL_WGL_HDC_KHR,
}


def knows_system(gl: GLHandles) -> bool:
    return gl.system in _DISPLAY_PROPERTIES


def sharing_properties(device: Any, gl: GLHandles) -> list[int]:
    return [
        *(binding.CL_CONTEXT_PLATFORM, device.platform.int_ptr),
        *(binding.CL_GL_CONTEXT_KHR, gl.context),
        *(_DISPLAY_PROPERTIES[gl.system], gl.display),
        0,
    ]


def device_for_gl(device: Any, properties: list[int]) -> int:
    """The device of `device`'s platform that runs the GL context, or 0."""
    found = ffi.new("uintptr_t *")
    query = extension_calls(device.platform).GetGLContextInfoKHR
    check(
        "GetGLContextInfoKHR",
        query(properties, binding.CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR, 8, found, ffi.NULL),
    )
    return int(found[0])


class _Registered(CLMemory):
    stable = False
    released_on: Queue | None = None


class _RegisteredBuffer(_Registered, Buffer):
    pass


class _RegisteredImage(_Registered, Image):
    pass


class CLRegistrar(Registrar):
    def __init__(self, context: "CLContext") -> None:
        self._context = context
        self.blocks = "cl_khr_gl_event" not in context.extensions or INTEL_SHORT_WAIT in context.faults
        self.moves_buffers = MESA_MOVES_BUFFER in context.faults

    def obstacle(self, graphics: Context) -> str | None:
        context = self._context
        assert graphics.gl_handles is not None
        if "cl_khr_gl_sharing" not in context.extensions:
            return f"{context} lacks cl_khr_gl_sharing"
        if not knows_system(graphics.gl_handles):
            return f"{context} cannot share with a {graphics.gl_handles.system.upper()} context"
        if reason := prepare_for_gl(context.cl_device, graphics):
            return reason
        properties = ffi.new("intptr_t[64]")
        code = calls.GetContextInfo(
            context.cl_context.int_ptr,
            binding.CL_CONTEXT_PROPERTIES,
            ffi.sizeof(properties),
            properties,
            ffi.NULL,
        )
        check("GetContextInfo", code)
        given = dict(zip(list(properties)[::2], list(properties)[1::2], strict=True))
        if given.get(binding.CL_GL_CONTEXT_KHR) == graphics.gl_handles.context:
            return None
        device = context.cl_device
        if device_for_gl(device, sharing_properties(device, graphics.gl_handles)) != device.int_ptr:
            return f"{graphics} and {context} are different devices; run both on one GPU"
        return (
            "the OpenCL context was not made to share with this OpenGL context; use the queue "
            'crossbuf.device("opencl").native, taken while the OpenGL context is current'
        )

    def register(self, memory: Memory) -> Memory:
        context, layout = self._context, memory.layout
        gl = memory.gl_object()
        for fault in faults_in_registering(memory, gl):
            if fault in context.faults:
                raise Unsupported(str(fault))
        name, target = gl.name, gl.target
        arguments = (context.cl_context.int_ptr, CL_MEM_READ_WRITE)
        if not target:
            handle = create("CreateFromGLBuffer", *arguments, name)
        elif target == GL_RENDERBUFFER:
            handle = create("CreateFromGLRenderbuffer", *arguments, name)
        else:
            handle = create("CreateFromGLTexture", *arguments, target, 0, name)
        # The GL context owns the lease, so that the object is leaked if that context goes first.
        lease = Lease(
            memory.context, "opencl registration", lambda: calls.ReleaseMemObject(handle), *gl.leases
        )
        with pyopencl_errors():
            if not target:
                buffer = _RegisteredBuffer(context, layout, cl.Buffer.from_int_ptr(handle, True), lease)
                with closed_on_failure(buffer):
                    check_reach(buffer.data, layout)
                return buffer
            image = _RegisteredImage(context, layout, cl.Image.from_int_ptr(handle, True), lease)
            with closed_on_failure(image):
                self._check_extent(image)
                self._check_format(image)
            return image

    def _check_extent(self, image: Image) -> None:
        data, expected = image.data, image.layout.whole[3:]
        # For a dimension that the image lacks, the specification says 0, and rusticl says 1.
        layers = max(data.depth, data.get_image_info(cl.image_info.ARRAY_SIZE), 1)
        if (found := (data.width, data.height, layers)) != expected:
            raise Unsupported(f"OpenCL sees the texture's width, height and depth as {found}, not {expected}")

    def _check_format(self, image: Image) -> None:
        found, expected = image.data.format, image_format(image.layout)
        image.swizzled = found.channel_order == cl.channel_order.BGRA and not image.layout.volume
        same_order = image.swizzled or found.channel_order == expected.channel_order
        if not same_order or found.channel_data_type != expected.channel_data_type:
            raise Unsupported(f"OpenCL sees the texture as {found}, not {expected}")

    def emit(self, views: Sequence[Memory], queue: Queue) -> HandOver:
        return undone_by_exit(
            [python_operation(self._context, f"acquire {listing(views)}", self._acquire, views, queue)],
            [python_operation(self._context, f"release {listing(views)}", self._release, views, queue)],
        )

    def _acquire(self, views: Sequence[Memory], queue: Queue) -> None:
        # The driver orders two queues only through OpenGL commands that use the object in between.
        for view in cast("Sequence[_Registered]", views):
            if (last := view.released_on) is not queue and last is not None and not self.blocks:
                self._context.order(last, queue)
        queue.pass_objects("EnqueueAcquireGLObjects", views, acquired=True)

    def _release(self, views: Sequence[Memory], queue: Queue) -> None:
        queue.pass_objects("EnqueueReleaseGLObjects", views, acquired=False)
        for view in cast("Sequence[_Registered]", views):
            view.released_on = queue
        queue.flush()
