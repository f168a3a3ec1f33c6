"""The wheel, the lock, and the script that installs system packages."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from PIL import Image

from .fixtures import left_out_unless
from .pythons import environments
from .test_demo import SMALL, is_a_galaxy

ROOT = Path(__file__).resolve().parents[1]
LOCK = ROOT / "requirements" / "lock.txt"
NOT_INHERITED = "PYTHONPATH", "CROSSBUF_NATIVE"


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def requirements(path):
    return [line for line in map(str.strip, path.read_text().splitlines()) if line and line[0] != "#"]


def test_the_lock_covers_the_requirements_and_has_no_urls():
    assert "://" not in LOCK.read_text()
    pins = dict(re.findall(r"^([\w-]+)==(\S+)", LOCK.read_text(), re.MULTILINE))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *requirements(LOCK.with_name("dev.in"))]
    # The lock has CUDA 13. tests/pythons installs CUDA 12, as the oldest version that is allowed.
    extras = {name: lines for name, lines in project["optional-dependencies"].items() if name != "cuda12"}
    wanted += [line for extra in extras.values() for line in extra]
    for requirement in map(Requirement, wanted):
        pin = pins.get(requirement.name.lower())
        assert pin and pin in requirement.specifier, f"Run `make lock` for {requirement}."


@pytest.fixture
def system_packages(tmp_path):
    """Runs the script with only the given shell snippets, and a few harmless tools, as its commands."""
    (tmp_path / "list").write_text("# A comment\nhere\n\nabsent # Another\n")
    for tool in ("sed", "xargs", "echo", "grep", "env"):
        (tmp_path / tool).symlink_to(shutil.which(tool))

    def run_with(commands):
        for name, body in commands.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / name).chmod(0o755)
        return run(ROOT / "scripts" / "system-packages", tmp_path / "list", env={"PATH": str(tmp_path)})

    return run_with


DEBIAN = {
    "python3": "true",
    "id": "echo 0",
    "apt-get": 'echo "apt-get $*"',
    "dpkg-query": '[ "$3" = here ] && echo installed',
}


def test_only_missing_packages_are_installed(system_packages):
    lines = system_packages(DEBIAN).splitlines()
    assert lines[0] == "Installing Debian packages: absent"
    assert lines[-1].endswith("--no-install-recommends absent")
    assert system_packages({"dpkg-query": "echo installed"}) == ""


def test_an_ordinary_user_installs_through_sudo(system_packages):
    printed = system_packages(DEBIAN | {"id": "echo 1000", "sudo": 'echo "sudo $*"', "python3": "false"})
    assert re.search(r"^sudo .*apt-get install .* absent python3-venv python3-dev$", printed, re.MULTILINE)


def test_other_systems_are_told_what_to_install(system_packages):
    assert system_packages({"python3": "true"}).split()[-2:] == ["here", "absent"]


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    # The copy has the binaries that were built in place, which must not be packed.
    shutil.copytree(ROOT, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "build", "dist"))
    run(sys.executable, "-m", "build", "--no-isolation", "--sdist", folder)
    (archive,) = folder.glob("dist/*")
    return archive


def wheel_from(sdist, folder, **variables):
    """The wheel that pip makes when it installs the sdist, and the package's files in it."""
    pip = sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-cache-dir"
    # pytest shows the compiler's messages if the test fails.
    subprocess.run([*pip, "-v", "--wheel-dir", folder, sdist], env=os.environ | variables, check=True)
    (wheel,) = folder.glob("crossbuf-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        return wheel, {name for name in archive.namelist() if ".dist-info/" not in name}


def sources():
    files = (path for path in (ROOT / "src" / "crossbuf").rglob("*") if path.is_file())
    return {
        str(path.relative_to(ROOT / "src")) for path in files if path.suffix not in (".pyc", ".so", ".pyd")
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    "variables",
    [{"CC": "absent"}, {"CFLAGS": "-nostdinc"}, {"CFLAGS": "-DPy_GIL_DISABLED"}],
    ids=["no compiler", "no headers", "refused by #error"],
)
def test_an_extension_that_does_not_compile_is_left_out(sdist, tmp_path, variables):
    assert wheel_from(sdist, tmp_path, **variables)[1] == sources()


@pytest.mark.slow
def test_a_free_threaded_python_gets_the_python_executor(sdist, tmp_path):
    left_out_unless(environments.available(), "needs micromamba")
    python = environments.bare_free_threaded(tmp_path / "python")
    environment = {name: value for name, value in os.environ.items() if name not in NOT_INHERITED}
    run(sys.executable, "-m", "uv", "pip", "install", "--python", python, sdist, env=environment)
    script = """
import sys, numpy, crossbuf._core.native
with crossbuf.image((1, 1, 4), "uint8", home="cpu") as image:
    image.write(numpy.array([[[0, 1, 0, 1]]], "float32"))
    print(image.read().tolist(), sys._is_gil_enabled(), crossbuf._core.native.absence)
"""
    # The clone has a binary for the stable ABI, which this Python must leave alone.
    for path in ("", str(ROOT / "src")):
        printed = run(python, "-c", script, env=environment | {"PYTHONPATH": path})
        assert printed == "[[[0, 255, 0, 255]]] False this Python is free-threaded\n"


@pytest.mark.slow
def test_the_wheel_compiles_without_warnings_and_runs_the_demo_with_the_viewer_extra_alone(sdist, tmp_path):
    wheel, files = wheel_from(sdist, tmp_path, CFLAGS="-Wall -Wextra -Werror")
    assert "-cp311-abi3-" in wheel.name and files == sources() | {"crossbuf/_native.abi3.so"}

    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", "--without-pip", programs.parent)
    install = sys.executable, "-m", "uv", "pip", "install", "--python", programs / "python"
    environment = {name: value for name, value in os.environ.items() if name not in NOT_INHERITED}
    run(*install, "--constraint", LOCK, f"{wheel}[viewer]", env=environment)
    printed = run(programs / "crossbuf", *SMALL, "--out", "galaxy.png", cwd=tmp_path, env=environment)
    for expected in ("crossbuf[cuda]", "crossbuf[opencl]", "with cpu on", "no copy"):
        assert expected in printed
    with Image.open(tmp_path / "galaxy.png") as picture:
        assert is_a_galaxy(picture)
    report = json.loads(run(programs / "crossbuf", "doctor", "--json", cwd=tmp_path, env=environment))
    assert report["executor"]["name"] == "native"
