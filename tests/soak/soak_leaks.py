"""Memory and descriptors stay flat on every route."""

import ast
import os
import subprocess
import sys

import pytest

from tests.reliability.apart import ROOT
from tests.standins import cuda, opencl
from tests.support.drivers import CUDA_STANDIN

from .workload import ROUTES

ROUNDS = {"resize": 10_000, "create and close": 10_000, "hand-over": 1_000_000}


@pytest.mark.timeout(0)
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("operation", ROUNDS)
def test_nothing_grows(route, operation):
    arguments = route, operation, ROUNDS[operation]
    program = f"from tests.soak.workload import growth; print(growth{arguments})"
    # Vulkan's validation layer keeps records of its own.
    drivers = (
        opencl.environment(hidden=True)
        | (cuda.environment() if CUDA_STANDIN else {})
        | {"VK_INSTANCE_LAYERS": ""}
    )
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | drivers, cwd=ROOT, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    grown = ast.literal_eval(done.stdout)
    print(f"\n{ROUNDS[operation]:,} x {operation}, {route}: {grown}")
    assert grown["driver objects"] == grown["descriptors"] == 0
    assert grown["Python blocks"] < 1000 and grown["KiB"] < 1024
