"""Runs the suites where OpenGL is ANGLE and Vulkan is SwiftShader, in a process of their own."""

import pytest

from tests.fixtures import left_out_unless
from tests.reliability.apart import passes_apart
from tests.swiftshader import stacks
from tests.zink.test_lane import SUITES

from . import libraries

# The tests that count on what ANGLE's faults rule out. `cases.py` shows what happens instead.
LEFT_OUT = (
    # They force a buffer onto `external`.
    "ordering/test_rules.py::test_blocks[vulkan-user>opengl:buffer]",
    "ordering/test_rules.py::test_batches[vulkan-user>opengl:buffer]",
    "ordering/test_rules.py::test_host_arrays[vulkan-user>opengl:buffer]",
    "ordering/test_rules.py::test_an_exported_resource_is_finished_with_when_its_block_ends[buffer-opengl]",
    # They export a 3D texture, or need a format that this OpenGL ES lacks or cannot read.
    *(
        f"conformance/test_three_channels.py::test_a_region_of_any_format_leaves_the_rest[opengl-{form}"
        for form in ("(2, 5, 7, 3)", "(5, 7, 3)-int8", "(5, 7, 3)-uint16")
    ),
    # They need a mapping that outlasts its block.
    "conformance/test_blocks.py::test_a_stable_array_outlives_its_block_and_its_resource[opengl>cpu:",
    "conformance/test_routes.py::test_zero_copy_means_that_the_home_has_the_very_bytes[opengl>cpu:",
    "conformance/test_planted_faults.py::test_a_missing_wait_is_caught[opengl>cpu:",
)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_suites():
    left_out_unless(stacks.available(), "needs apt, to fetch ANGLE and SwiftShader")
    # Not even CI can bring back a version that Debian has withdrawn.
    angle = libraries.environment() or pytest.skip(libraries.ABSENT)
    left_out = [f"--deselect=tests/{name}" for name in LEFT_OUT]
    passes_apart("-p", "tests.angle.lane", "tests/angle/cases.py", *SUITES, *left_out, **angle)
