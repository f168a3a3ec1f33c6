"""The `cases_` files, which may leave a driver's objects behind, and HIP's turn at failing."""

import pytest

from .apart import passes_apart

pytestmark = pytest.mark.slow


def test_interrupts_and_lost_devices():
    passes_apart("tests/reliability/cases_interrupts.py", "tests/reliability/cases_lost_devices.py")


def test_hip():
    passes_apart(
        "tests/reliability/test_failing_calls.py", "tests/reliability/cases_lost_devices.py", hip=True
    )


PASS = "def test_passes(): pass\n"
SKIP = "def test_skips(): pytest.skip('no such driver')\n"


def run_source(folder, source, **options):
    (folder / "test_inner.py").write_text(f"import os, pytest\n{source}")
    return passes_apart(folder, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **options)


def test_a_listed_skip_is_accepted(tmp_path):
    assert "1 passed, 1 skipped" in run_source(tmp_path, PASS + SKIP, skips=["test_skips: no such driver"])


@pytest.mark.parametrize(
    ("source", "skips", "complaint"),
    [
        (PASS + SKIP, [], "not listed:\n.*test_skips: no such driver"),
        (PASS + "def test_known(): pytest.xfail('a fault')", [], "not listed:\n.*expected to fail: a fault"),
        (PASS, ["no such driver"], "no longer skipped"),
        (SKIP, ["no such driver"], "no test ran"),
        (PASS + "def test_leaves(): os._exit(0)", [], "never finished.*test_leaves"),
    ],
    ids=["unlisted", "xfail", "stale", "only skips", "early exit"],
)
def test_a_run_that_exits_with_0_can_still_fail(tmp_path, source, skips, complaint):
    with pytest.raises(AssertionError, match=complaint):
        run_source(tmp_path, source, skips=skips)


def test_a_whole_file_that_skips_is_seen(tmp_path):
    (tmp_path / "test_other.py").write_text("import pytest\npytest.importorskip('absent')")
    with pytest.raises(AssertionError, match=r"not listed:\n.*test_other.py: could not import"):
        run_source(tmp_path, PASS)
