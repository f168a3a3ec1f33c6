"""What the OpenGL party needs from the window system."""

import ctypes


def gl(name, *arguments, result=ctypes.c_uint):
    """Call a GL function that moderngl lacks."""
    library = ctypes.CDLL("opengl32.dll")
    library.wglGetProcAddress.restype = ctypes.c_void_p
    address = library.wglGetProcAddress(f"gl{name}".encode())
    return ctypes.CFUNCTYPE(result)(address or (f"gl{name}", library))(*arguments)
