"""The reliability suite's checks, for longer, on more pairs, and under AddressSanitizer."""

import re
import subprocess

import pytest

from tests.conformance.checks import any_route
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
    # The sanitizer must come first, and must find C++'s exception functions when it starts.
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    output = passes_apart(
        *("-p", "tests.soak.sanitized", "--capture=sys"),
        "tests/conformance/test_every_pair.py::test_parties_take_turns",
        "tests/reliability/test_failing_calls.py",
        "tests/reliability/test_model.py",
        "tests/cuda/test_waits.py",
        *["tests/hip/cases.py"] * hip,
        hip=hip,
        LD_PRELOAD=":".join(libraries),
        # Python and the drivers free little at exit.
        ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1",
    )
    print(f"\nAddressSanitizer: {output.splitlines()[-1]}")
