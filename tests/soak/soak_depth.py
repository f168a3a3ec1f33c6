"""The reliability suite's checks, for longer, on more pairs, and under the sanitizers."""

import re

import pytest

from tests.conformance.checks import any_route
from tests.executors import sanitizers
from tests.reliability.apart import passes_apart
from tests.reliability.model import CASTS, explore

pytestmark = pytest.mark.timeout(0)


@any_route
@pytest.mark.parametrize("cast", CASTS)
def test_the_model(request, cast):
    print(f"\n{explore(request, cast, sequences=200, start=2)} sequences of {cast}")


@pytest.mark.parametrize("hip", [False, True])
@pytest.mark.parametrize("file", ["test_failing_calls", "cases_lost_devices", "cases_interrupts"])
def test_faults_on_every_route_of_every_api(file, hip):
    output = passes_apart(f"tests/reliability/{file}.py", hip=hip, CROSSBUF_TEST_PAIRS="sample")
    counts = re.findall(r"^(\d+) (faults|places)$", output, re.MULTILINE)
    print(f"\n{file}: {output.splitlines()[-1]}; {sum(int(count) for count, _ in counts)} faults")


@pytest.mark.parametrize("hip", [False, True])
def test_the_stand_ins_under_address_sanitizer(hip):
    output = passes_apart(
        *("-p", "tests.soak.sanitized", *sanitizers.PYTEST_ARGUMENTS),
        "tests/conformance/test_every_pair.py::test_parties_take_turns",
        "tests/reliability/test_failing_calls.py",
        "tests/reliability/test_model.py",
        "tests/cuda/test_waits.py",
        *["tests/hip/cases.py"] * hip,
        hip=hip,
        **sanitizers.runtime(),
    )
    print(f"\nAddressSanitizer: {output.splitlines()[-1]}")


def test_the_extension_under_the_sanitizers(tmp_path):
    output = passes_apart(
        *sanitizers.PYTEST_ARGUMENTS,
        *sanitizers.TESTS,
        *(f"tests/{folder}" for folder in ("conformance", "ordering", "arrays")),
        *(f"tests/reliability/test_{name}.py" for name in ("failing_calls", "model", "untidy_hosts")),
        *(f"tests/reliability/cases_{name}.py" for name in ("interrupts", "lost_devices")),
        # The sanitizer holds freed memory back, so the process's size shows nothing.
        "--ignore=tests/conformance/test_memory.py",
        # These spend their time in other people's compilers.
        *(f"--ignore=tests/arrays/test_{name}.py" for name in ("compiled", "nvrtc")),
        **sanitizers.environment(tmp_path, "-O3"),
    )
    print(f"\nThe extension under the sanitizers: {output.splitlines()[-1]}")
