"""What can run of the benchmarks' Warp peer without a GPU."""

import pytest

from tests.support.processes import run_python

PROGRAM = """
import numpy as np, warp as wp
from benchmarks import warp_kernels
from crossbuf._cli.bench.measure import Frame, expect
from crossbuf._cli.bench.transfers import planes_and_texels

values, expected = planes_and_texels(Frame(5, 12))
planes, texels = wp.array(values, device="cpu"), wp.zeros((5, 12), dtype=wp.vec4ub, device="cpu")
wp.launch(warp_kernels.to_texels, texels.shape, [planes, texels], device="cpu", record_cmd=True).launch()
expect(texels.numpy(), expected, "to_texels", tolerance=1)
wp.launch(warp_kernels.to_planes, texels.shape, [planes, texels], device="cpu", record_cmd=True).launch()
expect(planes.numpy(), texels.numpy()[..., :3].transpose(2, 0, 1) / 255, "to_planes", tolerance=1e-6)
"""


@pytest.mark.slow
def test_the_kernels_convert_both_ways():
    result = run_python(PROGRAM)
    assert result.returncode == 0, result.stderr
