"""The seeded combinations of resizing and YUV on every device. Nearly each compiles a kernel of its own."""

import pytest

from tests.arrays.conftest import rig  # noqa: F401
from tests.arrays.rigs import on
from tests.video.test_combinations import check_seeds, either


@pytest.mark.timeout(1200)
@on("pocl", "opencl", "opencl-gl", "cuda", "cuda-gl")
@either
def test_combinations(rig, check):  # noqa: F811
    check_seeds(rig, check, range(25))
