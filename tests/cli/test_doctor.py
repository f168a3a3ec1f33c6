import re
import subprocess

import pytest

from crossbuf import _apis
from crossbuf._cli.doctor.verdict import judge
from crossbuf._routes import planner
from tests.standins import cuda, opencl

RELEASED_KEYS = {"os", "versions", "apis", "devices", "forced_route", "same_device", "routes", "display"}


def verdict(command, status=0, words="doctor"):
    """What a terminal of 80 columns shows, as one line. It has to fit 24 with the prompt."""
    command.env["COLUMNS"] = "80"
    lines = command.run(words, status).stdout.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    return " ".join(" ".join(lines).split())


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
    assert report["display"] is None and report["kernels"] == {"opencl:0": {"status": "ok", "detail": ""}}
    assert report.keys() >= RELEASED_KEYS
    assert {(found["compute"], found["graphics"], found["on_device"]) for found in report["verdict"]} == {
        ("opencl", "opengl", True),
        ("opencl", "vulkan", True),
    }


def test_no_driver_at_all(command):
    command.remove_drivers()
    report = command.report("doctor")
    assert [device["id"] for device in report["devices"]] == ["cpu:0"]
    for name in set(_apis.NAMES) - {"cpu"}:
        assert report["apis"][name]["status"] == "unavailable" and report["apis"][name]["detail"]
    text = command.run("doctor").stdout
    assert "pocl-opencl-icd" in text and "nothing to share with" in text


@pytest.mark.parametrize(
    ("variable", "plant", "name", "why"),
    [
        ("", "", "native", ""),
        ("0", "", "Python", "CROSSBUF_NATIVE"),
        ("", "import sys; sys.modules['crossbuf._native'] = None", "Python", "built"),
    ],
)
def test_it_says_which_executor_is_in_use_and_why(command, variable, plant, name, why):
    command.remove_drivers()
    command.env["CROSSBUF_NATIVE"] = variable
    command.plant(plant)
    found = command.report("doctor")["executor"]
    assert found["name"] == name and why in found["detail"] and bool(why) == bool(found["detail"])
    assert f"The {name} executor is in use{': ' * bool(why)}{found['detail']}" in command.run("doctor").stdout


def test_missing_extras_are_named(command):
    command.plant("import sys; sys.modules.update(pyopencl=None, cuda=None, moderngl=None, glfw=None)")
    text = command.run("doctor --verbose").stdout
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
    assert "Install the GPU's own graphics driver" in far["advice"]


def test_driver_text_is_not_markup(command):
    name = "[/bold] [red]GPU :smile:"
    command.remove_drivers()
    command.plant(f"from crossbuf._apis.cpu.context import HOST; HOST.name = {name!r}")
    assert name in command.run("doctor --verbose").stdout


def test_the_displays_own_device_is_named_where_it_differs(command):
    command.line = ["xvfb-run", "-a", "-s", "-noreset", *command.line]
    command.plant("""
        from crossbuf._cli.doctor import display

        examine = display.examine
        display.examine = lambda worker, windowless: examine(worker, windowless | {"name": "Another GPU"})
    """)
    assert "Windows get another OpenGL device: llvmpipe" in command.run("doctor").stdout


def test_the_verdict_fits_a_screen_when_nothing_shares(command, cuda_standin):
    command.env |= cuda.environment(gl_error=304, uuid=b"x" * 16) | opencl.environment(gl_sharing=False)
    text = verdict(command)
    assert text.count("no: through the host") == 4 and "yes: on the device" not in text
    assert text.count("NVIDIA_DRIVER_CAPABILITIES") == 1 and "The remedy is the one above" in text


def test_a_compiler_newer_than_the_driver_shows_with_its_remedy(command, cuda_standin):
    command.env |= cuda.environment(version=12080)
    text = verdict(command, status=1)
    assert "to OpenGL yes: on the device (registered), from cuda:0 to opengl:0" in text
    assert "kernels no: The compiler, NVRTC 13, is newer" in text and 'pip install ".[cuda12]"' in text


