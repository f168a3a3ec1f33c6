"""Runs each group of cases, and `selftest`'s check of each library, in a process of its own."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from crossbuf._cli.selftest.libraries import KINDS
from tests.reliability.apart import passes_apart
from tests.standins import arrayfire
from tests.support.drivers import CUDA_STANDIN
from tests.support.processes import output_of, run_python

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
# `make test` installs it there, since it has the import name of the package `arrayfire`.
ARRAYFIRE_PY = Path(sys.prefix) / "arrayfire-py"
HAS_AMD_GPU = Path("/dev/kfd").exists()


def run_cases(name, **variables):
    passes_apart(f"tests/libraries/cases_{name}.py", **variables)


def selftest(library, guest, *more, **variables):
    """The library's outcomes, and why there are none if it did not start."""
    words = ["selftest", "--json", "--home", "opengl", "--guest", guest, "--check", library, *more]
    result = run_python(f"from crossbuf._cli.main import main; main({words!r})", **variables)
    assert "violation" not in result.stderr
    report = json.loads(result.stdout)
    outcomes = [case["checks"][library] for case in report["results"] if "checks" in case]
    assert [outcome for outcome in outcomes if outcome["status"] != "passed"] == []
    return outcomes, report["apis"].get(library, {}).get("detail")


def test_real_libraries_on_the_cpu():
    run_cases("cpu")


def test_real_libraries_on_the_cuda_stand_in(cuda_standin):
    run_cases("cuda")


def test_fake_libraries_on_the_cuda_stand_in(cuda_standin):
    run_cases("fakes")


def test_arrayfire_on_its_stand_in():
    run_cases("arrayfire", **arrayfire.environment())


def test_arrayfire_py_on_its_stand_in():
    assert (ARRAYFIRE_PY / "arrayfire_wrapper").is_dir()
    run_cases("arrayfire", PYTHONPATH=str(ARRAYFIRE_PY), **arrayfire.environment())


@pytest.mark.parametrize("library", ["numba", "cuda.core"])
def test_selftest_on_the_cuda_stand_in(cuda_standin, library):
    outcomes, reason = selftest(library, "cuda:0", "--route", "registered")
    assert [outcome["in_flight"] for outcome in outcomes] == [True, True], reason


def test_selftest_on_the_arrayfire_stand_in(cuda_standin):
    more = "--guest", "opencl", "--guest", "cpu", "--route", "staged"
    outcomes, reason = selftest("arrayfire", "cuda:0", *more, **arrayfire.environment())
    assert len(outcomes) == 6, reason


@pytest.mark.skipif(CUDA_STANDIN is not None and not HAS_AMD_GPU, reason="needs a GPU")
@pytest.mark.parametrize("library", KINDS)
def test_on_a_gpu(library):
    api = "hip" if HAS_AMD_GPU else "cuda"
    # A library that is installed and does not start fails here.
    question = f"from crossbuf._cli.selftest.libraries import apis; print({api!r} in apis({library!r}))"
    answer = run_python(question)
    if "Could not load any ArrayFire libraries" in answer.stderr:
        pytest.skip("needs ArrayFire's native library, which its Python package lacks")
    assert answer.returncode == 0, answer.stderr
    if answer.stdout.split()[-1] == "False":
        pytest.skip(f"needs a build of {library} for {api}")
    outcomes, reason = selftest(library, api)
    assert outcomes, reason


@pytest.mark.parametrize("backend", arrayfire.BACKENDS)
def test_the_arrayfire_example_draws_its_picture(request, tmp_path, backend):
    # `make hardware` runs this file's `test_on_a_gpu` without Pillow.
    from PIL import Image

    if backend == "cuda":
        request.getfixturevalue("cuda_standin")
    picture = tmp_path / "knot.png"
    printed = output_of(
        f"""
        import runpy, sys
        sys.argv[1:] = [{str(picture)!r}]
        sys.modules["numba"] = None  # ArrayFire would import it, which is slow.
        runpy.run_path("examples/arrayfire_vertices.py", run_name="__main__")
        """,
        STANDIN_OPENCL="",
        **arrayfire.environment(backend),
    )
    assert printed.startswith(f"{backend}: ") and "staged" not in printed
    drawn, expected = (
        np.asarray(Image.open(path), int) for path in (picture, ROOT / "docs/images/arrayfire.png")
    )
    assert (expected.max(axis=2) > 100).mean() > 0.1
    assert (abs(drawn - expected).max(axis=2) > 16).mean() < 0.02
