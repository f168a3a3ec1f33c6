"""The OpenCL calls that crossbuf makes itself: those that pyopencl's wheels lack, and the hot ones."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyopencl as cl

from ..._core.errors import DriverError, null_handle
from ..._core.ffi import Functions, ffi, symbols_of

_H, _SIZE, _SIZES = "uintptr_t", "size_t", "size_t *"
EVENTS = "unsigned, uintptr_t *, uintptr_t *"
_RECT = f"{_SIZES}, {_SIZES}, {_SIZES}, {_SIZE}, {_SIZE}, {_SIZE}, {_SIZE}"
_IMAGE_ROWS = f"int({_H}, {_H}, unsigned, {_SIZES}, {_SIZES}, {_SIZE}, {_SIZE}, {_H}, {EVENTS})"

SIGNATURES = {
    "GetExtensionFunctionAddressForPlatform": f"{_H}({_H}, char *)",
    "CreateContext": f"{_H}(intptr_t *, unsigned, uintptr_t *, {_H}, {_H}, int *)",
    "GetContextInfo": f"int({_H}, unsigned, {_SIZE}, void *, {_SIZES})",
    "GetDeviceInfo": f"int({_H}, unsigned, {_SIZE}, void *, {_SIZES})",
    "GetEventInfo": f"int({_H}, unsigned, {_SIZE}, void *, {_SIZES})",
    "CreateBufferWithProperties": f"{_H}({_H}, uint64_t *, uint64_t, {_SIZE}, {_H}, int *)",
    "CreateUserEvent": f"{_H}({_H}, int *)",
    "SetUserEventStatus": f"int({_H}, int)",
    "ReleaseEvent": f"int({_H})",
    "ReleaseMemObject": f"int({_H})",
    "Flush": f"int({_H})",
    "EnqueueBarrierWithWaitList": f"int({_H}, {EVENTS})",
    "EnqueueMarkerWithWaitList": f"int({_H}, {EVENTS})",
    "EnqueueMapBuffer": f"{_H}({_H}, {_H}, unsigned, uint64_t, {_SIZE}, {_SIZE}, {EVENTS}, int *)",
    "EnqueueUnmapMemObject": f"int({_H}, {_H}, {_H}, {EVENTS})",
    "EnqueueFillBuffer": f"int({_H}, {_H}, char *, {_SIZE}, {_SIZE}, {_SIZE}, {EVENTS})",
    "EnqueueReadBuffer": f"int({_H}, {_H}, unsigned, {_SIZE}, {_SIZE}, {_H}, {EVENTS})",
    "EnqueueWriteBuffer": f"int({_H}, {_H}, unsigned, {_SIZE}, {_SIZE}, {_H}, {EVENTS})",
    "EnqueueCopyBuffer": f"int({_H}, {_H}, {_H}, {_SIZE}, {_SIZE}, {_SIZE}, {EVENTS})",
    "EnqueueReadBufferRect": f"int({_H}, {_H}, unsigned, {_RECT}, {_H}, {EVENTS})",
    "EnqueueWriteBufferRect": f"int({_H}, {_H}, unsigned, {_RECT}, {_H}, {EVENTS})",
    "EnqueueCopyBufferRect": f"int({_H}, {_H}, {_H}, {_RECT}, {EVENTS})",
    "EnqueueReadImage": _IMAGE_ROWS,
    "EnqueueWriteImage": _IMAGE_ROWS,
    "EnqueueCopyImageToBuffer": f"int({_H}, {_H}, {_H}, {_SIZES}, {_SIZES}, {_SIZE}, {EVENTS})",
    "EnqueueCopyBufferToImage": f"int({_H}, {_H}, {_H}, {_SIZE}, {_SIZES}, {_SIZES}, {EVENTS})",
    "CreateFromGLBuffer": f"{_H}({_H}, uint64_t, unsigned, int *)",
    "CreateFromGLRenderbuffer": f"{_H}({_H}, uint64_t, unsigned, int *)",
    "CreateFromGLTexture": f"{_H}({_H}, uint64_t, unsigned, int, unsigned, int *)",
    "EnqueueAcquireGLObjects": f"int({_H}, unsigned, uintptr_t *, {EVENTS})",
    "EnqueueReleaseGLObjects": f"int({_H}, unsigned, uintptr_t *, {EVENTS})",
}
EXTENSION_SIGNATURES = {
    "GetGLContextInfoKHR": f"int(intptr_t *, unsigned, {_SIZE}, void *, {_SIZES})",
}

CL_MEM_READ_WRITE = 0x1
CL_MAP_READ, CL_MAP_WRITE = 0x1, 0x2
CL_DEVICE_UUID_KHR = 0x106A
CL_CONTEXT_PROPERTIES, CL_CONTEXT_PLATFORM = 0x1082, 0x1084
CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3
CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR = 0x2006
CL_GL_CONTEXT_KHR, CL_EGL_DISPLAY_KHR, CL_GLX_DISPLAY_KHR, CL_WGL_HDC_KHR = 0x2008, 0x2009, 0x200A, 0x200B

# A symbol looked up in pyopencl's module is found in the very loader that pyopencl uses.
# Windows looks no further than the module itself, and has one loader.
_LOADER = "OpenCL.dll" if sys.platform == "win32" else cl._cl.__file__
calls = Functions("cl", SIGNATURES, symbols_of(ctypes.CDLL(_LOADER)))


def extension_calls(platform: Any, signatures: dict[str, str] = EXTENSION_SIGNATURES) -> Functions:
    def find(name: str) -> int:
        return int(calls.GetExtensionFunctionAddressForPlatform(platform.int_ptr, name.encode()))

    return Functions("cl", signatures, find)


def failure(call: str, code: int) -> DriverError:
    name = "INVALID_GL_SHAREGROUP_REFERENCE_KHR" if code == -1000 else cl.status_code.to_string(code, "%d")
    return DriverError("opencl", call, code, f"CL_{name}" if name != str(code) else "")


def check(call: str, code: int) -> None:
    if code:
        raise failure(f"cl{call}", code)


def create(call: str, *arguments: object, table: Functions = calls) -> int:
    """Make a call that returns a handle and reports through its last parameter."""
    code = ffi.new("int *")
    handle: int = getattr(table, call)(*arguments, code)
    check(call, code[0])
    if not handle:
        raise null_handle("opencl", f"cl{call}")
    return handle


def not_null(made: Any, call: str) -> Any:
    """pyopencl wraps a null handle like any other."""
    if not made.int_ptr:
        raise null_handle("opencl", call)
    return made


def translated(error: Any) -> DriverError:
    return failure(error.routine, error.code)


@contextmanager
def pyopencl_errors() -> Iterator[None]:
    """It takes six Python calls, so a warm path catches the error itself."""
    try:
        yield
    except cl.Error as error:
        raise translated(error) from error