def test_a_driver_call_that_failed_is_named(command, cuda_standin):
    command.env |= cuda.environment(fail="cuImportExternalMemory:999:0:-1")
    assert "to Vulkan no: through the host. cuImportExternalMemory failed with cuda error 999" in verdict(
        command
    )


def test_a_gpu_without_its_graphics_driver_is_not_offered_mesa(command, cuda_standin):
    command.remove_drivers()
    del command.env["CUDA_VISIBLE_DEVICES"]
    command.env |= cuda.environment()
    text = verdict(command)
    assert text.count("NVIDIA_DRIVER_CAPABILITIES") == 2 and "mesa" not in text


def test_the_remedy_is_that_of_the_pair_on_one_gpu():
    ids = "vulkan:0", "vulkan:1", "cuda:0"
    devices = [{"id": i, "api": i[:-2], "software": False, "graphics": i != "cuda:0"} for i in ids]
    staged = {"kind": "buffer", "route": {"name": "staged", "on_device": False}, "failures": []}
    entries = [staged | {"home": home, "guest": "cuda:0", "advice": f"For {home}"} for home in ids[:2]]
    (found,) = judge({"devices": devices, "same_device": [["vulkan:1", "cuda:0"]]}, entries)
    assert found["remedy"] == "For vulkan:1"


@pytest.mark.parametrize(
    ("function", "spec", "line"),
    [
        ("_plan", "cuda:1", "cuda:1 to opengl:0 failed: broken"),
        ("run_check", "opencl:0", "No kernel ran on opencl:0: broken"),
    ],
)
def test_what_fails_the_command_is_on_its_first_screen(command, cuda_standin, function, spec, line):
    command.env |= cuda.environment() | opencl.environment()
    command.plant(f"""
        import functools, crossbuf
        from crossbuf._cli import doctor
        from crossbuf._cli.selftest import checks

        @functools.wraps(real := doctor.{function})
        def broken(case, *more):
            if case.guest == {spec!r}:
                raise crossbuf.Error("broken")
            return real(case, *more)

        doctor.{function} = checks.{function} = broken
    """)
    assert line in command.run("doctor", status=1).stdout


def test_home_and_guest_choose_the_detail_which_has_the_drivers_faults(command):
    text = command.run("doctor --home vulkan --guest opencl").stdout
    assert text.index("yes: in shared host memory (mapped)") < text.index(
        "Known faults of opencl:0's driver\n  - PoCL"
    )
    assert set(re.findall(r"^(\S+) (?:buffers|images).* to (\S+)$", text, re.M)) == {("vulkan:0", "opencl:0")}


def test_macos_gets_no_advice_for_other_systems(command):
    command.remove_drivers()
    command.plant("""
        import sys, numpy, pyopencl, rich.console, crossbuf._apis.opengl, ctypes.util
        sys.platform = "darwin"
    """)
    text = command.run("doctor --verbose").stdout
    assert "macOS has no CUDA" in text and "MoltenVK" in text and "no OpenGL context of its own" in text
    assert not re.search("libegl|on Debian,|ROCm|NVIDIA", text)


@pytest.mark.parametrize(
    ("words", "ordinal"),
    [
        ("doctor", 0),
        ("selftest --home opengl --guest cuda:1 --route staged --check aliasing", 1),
        ("bench --quick --home opengl --guest cuda:1 --route staged no-such-benchmark", 1),
    ],
)
def test_opengl_is_started_on_the_gpu_that_computes(command, cuda_standin, words, ordinal):
    command.env |= cuda.environment()
    log = command.folder / "near"
    command.plant(f"""
        import crossbuf
        from crossbuf._apis.opengl import headless

        def matching(devices, gpu):
            print(gpu.api, gpu.ordinal, file=open({str(log)!r}, "a"), flush=True)

        headless.matching = matching
        crossbuf._apis.load("opengl").egl_index = lambda gpu: 3
    """)
    text = command.run(words, status=int(words.startswith("bench"))).stdout
    assert set(log.read_text().splitlines()) == {f"cuda {ordinal}"}
    assert ("contexts on EGL device 3" in text) == (words == "doctor")
