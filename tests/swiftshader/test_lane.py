"""Runs Vulkan's tests on SwiftShader, in a process of their own."""

import pytest

from tests.fixtures import left_out_unless
from tests.reliability.apart import passes_apart

from . import stacks

# Those are the routes that lavapipe gives. `cases.py` has SwiftShader's.
SUITES = ("tests/conformance", "--ignore=tests/conformance/test_expected_routes.py", "tests/ordering")
# SwiftShader imports no host memory.
SKIPS = ["the home works on a copy of each frame"]


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_vulkan_on_swiftshader():
    left_out_unless(stacks.available(), "needs apt, to fetch SwiftShader")
    files = ("tests/swiftshader/cases.py", *SUITES)
    passes_apart("-p", "tests.swiftshader.lane", *files, skips=SKIPS, **stacks.vulkan_environment(2))
