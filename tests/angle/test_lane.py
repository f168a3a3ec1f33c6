"""Runs the suites where OpenGL is ANGLE and Vulkan is SwiftShader, in a process of their own."""

import pytest

from tests.fixtures import left_out_unless
from tests.reliability.apart import passes_apart
from tests.swiftshader import stacks
from tests.zink.test_lane import SUITES

from . import libraries

# These force a buffer onto `external`, and ANGLE imports none. `cases.py` shows the refusal.
IMPORTING_A_BUFFER = [
    *(f"{name}[vulkan-user>opengl:buffer]" for name in ("test_blocks", "test_batches", "test_host_arrays")),
    "test_an_exported_resource_is_finished_with_when_its_block_ends[buffer-opengl]",
]


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_suites():
    left_out_unless(stacks.available(), "needs apt, to fetch ANGLE and SwiftShader")
    # Not even CI can bring back a version that Debian has withdrawn.
    angle = libraries.environment() or pytest.skip(libraries.ABSENT)
    left_out = [f"--deselect=tests/ordering/test_rules.py::{name}" for name in IMPORTING_A_BUFFER]
    passes_apart("-p", "tests.angle.lane", "tests/angle/cases.py", *SUITES, *left_out, **angle)
