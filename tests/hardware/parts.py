"""The parts of a run, in order, each with its share of the time."""

import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from crossbuf._cli.machine import BROKEN, has_broken_api

from . import timed_selftest
from .suites import run_suite
from .supervision import supervise


class Conditions(NamedTuple):
    environment: Mapping[str, str]
    # On the monotonic clock.
    deadline: float
    # The seconds after which one test or step counts as hung.
    patience: float
    quick: bool


class Part(NamedTuple):
    name: str
    share: int
    run: Callable[[Conditions], dict]
    # The APIs without which it is left out.
    needs: tuple[str, ...] = ()
    # Whether it runs on the Python executor. It is left out where the other parts already do.
    without_extension: bool = False


def _command(conditions, *words):
    """Runs a command that prints a report of its own, which the part's record then holds unchanged."""
    command = [sys.executable, "-m", *words, "--json", f"--timeout={conditions.patience}"]
    ending = supervise(command, conditions.environment, conditions.deadline)
    try:
        report = json.loads(ending.output)
    except ValueError:
        status = "incomplete" if ending.how == "out of time" else "failed"
        return {"status": status, "detail": ending.explanation()}
    return {
        "status": "passed" if ending.code == 0 else "failed",
        "counts": Counter(result["status"] for result in report.get("results", ())),
        "printed": ending.errors[-2000:],
        "report": report,
    }


def _extension(conditions):
    """It is optional, so a machine that cannot compile it has not failed."""
    ending = supervise([sys.executable, "-m", "tools.native"], conditions.environment, conditions.deadline)
    if ending.how == "out of time":
        return {"status": "incomplete", "detail": ending.explanation()}
    if ending.code:
        return {"status": "left out", "detail": f"it did not compile: {ending.explanation()}"}
    return {"status": "passed", "printed": ending.errors[-2000:]}


def _doctor(conditions):
    return _command(conditions, "crossbuf", "doctor")


def _last_start(conditions):
    """The option that stops a command from starting steps, in time for the last one to end."""
    remaining = conditions.deadline - time.monotonic()
    return f"--seconds={remaining - min(1.2 * conditions.patience, remaining / 3):.1f}"


def _selftest(conditions):
    record = _command(conditions, timed_selftest.__name__, _last_start(conditions))
    if report := record.get("report"):
        counts = record["counts"] = Counter(entry["status"] for entry in report["results"] + report["uses"])
        if counts[timed_selftest.NOT_RUN] and not (any(map(counts.get, BROKEN)) or has_broken_api(report)):
            record["status"] = "incomplete"
    return record


def _benchmarks(choices, conditions):
    """`python -m benchmarks` runs those of `crossbuf bench` too, and withholds a stand-in's timings."""
    with tempfile.TemporaryDirectory() as folder:
        options = _last_start(conditions), f"--out={Path(folder, 'report.json')}"
        record = _command(conditions, "benchmarks", *choices, *options, *["--quick"] * conditions.quick)
    report = record.get("report", {})
    if report.get("out_of_time") and not any(record["counts"][status] for status in BROKEN):
        record["status"] = "incomplete"
    elif report and not (report["results"] or report["problems"] or has_broken_api(report)):
        record |= {"status": "left out", "detail": "no benchmark suits these devices"}
    return record


def _suite(arguments, conditions):
    environment = _gl_beside_cuda(conditions) | conditions.environment
    arguments = [*arguments, *["--sample"] * conditions.quick]
    return run_suite(arguments, environment, conditions.deadline, conditions.patience)


def _gl_beside_cuda(conditions):
    """The variable that puts moderngl's contexts on CUDA's first GPU, which need not be EGL's first."""
    command = [sys.executable, "-c", "import crossbuf; print(crossbuf.egl_index('cuda:0'))"]
    deadline = min(conditions.deadline, time.monotonic() + conditions.patience)
    index = supervise(command, conditions.environment, deadline).output.strip()
    return {"GLCONTEXT_DEVICE_INDEX": index} if index.isdecimal() else {}


def _libraries(conditions):
    # One of these tests is a whole `selftest` of a library, which may take long to start and to compile.
    return _suite(_LIBRARIES, conditions._replace(patience=3 * conditions.patience))


def _sample_of_suites(conditions):
    return _suite((*_ORDERING, *_CONFORMANCE), conditions._replace(quick=True))


# Their expectations are those of llvmpipe, PoCL and the stand-ins. `cases_gpu.py` has a GPU's.
_FOR_SOFTWARE = ("expected_routes", "planted_faults")
_CONFORMANCE = (
    "tests/conformance",
    *(f"--ignore=tests/conformance/test_{name}.py" for name in _FOR_SOFTWARE),
)
_ORDERING = ("tests/hardware/cases_gpu.py", "tests/ordering")
# Those in which the host's time counts most.
_HOST_BOUND = ("by-hand", "nvidia/block/1080p", "nvidia/converted/write/1080p")
_CUDA = [f"tests/cuda/test_{name}.py" for name in ("capture", "waits")]
_ARRAYS = [f"tests/arrays/test_{name}.py" for name in ("buffers", "images", "values", "device_arrays")]
_LIBRARIES = ("tests/libraries/test_libraries.py::test_on_a_gpu", "tests/libraries/cases_cuda.py")

ALWAYS = ("extension", "doctor")
PARTS = (
    Part("extension", 30, _extension),
    Part("doctor", 30, _doctor),
    Part("selftest", 150, _selftest),
    Part("ordering", 40, partial(_suite, _ORDERING), needs=("opengl",)),
    Part("cuda", 20, partial(_suite, _CUDA), needs=("cuda",)),
    Part("conformance", 85, partial(_suite, _CONFORMANCE)),
    Part("arrays", 30, partial(_suite, _ARRAYS)),
    Part("libraries", 40, _libraries, needs=("opengl",)),
    Part("python-tests", 25, _sample_of_suites, needs=("opengl",), without_extension=True),
    Part("python-bench", 25, partial(_benchmarks, _HOST_BOUND), needs=("opengl",), without_extension=True),
    Part("bench", 50, partial(_benchmarks, ["--without=nvidia"])),
    Part("nvidia", 75, partial(_benchmarks, ["nvidia"]), needs=("opengl", "cuda")),
)
