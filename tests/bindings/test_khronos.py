"""Every OpenGL, EGL, GLX and OpenCL signature and constant agrees with the headers."""

import ast
import importlib
import inspect
import pkgutil

import pytest

from .headers import refuted, signature_claim

# A claim must hold for one set of headers. Those of ES cannot be included beside the others.
HEADERS = {
    "opengl": [
        ["GL/gl.h", "GL/glext.h", "GL/glx.h", "GL/osmesa.h", "EGL/egl.h", "EGL/eglext.h"],
        ["GLES3/gl32.h", "GLES2/gl2ext.h"],
    ],
    "opencl": [["CL/cl.h", "CL/cl_gl.h", "CL/cl_ext.h"]],
}
PREFIXES = {"opengl": "gl", "opencl": "cl", "EGL": "egl", "GLX": "glX", "OSMESA": "OSMesa"}
# tests/windows checks those of Windows. No header of macOS is at hand.
ELSEWHERE = ("WGL_", "USER32_", "GDI32_", "PFD_", "PIXELFORMAT", "CGL_")


def modules(api):
    package = importlib.import_module(f"crossbuf._apis.{api}")
    for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        yield importlib.import_module(found.name)
    if api == "opengl":
        yield importlib.import_module("crossbuf._core.natives")


def literal_names(module):
    """The public names that are given a literal, and not imported or combined from others."""
    for statement in ast.parse(inspect.getsource(module)).body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            if not any(isinstance(node, ast.Name) for node in ast.walk(statement.value)):
                yield from (node.id for node in names if node.id.isupper() and node.id[0] != "_")


def claims(api):
    found = {}
    for module in modules(api):
        for title, table in vars(module).items():
            if title.endswith("SIGNATURES") and not title.startswith(ELSEWHERE):
                prefix = PREFIXES.get(title.strip("_").split("_")[0], PREFIXES[api])
                for name, signature in table.items():
                    found[prefix + name, signature] = signature_claim(prefix + name, signature)
        for name in literal_names(module):
            if type(value := getattr(module, name)) is int and not name.startswith(ELSEWHERE):
                prefixed = name.split("_")[0] in ("GL", "EGL", "GLX", "OSMESA", "CL")
                full = name if prefixed else f"{PREFIXES[api].upper()}_{name}"
                found[full, value] = f"{full} == {value}"
    return found


def wrong(api, remaining):
    for headers in HEADERS[api]:
        remaining = {key: remaining[key] for key in refuted(headers, remaining)}
    return set(remaining)


@pytest.mark.parametrize(
    ("api", "samples"),
    [
        ("opengl", "glTexImage3D eglMakeCurrent glXQueryDrawable GL_RGBA8 EGL_NONE GLX_WIDTH"),
        ("opencl", "clFlush clGetGLContextInfoKHR CL_MAP_WRITE"),
    ],
)
def test_tables_match_the_headers(api, samples):
    found = claims(api)
    assert set(samples.split()) <= {name for name, _ in found}
    assert wrong(api, found) == set()


def test_planted_mistakes_are_caught():
    mistakes = {
        "narrow size": signature_claim("glBufferData", "void(unsigned, int, uintptr_t, unsigned)"),
        "missing parameter": signature_claim("glBindBuffer", "void(unsigned)"),
        "wrong result": signature_claim("glIsBuffer", "unsigned(unsigned)"),
        "wrong sign": signature_claim("glEnable", "void(int)"),
        "wrong pointee": signature_claim("glGetIntegerv", "void(unsigned, int64_t *)"),
        "integer for a float": signature_claim("glLineWidth", "void(int)"),
        "narrow handle": signature_claim("eglGetCurrentContext", "unsigned(void)"),
        "unknown function": signature_claim("glNothing", "void(void)"),
        "wrong value": "GL_RGBA8 == 0x8059",
        "unknown constant": "GL_NOTHING == 0",
    }
    right = {"right": signature_claim("glEnable", "void(unsigned)")}
    assert wrong("opengl", right | mistakes) == set(mistakes)
