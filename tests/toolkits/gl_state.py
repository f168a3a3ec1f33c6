"""The current context and the state that a toolkit relies on, asked of the driver without crossbuf."""

import ctypes

_GL, _EGL = ctypes.CDLL("libGL.so.1"), ctypes.CDLL("libEGL.so.1")
_CURRENT = (_GL.glXGetCurrentContext, _GL.glXGetCurrentDrawable, _EGL.eglGetCurrentContext)
for _function in _CURRENT:
    _function.restype = ctypes.c_void_p
_KEYS = {
    "draw framebuffer": 0x8CA6,
    "read framebuffer": 0x8CAA,
    "renderbuffer": 0x8CA7,
    "read buffer": 0x0C02,
    "viewport": 0x0BA2,
    "scissor test": 0x0C11,
    "program": 0x8B8D,
    "vertex array": 0x85B5,
    "array buffer": 0x8894,
    "element buffer": 0x8895,
    "pack buffer": 0x88ED,
    "unpack buffer": 0x88EF,
    "active texture": 0x84E0,
    "2D texture": 0x8069,
    "3D texture": 0x806A,
    "pack alignment": 0x0D05,
    "unpack alignment": 0x0CF5,
    "unpack row length": 0x0CF2,
}


def snapshot():
    state = {"current": [function() for function in _CURRENT]}
    if any(state["current"]):
        for name, key in _KEYS.items():
            _GL.glGetIntegerv(key, values := (ctypes.c_int * 4)())
            state[name] = list(values)
    return state


def release():
    """Leave this thread with no current context."""
    for current, display, bind, nothing in (
        (_GL.glXGetCurrentContext, _GL.glXGetCurrentDisplay, _GL.glXMakeCurrent, [None] * 2),
        (_EGL.eglGetCurrentContext, _EGL.eglGetCurrentDisplay, _EGL.eglMakeCurrent, [None] * 3),
    ):
        if current():
            display.restype = ctypes.c_void_p
            bind(ctypes.c_void_p(display()), *nothing)
