"""`make hardware` at its smallest, with the stand-ins in the place of a GPU's drivers."""

import json
import re
import shutil
import subprocess
import sys
import time

import pytest

from tests.cli.conftest import Command
from tests.conformance.checks import any_route, takes_turns
from tests.foreign import user_vulkan
from tests.standins import cuda, vulkan
from tests.support import table
from tests.support.stage import Case, over
from tests.support.vulkan import USUAL_EXTENSIONS, device_of
from tools import support_table

from . import parts, report, store
from .supervision import ROOT
from .vulkan_calls import PythonCalls

A_BARE_MACHINE = """
import sys
sys.modules.update(dict.fromkeys(("xdist", "pytest_timeout", "hypothesis", "PIL", "warp")))

def refuse(event, arguments):
    if event in ("open", "ctypes.dlopen", "subprocess.Popen"):
        assert not any(word in str(arguments[0]) for word in ("/usr/include", "build/standins", "gcc"))

sys.addaudithook(refuse)
"""
LEFT_OUT = (
    "needs a stand-in",
    "only the CUDA stand-in can stall",
    "a software driver may have no external semaphores",
    "expects the host to wait",
    "these drivers have no ",
)


@pytest.fixture
def hardware(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    command = Command(tmp_path)
    command.line = [sys.executable, "-m", "tests.hardware"]
    command.env["OUT"] = str(tmp_path / "out")
    return command


def stored(command):
    (path,) = (command.folder / "out").iterdir()
    return json.loads(path.read_text())


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_run_on_a_machine_with_no_compiler(hardware, cuda_standin):
    hardware.env |= vulkan.environment(additions=True, gl_semaphores=True) | cuda.environment()
    hardware.plant(A_BARE_MACHINE)
    suites = "ordering", "cuda", "conformance", "arrays"
    choice = " ".join(f"--part={name}" for name in (*suites, "nvidia"))
    printed = hardware.run(f"--quick --seconds=3000 --patience=120 {choice}").stdout
    found = stored(hardware)
    assert (found["format"], found["verdict"], found["partial"]) == (1, "passed", True)
    assert found["evidence"]["cuda:0"] == "stand-in" and printed.endswith("No GPU was tested.\n")
    for name in suites:
        part = found["parts"][name]
        assert part["counts"]["passed"] > part["counts"].get("left out", 0)
        assert [reason for reason in part["left_out"] if not reason.startswith(LEFT_OUT)] == []
    timed = found["parts"]["nvidia"]
    assert set(timed["counts"]) == {"ok"} and not re.search(r"median|ratio\b", json.dumps(timed))


@pytest.mark.slow
def test_a_gpu_with_no_graphics_driver_is_no_failure(hardware, cuda_standin):
    hardware.remove_drivers()
    del hardware.env["CUDA_VISIBLE_DEVICES"]
    hardware.env |= cuda.environment()
    hardware.run("--quick --seconds=280 --patience=120 --part=conformance --part=bench --tests=namesake")
    found = stored(hardware)["parts"]
    assert found["bench"]["status"] == "left out"
    assert "this machine has no opengl" in found["conformance"]["left_out"]


@pytest.mark.slow
def test_both_executors_are_reported(hardware):
    hardware.env |= dict.fromkeys(("VK_ICD_FILENAMES", "OCL_ICD_VENDORS"), str(hardware.folder / "nowhere"))
    choice = "--part=python-tests --part=python-bench --tests=a_block_yields"
    printed = hardware.run(f"--quick --seconds=280 --patience=120 {choice}").stdout
    found = stored(hardware)["parts"]
    assert {part["status"] for part in found.values()} == {"passed"}
    assert re.search(r"^executor +native$", printed, re.MULTILINE)
    assert (
        found["python-bench"]["report"]["executor"]["name"] == found["python-tests"]["executor"] == "Python"
    )


@pytest.mark.slow
def test_an_extension_that_does_not_compile_is_no_failure(hardware):
    hardware.remove_drivers()
    hardware.env["CC"] = "absent"
    # The suite's own binary stays where it is, unseen.
    hardware.plant("""
        import pathlib, sys
        sys.modules["crossbuf._native"] = None
        pathlib.Path.exists = lambda path, exists=pathlib.Path.exists: exists(path) and path.suffix != ".so"
        pathlib.Path.unlink = lambda path, missing_ok: None
    """)
    hardware.run("--part=python-tests")
    found = stored(hardware)["parts"]
    assert [part["status"] for part in found.values()] == ["left out", "passed", "left out"]
    assert "Cannot run the C compiler" in found["extension"]["detail"]
    assert "the extension" in found["python-tests"]["detail"]


@pytest.mark.slow
def test_a_kill_keeps_the_parts_that_ended(hardware):
    hardware.remove_drivers()
    with subprocess.Popen(hardware.line, env=hardware.env, stdout=subprocess.PIPE, text=True) as process:
        assert [process.stdout.readline().split()[0] for _ in parts.ALWAYS] == [*parts.ALWAYS]
        process.kill()
    found = stored(hardware)
    assert found["parts"]["doctor"]["report"]["command"] == "doctor"
    assert found["parts"]["nvidia"] == {"status": "not run"} and found["verdict"] != "passed"


def test_a_run_without_the_time_does_not_pass(hardware):
    assert "Incomplete" in hardware.run("--seconds=0.001", status=1).stdout
    assert {part["status"] for part in stored(hardware)["parts"].values()} == {"not run"}


@pytest.mark.slow
@pytest.mark.parametrize(("outcome", "status"), [("passed", "incomplete"), ("hung", "failed")])
def test_selftest_keeps_what_it_found_before_its_time_ran_out(hardware, outcome, status):
    """The first check takes an hour, by the only clock that the command's limit reads."""
    hardware.env |= dict.fromkeys(("VK_ICD_FILENAMES", "OCL_ICD_VENDORS"), str(hardware.folder / "nowhere"))
    hardware.plant(f"""
        import time
        from crossbuf._cli import selftest

        def try_check(*_):
            time.monotonic = lambda clock=time.monotonic: clock() + 3600
            return {{"status": {outcome!r}, "detail": ""}}

        selftest._try_check = try_check
    """)
    (part,) = (part for part in parts.PARTS if part.name == "selftest")
    record = part.run(parts.Conditions(hardware.env, time.monotonic() + 280, 120, quick=False))
    (first,) = (result for result in record["report"]["results"] if "checks" in result)
    assert [check["status"] for check in first["checks"].values()][:2] == [outcome, "not run"]
    assert {use["status"] for use in record["report"]["uses"]} == {"not run"}
    assert record["status"] == status and not record["report"]["passed"]


def test_a_missing_package_is_named(hardware):
    hardware.plant("import sys; sys.modules['rich'] = None")
    assert "cannot import rich" in hardware.run("", status=1).stderr


def test_the_last_line_says_which_apis_were_on_a_gpu():
    devices = [
        {"id": "cuda:0", "api": "cuda", "name": "A GPU", "software": False},
        {"id": "opengl:0", "api": "opengl", "name": "llvmpipe", "software": True},
    ]
    found = {"verdict": "passed", "partial": False, "parts": {"doctor": {"report": {"devices": devices}}}}
    assert (
        report.closing_lines(found)[-1] == "Passed. On a GPU: cuda. Not on one: hip, opencl, opengl, vulkan."
    )


def test_a_runs_selftest_goes_into_the_support_table(tmp_path, monkeypatch, capsys):
    selftest = support_table.load_reports()["mesa-pocl"]
    monkeypatch.setattr(support_table, "PAGE", tmp_path / "support.md")
    shutil.copy(support_table.DOCS / "support.md", tmp_path)
    monkeypatch.setattr(support_table, "REPORTS", tmp_path)
    path = tmp_path / "run"
    report.write({"format": 1, "command": "hardware", "parts": {"selftest": {"status": "not run"}}}, path)
    with pytest.raises(SystemExit):
        store.main([str(path), "new"])
    assert "selftest gave no report" in capsys.readouterr().err
    part = {"status": "passed", "report": selftest}
    report.write({"format": 1, "command": "hardware", "parts": {"selftest": part}}, path)
    store.main([str(path), "new"])
    assert support_table.load_reports() == {"new": selftest}
    assert "[new](reports/new.json)" in support_table.PAGE.read_text()


@any_route
@over((Case("vulkan-user", "opengl", kind) for kind in ("buffer", *table.ADOPTED)), quick=True)
def test_the_calls_in_python_satisfy_the_validation_layer(stage, case, monkeypatch):
    monkeypatch.setattr(user_vulkan, "LocalCalls", PythonCalls)
    monkeypatch.setattr(user_vulkan.Application, "_calls_type", PythonCalls)
    application = stage.cleanup.enter_context(user_vulkan.Application(USUAL_EXTENSIONS))
    device = device_of(application)
    stage.cleanup.callback(device.close)
    monkeypatch.setattr(table, "lasting_application", lambda *_: (device, application, True))
    scene = stage.scene(case)
    with scene.home.stalled():
        pass
    takes_turns(scene)


@pytest.mark.slow
def test_benchmarks_that_had_no_time_are_listed_and_not_measured(hardware):
    hardware.line = [sys.executable, "-m", "benchmarks", f"--out={hardware.folder / 'out' / 'report.json'}"]
    hardware.run("--seconds=0.001 --without=nvidia --home=opengl --guest=cpu", status=1)
    found = stored(hardware)
    assert found["out_of_time"] and found["partial"]
    assert {result["status"] for result in found["results"]} == {"unavailable"}
    assert not any("nvidia" in result["name"] for result in found["results"])
