"""Loads the stand-ins, and checks after every test that nothing leaked or broke a driver's contract."""

import gc
from contextlib import ExitStack

import pytest

from tests.support import interception
from tests.support.drivers import CUDA_STANDIN, OPENCL_STANDIN, VULKAN_STANDIN

pytest.register_assert_rewrite("tests.support.processes", "tests.conformance.checks")
interception.install()


def pytest_collection_modifyitems(items):
    """The Windows lane is the longest piece of work, so it starts first."""
    items.sort(key=lambda item: item.path.parent.name != "windows")


@pytest.fixture
def cuda_standin():
    if CUDA_STANDIN is None:
        pytest.skip("needs the CUDA stand-in, and this machine has the real driver")
    return CUDA_STANDIN


@pytest.fixture
def opencl_standin():
    """The stand-in GPU, which bare names do not see unless a test asks for this."""
    OPENCL_STANDIN.set("hidden", False)
    return OPENCL_STANDIN


@pytest.fixture
def vulkan_standin():
    return VULKAN_STANDIN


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


@pytest.fixture
def stage(request):
    """Makes parties and resources, and closes them after the test."""
    from tests.support.stage import Stage

    with ExitStack() as cleanup:
        yield Stage(request, cleanup)


@pytest.fixture
def scene(stage, case):
    return stage.scene(case)


@pytest.fixture(autouse=True)
def tidy_drivers(request, monkeypatch):
    if request.node.path.parent.name in ("standins", "foreign"):
        yield
        return
    import crossbuf

    for name in ("CROSSBUF_ROUTE", "CROSSBUF_DEBUG", "CROSSBUF_TIMEOUT"):
        monkeypatch.delenv(name, raising=False)
    standins = [standin for standin in (CUDA_STANDIN, OPENCL_STANDIN, VULKAN_STANDIN) if standin]
    OPENCL_STANDIN.set("hidden", True)
    before = crossbuf.stats()
    yield
    violations = [message for standin in standins for message in standin.violations()]
    violations += VULKAN_STANDIN.validation_messages()
    for standin in standins:
        standin.reset()

    def leaks():
        return {kind: count for kind, count in crossbuf.stats().items() if count > before.get(kind, 0)}

    if leaks():
        gc.collect()
    assert not leaks()
    assert violations + [message for standin in standins for message in standin.violations()] == []
