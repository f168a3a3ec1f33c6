"""What the parties need of `tests.standins.cuda.testing`, whose place this takes."""

import ctypes

# Nothing here compiles kernels.
build = None


def ok(result):
    assert not result[0], result[0]
    return result[-1]


def gl(name, *arguments, result=ctypes.c_uint):
    """Call a GL function that moderngl lacks."""
    library = ctypes.WinDLL("opengl32.dll")
    library.wglGetProcAddress.restype = ctypes.c_void_p
    address = library.wglGetProcAddress(f"gl{name}".encode())
    return ctypes.CFUNCTYPE(result)(address or (f"gl{name}", library))(*arguments)
