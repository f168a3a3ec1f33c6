"""An import that reports success, and makes something else or nothing, rejects its route."""

import numpy as np
import pytest

import crossbuf
from crossbuf._apis.opengl import faults
from crossbuf._apis.opengl.context import current
from tests.conformance.checks import any_route, same
from tests.support.interception import intercepted
from tests.support.party import SHAPE, pattern
from tests.support.processes import output_of

from .raw import GL

pytestmark = any_route

VOLUME = (3, *SHAPE)
# The call, a resource that needs it, and which argument to change to what. With none, the call does nothing.
MISTAKES = [
    ("glBufferStorageMemEXT", "buffer", SHAPE, None),
    ("glBufferStorageMemEXT", "buffer", SHAPE, (1, 16)),
    ("glTexStorageMem2DEXT", "image", SHAPE, None),
    ("glTexStorageMem2DEXT", "image", SHAPE, (2, GL.RGBA8UI)),
    ("glTexStorageMem2DEXT", "image", SHAPE, (3, 9)),
    ("glTexStorageMem2DEXT", "image", SHAPE, (4, 5)),
    ("glTexStorageMem3DEXT", "image", VOLUME, None),
    ("glTexStorageMem3DEXT", "image", VOLUME, (5, 2)),
]


def mistaken(name, change):
    def handler(call, signature, function, arguments):
        if call != name:
            return function(*arguments)
        if change:
            index, value = change
            function(*arguments[:index], value, *arguments[index + 1 :])
        return None

    return intercepted(handler)


@pytest.mark.parametrize(("home", "guest"), [("opengl", "vulkan"), ("vulkan", "opengl")])
@pytest.mark.parametrize(("call", "kind", "shape", "change"), MISTAKES, ids=str)
def test_external_memory(stage, home, guest, call, kind, shape, change):
    stage.parties(home, guest)
    with mistaken(call, change), getattr(crossbuf, kind)(shape, "u1", home=home, guests=[guest]) as resource:
        route = resource.route(guest)
        assert (route.name, route.copies) != ("external", 0)
        assert f"{call} made a" in str(route) and "reported no error" in str(route)
        resource.write(pattern(1, shape))
        with resource.access(guest):
            pass
        same(resource.read(), pattern(1, shape))


def test_pinned_host_memory(stage):
    stage.parties("opengl")
    sharing, pages = current().host_sharing, np.zeros(8192, np.uint8)
    host = pages[-pages.ctypes.data % 4096 :][:4096]
    with crossbuf.buffer(4096, "u1", home="cpu") as like:
        layout = like._state.memory.layout
    sharing.import_host(host, layout, None, stable=True).dispose()
    with mistaken("glBufferData", None), pytest.raises(crossbuf.Unsupported, match="a buffer of 0 bytes"):
        sharing.import_host(host, layout, None, stable=True)


@pytest.mark.parametrize("version", ["3.1", "3.2"])
def test_mesa_imports_into_opengl_es_only_from_3_2_on(version):
    script = """
        import warnings, crossbuf
        from tests.opengl.raw import egl_context
        warnings.simplefilter("ignore")
        with egl_context("es"), crossbuf.image((4, 4, 4), "u1", home="opengl", guests=["vulkan"]) as image:
            print(image.route("vulkan").rejected.get("external", "imported"))
    """
    expected = "imported" if version == "3.2" else str(faults.MESA_ES_REFUSES_EXTERNAL_OBJECTS)
    assert output_of(script, MESA_GLES_VERSION_OVERRIDE=version) == expected


@pytest.mark.parametrize(("refusals", "reason"), [(1, "but not this mapping"), (99, "GL_INVALID_OPERATION")])
def test_pages_that_cannot_be_pinned_are_told_from_a_broken_extension(gl, refusals, reason):
    errors, left = [], [refusals]

    def handler(call, signature, function, arguments):
        if call == "glBufferData" and arguments[0] == 0x9160 and left[0]:
            left[0] -= 1
            return errors.append(0x0502)
        return errors.pop() if call == "glGetError" and errors else function(*arguments)

    with intercepted(handler), crossbuf.buffer(SHAPE, "u1", home="cpu", guests=["opengl"]) as resource:
        assert reason in str(resource.route("opengl"))
