"""`register_adapter`, as a third party would use it, and `share`'s regions."""

import sys
from contextlib import contextmanager
from types import SimpleNamespace

import moderngl
import numpy as np
import pytest

import crossbuf
from crossbuf import _adapters
from tests.support.processes import output_of


class Thing:
    __module__ = "acme.graphics.things"

    def __init__(self, inner=None):
        self.inner = inner


@pytest.fixture
def register(monkeypatch):
    monkeypatch.setattr(_adapters, "_entries", dict(_adapters._entries))
    yield lambda package="acme", **hooks: crossbuf.register_adapter(package, SimpleNamespace(**hooks))
    _adapters._hooks.cache_clear()


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=np.uint8).reshape(shape)


def test_an_unknown_object_is_told_what_is_accepted(register):
    crossbuf.register_adapter("acme", "acme_adapter", shares="canvases")
    with pytest.raises(TypeError) as caught:
        crossbuf.share(object())
    for name in ("GLTexture", "QOpenGLTexture", "pyglet", "vispy", "acme: canvases", "register_adapter"):
        assert name in str(caught.value)


def test_nothing_is_imported_before_its_objects_are_seen():
    source = """
        import sys, crossbuf
        try:
            crossbuf.share(object())
        except TypeError:
            print(*[name for name in sys.modules if name.startswith("crossbuf._adapters.")])
    """
    assert output_of(source) == "crossbuf._adapters.protocols"


def test_batches_kernels_and_cffi_load_on_first_use():
    loaded = output_of("import sys, crossbuf; print(*sys.modules)").split()
    later = {"_resources.batches", "_arrays.kernel", "_arrays.numpy_sample", "cffi"}
    assert "crossbuf" in loaded and not later & {name.removeprefix("crossbuf.") for name in loaded}


def test_an_adapter_by_name_is_imported_on_first_need(register, gl, tmp_path, monkeypatch):
    (tmp_path / "acme_adapter.py").write_text("def native(obj):\n    return obj.inner\n")
    monkeypatch.syspath_prepend(tmp_path)
    buffer = gl.buffer(reserve=4)
    with pytest.raises(TypeError):
        crossbuf.share(Thing(buffer))
    crossbuf.register_adapter("acme.graphics", "acme_adapter")
    assert "acme_adapter" not in sys.modules
    with crossbuf.share(type("UsersOwn", (Thing,), {})(buffer)) as shared:
        shared.write(numbered(4))
    assert buffer.read() == bytes(range(4)) and sys.modules.pop("acme_adapter")


def test_the_users_arguments_come_before_the_adapters(register, gl):
    register(native=lambda obj: (obj.inner, {"shape": (2, 3), "dtype": "float32"}))
    thing = Thing(gl.buffer(reserve=24))
    for given, expected in (
        ({}, ((2, 3), "float32")),
        ({"shape": -1}, ((6,), "float32")),
        ({"dtype": "int16"}, ((12,), "int16")),
    ):
        with crossbuf.share(thing, **given) as shared:
            assert (shared.shape, shared.dtype) == expected


def test_context_activate_and_prepare(register, gl):
    thing, events = Thing(gl.buffer(reserve=4)), []

    @contextmanager
    def activate(_):
        with gl:
            yield

    def prepare(obj, native):
        events.append(native)
        if len(events) == 2:
            raise RuntimeError("not now")
        obj.inner.write(b"late")

    register(native=lambda obj: obj.inner, context=lambda obj: obj, activate=activate, prepare=prepare)
    other = moderngl.create_standalone_context(backend="egl")
    before = crossbuf.device("opengl")
    with crossbuf.share(thing) as shared:
        shared.write(numbered(2), region=np.s_[:2])
        with pytest.raises(RuntimeError, match="not now"):
            shared.read()
        assert crossbuf.device("opengl") == before != shared.home
    other.release()
    with gl:
        assert events == [crossbuf.GLBuffer(thing.inner.glo)] * 2 and thing.inner.read() == b"\0\1te"


@pytest.mark.parametrize("by_pointer", [True, False])
def test_arrays_and_devices(register, by_pointer):
    def array(obj):
        return crossbuf.from_pointer(obj.inner.ctypes.data, 4, "uint8", obj) if by_pointer else obj.inner

    register(array=array, device=lambda obj: crossbuf.device("cpu"))
    with crossbuf.buffer(4, "uint8", home=Thing()) as buffer:
        buffer.write(Thing(numbered(4)))
        assert buffer.read(out=Thing(np.zeros(4, np.uint8))).inner.tolist() == [0, 1, 2, 3]


def test_mistakes_in_an_adapter_are_named(register, gl):
    with pytest.raises(TypeError, match="at least one of"):
        register(natve=print)
    with pytest.raises(ValueError, match="name of a module"):
        register("acme-graphics", native=print)
    register(native=lambda obj: obj, array=lambda obj: obj, device=lambda obj: "cpu")
    with pytest.raises(TypeError, match="cannot be shared"):
        crossbuf.share(Thing())
    with pytest.raises(TypeError, match=r"returns a crossbuf\.Device"):
        crossbuf.device(Thing())
    with crossbuf.buffer(4, "uint8", home="cpu") as buffer, pytest.raises(TypeError, match="not an array"):
        buffer.write(Thing())
    register(native=lambda obj: (obj.inner, {"size": 4}))
    with pytest.raises(TypeError, match="size"):
        crossbuf.share(Thing(gl.buffer(reserve=4)))


@pytest.mark.parametrize("guest", ["cpu", "opencl"])
@pytest.mark.parametrize("region", [np.s_[1:, 1:3, 2:], np.s_[1, :, 1:3], np.s_[-1,], np.s_[:2]], ids=str)
def test_a_region_of_a_volume(gl, guest, region):
    expected = numbered(3, 4, 5, 2)
    texture = gl.texture3d((5, 4, 3), 2, expected)
    with crossbuf.share(texture, region=region) as part:
        assert part.shape == expected[region].shape
        with part.access(guest) as array:
            array += np.uint8(100)
    expected[region] += 100
    assert texture.read() == expected.tobytes()


@pytest.mark.parametrize("region", [np.s_[::2], np.s_[2:2], np.s_[:, :, :3], np.s_[::-1]], ids=str)
def test_a_region_is_a_block_of_whole_texels(gl, region):
    with pytest.raises(ValueError, match="block of whole texels"):
        crossbuf.share(gl.texture((4, 4), 4), region=region)


def test_region_and_attachment_are_refused_where_they_mean_nothing(gl):
    with pytest.raises(ValueError, match="image only"):
        crossbuf.share(gl.buffer(reserve=4), region=np.s_[:2])
    with pytest.raises(ValueError, match="framebuffer"):
        crossbuf.share(gl.texture((4, 4), 4), attachment="depth")


def test_a_region_reaches_a_guest_on_opengl_3_3():
    source = """
        import moderngl, numpy, crossbuf
        gl = moderngl.create_standalone_context(backend="egl")
        texture = gl.texture((4, 3), 1, bytes(range(12)))
        with crossbuf.share(texture, region=numpy.s_[1:, 1:3]) as part, part.access("cpu") as array:
            array += 100
        print(gl.version_code, *texture.read())
    """
    printed = output_of(source, MESA_GL_VERSION_OVERRIDE="3.3")
    assert printed == "330 0 1 2 3 4 105 106 7 8 109 110 11"
