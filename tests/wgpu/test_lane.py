"""Runs the suites with a connected wgpu device, in processes of their own."""

import pytest

from tests.fixtures import left_out_unless
from tests.reliability.apart import passes_apart
from tests.swiftshader import stacks

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
SUITES = ("-p", "tests.wgpu.lane", "tests/wgpu/cases.py", "tests/conformance", "tests/ordering")


def test_on_lavapipe():
    passes_apart(*SUITES)


def test_on_swiftshader():
    left_out_unless(stacks.available(), "needs apt, to fetch SwiftShader")
    passes_apart(*SUITES, **stacks.vulkan_environment())
