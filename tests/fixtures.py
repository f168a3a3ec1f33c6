"""What the tests on Linux and those under Wine both use."""

import gc
import os
from contextlib import ExitStack, contextmanager

import pytest


def left_out_unless(possible, reason):
    """Skip a test that this machine lacks a program for. CI has them all, so there it fails."""
    if not possible:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def stage(request):
    """Makes parties and resources, and closes them after the test."""
    from tests.support.stage import Stage

    with ExitStack() as cleanup:
        yield Stage(request, cleanup)


@pytest.fixture
def scene(stage, case):
    return stage.scene(case)


@contextmanager
def no_leaks():
    import crossbuf

    def leaks():
        return {kind: count for kind, count in crossbuf.stats().items() if count > before.get(kind, 0)}

    before = crossbuf.stats()
    yield
    if leaks():
        gc.collect()
    assert not (leaked := leaks()), leaked
