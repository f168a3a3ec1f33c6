"""The extension is built, and is never used once its source has changed."""

import os
import shutil
import subprocess
import sys

import pytest

from crossbuf._core.native import absence, extension
from tests.support.processes import output_of
from tools import native

WHICH = "from crossbuf._core import native; print(bool(native.extension), native.absence)"


def test_the_tests_run_on_the_executor_that_was_asked_for():
    assert (extension is None) == (os.environ.get("CROSSBUF_NATIVE") == "0"), absence


def test_the_variable_forces_the_python_executor():
    assert output_of(WHICH, CROSSBUF_NATIVE="0").startswith("False CROSSBUF_NATIVE")


@pytest.mark.parametrize("edited", ["native/executor.h", "crossbuf/_arrays/convert.c"])
def test_a_binary_that_is_older_than_its_source_is_not_used(tmp_path, edited):
    shutil.copytree(native.ROOT / "src", tmp_path, dirs_exist_ok=True)
    variables = {"PYTHONPATH": str(tmp_path), "CROSSBUF_NATIVE": ""}
    assert output_of(WHICH, **variables) == "True"
    (tmp_path / edited).touch()
    assert "False the C extension is older than its source" in output_of(WHICH, **variables)


def test_a_binary_that_does_not_load_is_done_without(tmp_path):
    package = shutil.copytree(native.IN_PLACE.parent, tmp_path / "crossbuf")
    (package / native.IN_PLACE.name).write_text("no library")
    printed = output_of(WHICH, PYTHONPATH=str(tmp_path), CROSSBUF_NATIVE="")
    assert printed.startswith("False the C extension did not load")


@pytest.fixture
def checkout(tmp_path):
    """One whose extension is a single function, which takes no time to compile."""
    for folder in ("tools", *native.INCLUDES):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(native.__file__, tmp_path / "tools")
    (tmp_path / "src/native/answer.c").write_text('#include "answer.h"\nconst char *answer = ANSWER;')
    (tmp_path / "src/native/answer.h").write_text('#define ANSWER "the first"')
    return tmp_path


def make(checkout, **variables):
    """The binary's bytes, if there is one afterwards, and what was printed."""
    command = [sys.executable, checkout / "tools" / "native.py"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    binary = checkout / native.IN_PLACE.relative_to(native.ROOT)
    assert binary.exists() == (done.returncode == 0)
    return binary.exists() and binary.read_bytes(), done.stderr


def test_an_edited_header_is_compiled_and_nothing_else_needs_a_compiler(checkout):
    assert b"the first" in make(checkout)[0]
    assert b"the first" in make(checkout, CC="absent")[0]
    (checkout / "src/native/answer.h").write_text('#define ANSWER "the second"')
    assert b"the second" in make(checkout)[0]


@pytest.mark.parametrize(("compiler", "cause"), [("cc", "a planted error"), ("absent", "Cannot run")])
def test_a_failed_build_leaves_no_older_binary(checkout, compiler, cause):
    make(checkout)
    (checkout / "src/native/answer.h").write_text("#error a planted error")
    binary, printed = make(checkout, CC=compiler)
    assert not binary and cause in printed and "Traceback" not in printed
