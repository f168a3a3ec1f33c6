"""The cases run only in the virtual machine, where pytest is told to look no higher than this folder."""

import moderngl
import pytest

from tests.fixtures import no_leaks


@pytest.fixture(scope="session")
def gl():
    return moderngl.create_standalone_context(
        require=430, backend="egl", libgl="libGL.so.1", libegl="libEGL.so.1"
    )


@pytest.fixture(autouse=True)
def tidy(gl):
    with no_leaks():
        yield
    assert gl.error == "GL_NO_ERROR"
