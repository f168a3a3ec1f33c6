"""What tests/conftest.py is on Linux: `pytest --noconftest -p tests.windows.inside.plugin`.

The conformance suite runs unchanged, once the modules that only Linux can import are replaced.
"""

import functools
import importlib
import sys
from types import SimpleNamespace

import moderngl
import pytest

from tests.fixtures import no_leaks, scene, stage  # noqa: F401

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


@pytest.fixture(autouse=True)
def nothing_leaks():
    with no_leaks():
        yield
    if libraries.STANDINS:
        assert (standin.violations(), standin.library.standin_handles()) == ([], 0)
        standin.calls()
