"""`context=`, with another OpenGL context current, or none."""

import asyncio

import moderngl
import numpy as np
import pytest

import crossbuf
from tests.support.party import SHAPE, pattern

from .rig import PATIENCE, reaches


@pytest.fixture
def other(gl):
    """Current for the test, and made after `gl`, which is not."""
    context = moderngl.create_standalone_context(backend="egl")
    current = crossbuf.device("opengl")
    yield context
    assert crossbuf.device("opengl") == current
    context.release()


@pytest.fixture
def contents(gl, other):
    others = crossbuf.device("opengl")

    def read(native):
        current = other if crossbuf.device("opengl") == others else gl
        with gl:
            if isinstance(native, crossbuf.GLBuffer):
                copy = gl.buffer(reserve=int(np.prod(SHAPE)))
                gl.copy_buffer(copy, gl.external_buffer(native.id, copy.size))
                data = copy.read()
            else:
                data = gl.external_texture(native.id, SHAPE[1::-1], 4, 0, "f1").read()
        current.__enter__()
        return np.frombuffer(data, np.uint8).reshape(SHAPE)

    return read


@pytest.mark.parametrize("make", [crossbuf.buffer, crossbuf.image])
def test_new_resources(make, gl, contents):
    with make(SHAPE, "uint8", home="opengl", guests=["opencl"], context=gl) as resource:
        assert resource.home != crossbuf.device("opengl")
        resource.write(pattern(1))
        np.testing.assert_array_equal(contents(resource.native), pattern(1))
        with resource.access("cpu") as array:
            array[...] = pattern(2)
        np.testing.assert_array_equal(contents(resource.native), pattern(2))


@pytest.mark.parametrize("exporter", ["cpu", "vulkan", "cuda"])
def test_imported_resources(exporter, gl, contents):
    with (
        crossbuf.image(SHAPE, "uint8", home=exporter, exportable=True) as source,
        source.export() as handle,
        crossbuf.from_handle(handle, home="opengl", context=gl) as imported,
    ):
        source.write(pattern(1))
        with imported.access("opengl", "read") as native:
            np.testing.assert_array_equal(contents(native), pattern(1))


@pytest.mark.parametrize("source", ["cpu", "opengl"])
def test_feeds(source, gl, contents):
    context = gl if source == "opengl" else None
    with (
        crossbuf.publish("camera", kind="image", home=source, context=context) as feed,
        crossbuf.subscribe("camera", home="opengl", context=gl) as viewer,
    ):
        assert viewer.home != crossbuf.device("opengl")
        takes = (
            lambda: viewer.next(PATIENCE),
            lambda: reaches(viewer, 1),
            lambda: asyncio.run(viewer.next_async()),
        )
        for index, take in enumerate(takes):
            feed.resize((2, 2, 4))
            feed.write(pattern(index))
            with take() as frame:
                np.testing.assert_array_equal(contents(frame.native), pattern(index))
                np.testing.assert_array_equal(frame.read(), pattern(index))


def test_only_opengl_has_a_context_to_make_current(gl):
    for call in (
        lambda: crossbuf.buffer(4, "uint8", home="cpu", context=gl),
        lambda: crossbuf.publish("camera", context=gl),
        lambda: crossbuf.subscribe("camera", context=gl),
    ):
        with pytest.raises(ValueError, match='goes with home="opengl"'):
            call()
    with pytest.raises(TypeError, match="makeCurrent"):
        crossbuf.image(SHAPE, "uint8", home="opengl", context=object())
