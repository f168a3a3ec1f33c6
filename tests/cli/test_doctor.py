import subprocess

import pytest

from crossbuf import _apis
from crossbuf._routes import planner
from tests.standins import cuda


def entry(report, home, guest, kind="buffer"):
    return next(e for e in report["routes"] if (e["home"], e["guest"], e["kind"]) == (home, guest, kind))


def install_opencl_driver(command, body):
    """An OpenCL driver, in place of the machine's, that runs `body` as it is loaded."""
    library, vendors = command.folder / "driver.so", command.folder / "vendors"
    source = f"#include <signal.h>\n#include <unistd.h>\n__attribute__((constructor)) void f() {{ {body} }}"
    subprocess.run(["gcc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source.encode(), check=True)
    vendors.mkdir()
    (vendors / "driver.icd").write_text(str(library))
    command.env["OCL_ICD_VENDORS"] = str(vendors)


def test_every_pair_has_a_route_and_a_reason_for_each_better_one(command):
    report = command.report("doctor")
    assert list(report["apis"]) == list(_apis.NAMES)
    assert {"cpu", "opengl", "opencl"} <= {device["api"] for device in report["devices"]}
    count = len(report["devices"])
    assert len(report["routes"]) == 2 * count * (count - 1)
    for route in (found["route"] for found in report["routes"]):
        assert all(route["rejected"][name] for name in planner.NAMES[: planner.NAMES.index(route["name"])])
    assert report["display"] is None


def test_no_driver_at_all(command):
    command.remove_drivers()
    report = command.report("doctor")
    assert [device["id"] for device in report["devices"]] == ["cpu:0"]
    for name in set(_apis.NAMES) - {"cpu"}:
        assert report["apis"][name]["status"] == "unavailable" and report["apis"][name]["detail"]
    text = command.run("doctor").stdout
    assert "pocl-opencl-icd" in text and "nothing to share with" in text


def test_missing_extras_are_named(command):
    command.plant("import sys; sys.modules.update(pyopencl=None, cuda=None, moderngl=None, glfw=None)")
    text = command.run("doctor").stdout
    assert "crossbuf[opencl]" in text and "crossbuf[cuda]" in text
    assert "opengl:0 buffers to cpu:0" in text


@pytest.mark.parametrize(
    ("body", "status", "detail"),
    [
        ('write(1, "noise", 5); raise(SIGSEGV);', "crashed", "Segmentation fault"),
        ("_exit(7);", "crashed", "exit status 7"),
        pytest.param("pause();", "hung", "no answer in 6 s", marks=pytest.mark.slow),
    ],
)
def test_a_broken_driver_is_reported_and_the_rest_goes_on(command, body, status, detail):
    install_opencl_driver(command, body)
    report = command.report("doctor --timeout 6", status=1)
    assert report["apis"]["opencl"]["status"] == status
    assert detail in report["apis"]["opencl"]["detail"]
    assert entry(report, "opengl:0", "cpu:0")["status"] == "ok"


def test_two_gpus_are_told_apart(command, cuda_standin):
    command.env |= cuda.environment()
    report = command.report("doctor")
    (group,) = (group for group in report["same_device"] if "opengl:0" in group)
    assert "cuda:0" in group and "cuda:1" not in group
    near, far = entry(report, "opengl:0", "cuda:0"), entry(report, "opengl:0", "cuda:1")
    assert near["route"]["on_device"] and not near["advice"]
    assert far["route"]["name"] == "staged"
    assert "Use the GPU's own opengl driver" in far["advice"]


def test_driver_text_is_not_markup(command):
    name = "[/bold] [red]GPU :smile:"
    command.remove_drivers()
    command.plant(f"from crossbuf._apis.cpu.context import HOST; HOST.name = {name!r}")
    assert name in command.run("doctor").stdout


def test_the_displays_own_device_is_named_where_it_differs(command):
    command.line = ["xvfb-run", "-a", "-s", "-noreset", *command.line]
    command.plant("""
        from crossbuf._cli import doctor

        display = doctor._display
        doctor._display = lambda worker, windowless: display(worker, windowless | {"name": "Another GPU"})
    """)
    assert "Windows get another OpenGL device than the routes below: " in command.run("doctor").stdout
