"""A compiler that does not suit the driver or the GPU is named, with what to install."""

import pytest

from tests.standins import cuda
from tests.support.processes import output_of

CONVERT = """
import crossbuf
with crossbuf.buffer(4, "u1", home="cuda") as source, crossbuf.buffer(4, "f4", home="cuda") as target:
    try:
        target.write(source.native)
    except crossbuf.Unsupported as error:
        print(error)
"""


@pytest.mark.parametrize(
    ("options", "cause", "remedy"),
    [
        ({"version": 12080}, "NVRTC 13, is newer than NVIDIA's driver", 'pip install ".[cuda12]"'),
        ({"version": 11080}, "only up to CUDA 11", "Update NVIDIA's driver"),
        ({"capability": 61}, "as old as sm_61", 'pip install ".[cuda12]"'),
    ],
)
def test_a_converting_write_gives_the_cause_and_the_remedy(cuda_standin, options, cause, remedy):
    message = output_of(CONVERT, **cuda.environment(**options))
    assert cause in message and remedy in message
