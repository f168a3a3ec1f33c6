"""Loads the stand-ins, and checks after every test that nothing leaked or broke a driver's contract."""

import pytest

from tests.fixtures import no_leaks, scene, stage  # noqa: F401
from tests.support import interception
from tests.support.drivers import CUDA_STANDIN, OPENCL_STANDIN, VULKAN_STANDIN

pytest.register_assert_rewrite("tests.support.processes", "tests.conformance.checks")
interception.install()


# A worker takes a whole file at a time, so a long one that came last would leave the others idle.
_LONGEST_FIRST = ("windows", "executors", "pythons", "hip", "hardware", "toolkits", "libraries", "zink")
_LONGEST_FIRST += ("swiftshader", "angle", "wgpu", "tests", "cli", "viewer")


def pytest_collection_modifyitems(items):
    places = {folder: place for place, folder in enumerate(_LONGEST_FIRST)}
    items.sort(key=lambda item: places.get(item.path.parent.name, len(places)))


def _loaded(standin):
    if standin is None:
        pytest.skip("needs a stand-in")
    return standin


@pytest.fixture
def cuda_standin():
    return _loaded(CUDA_STANDIN)


@pytest.fixture
def opencl_standin():
    """The stand-in GPU, which bare names do not see unless a test asks for this."""
    _loaded(OPENCL_STANDIN).set("hidden", False)
    return OPENCL_STANDIN


@pytest.fixture
def vulkan_standin():
    return _loaded(VULKAN_STANDIN)


@pytest.fixture
def gl():
    """A new moderngl context, current for the test."""
    import moderngl

    import crossbuf

    context = moderngl.create_standalone_context(backend="egl")
    yield context
    with context:
        crossbuf.stats()
    context.release()


@pytest.fixture(autouse=True)
def tidy_drivers(request, monkeypatch):
    if request.node.path.parent.name in ("standins", "foreign"):
        yield
        return
    for name in ("CROSSBUF_ROUTE", "CROSSBUF_DEBUG", "CROSSBUF_TIMEOUT"):
        monkeypatch.delenv(name, raising=False)
    standins = [standin for standin in (CUDA_STANDIN, OPENCL_STANDIN, VULKAN_STANDIN) if standin]
    if OPENCL_STANDIN:
        OPENCL_STANDIN.set("hidden", True)

    def complaints():
        found = [message for standin in standins for message in standin.violations()]
        return found + (VULKAN_STANDIN.validation_messages() if VULKAN_STANDIN else [])

    with no_leaks():
        yield
        violations = complaints()
        for standin in standins:
            standin.reset()
    # The count of leaks frees what the test dropped.
    violations += complaints()
    assert not violations, "\n".join(violations)
