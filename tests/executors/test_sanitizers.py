"""The extension under AddressSanitizer and UBSan. `make soak` runs far more of the suite so."""

import pytest

from tests.reliability.apart import passes_apart
from tests.support.processes import run_python

from . import sanitizers

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    return sanitizers.environment(tmp_path_factory.mktemp("sanitized"), "-O1")


def test_the_extension(sanitized):
    passes_apart(*sanitizers.PYTEST_ARGUMENTS, *sanitizers.TESTS, **sanitized)


def test_the_layer_under_wgpu(sanitized):
    passes_apart(*sanitizers.PYTEST_ARGUMENTS, "-p", "tests.wgpu.lane", "tests/wgpu/cases.py", **sanitized)


def test_a_conversion_that_reads_past_its_array_is_caught(sanitized):
    source = """
        import crossbuf, numpy
        half = numpy.zeros((4, 32, 64), "float32")
        with crossbuf.image((64, 64, 4), "uint8", home="cpu") as image:
            image.write(numpy.lib.stride_tricks.as_strided(half, (4, 64, 64), half.strides))
    """
    done = run_python(source, **sanitized)
    assert done.returncode and "heap-buffer-overflow" in done.stderr and "src/native/" in done.stderr


@pytest.mark.parametrize(
    ("call", "report"),
    [
        ("byte_at(bytes(8), 9)", "AddressSanitizer: heap-buffer-overflow"),
        ("sum(2**31 - 1, 1)", "runtime error: signed integer overflow"),
    ],
)
def test_a_planted_overflow_is_caught(sanitized, call, report):
    source = f"import ctypes, crossbuf._native as it; ctypes.CDLL(it.__file__).{call}"
    done = run_python(source, **sanitized)
    assert done.returncode and report in done.stderr and "planted.c" in done.stderr
