"""What tests/conftest.py is on Linux: `pytest --noconftest -p tests.windows.inside.plugin`.

The conformance suite runs unchanged, once the modules that only Linux can import are replaced.
"""

import functools
import gc
import importlib
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import moderngl
import pytest

import crossbuf

from . import libraries, testing

pytest.register_assert_rewrite("tests.conformance.checks")
_create = moderngl.create_standalone_context
moderngl.create_standalone_context = functools.wraps(_create)(
    lambda backend=None, **options: _create(**options)
)
sys.modules["tests.standins.building"] = libraries
sys.modules["tests.standins.cuda.testing"] = testing
sys.modules["tests.support.drivers"] = SimpleNamespace(VULKAN_STANDIN=None, CUDA_STANDIN=None)
sys.modules["tests.support.table"] = importlib.import_module(".table", __package__)
if libraries.STANDINS:
    from . import standin


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Some files import torch, for tests that are not run here."""
    sys.modules["torch"] = SimpleNamespace()
    try:
        return (yield)
    finally:
        del sys.modules["torch"]


def pytest_collection_modifyitems(items):
    """Leave out the conformance suite's cases for parties that only Linux has."""
    from tests.support.stage import Case

    from .table import ROWS

    def applies(item):
        given = item.callspec.params if hasattr(item, "callspec") else {}
        case = given.get("case")
        names = case[:2] if isinstance(case, Case) else [given.get("guest", "cpu")]
        return item.path.parent.name != "conformance" or set(names) <= set(ROWS)

    items[:] = filter(applies, items)


@pytest.fixture
def stage(request):
    from tests.support.stage import Stage

    with ExitStack() as cleanup:
        yield Stage(request, cleanup)


@pytest.fixture
def scene(stage, case):
    return stage.scene(case)


@pytest.fixture(autouse=True)
def nothing_leaks():
    before = crossbuf.stats()
    yield

    def leaks():
        return {kind: count for kind, count in crossbuf.stats().items() if count > before.get(kind, 0)}

    if leaks():
        gc.collect()
    assert not leaks()
    if libraries.STANDINS:
        assert (standin.violations(), standin.library.standin_handles()) == ([], 0)
        standin.calls()
