"""`crossbuf demo`, offscreen on each compute path and in a window."""

import importlib.util
import os
import re
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image, ImageGrab

import crossbuf
from crossbuf._apis.opengl.systems import current_system
from crossbuf._cli.demo import galaxy, kernels, screens
from crossbuf._cli.demo.screens import TITLE, offscreen
from crossbuf._cli.demo.show import Demo
from crossbuf._cli.main import main

SMALL = ["demo", "--particles", "20011", "--size", "320x160", "--seconds", "0"]
COMMAND = [sys.executable, "-c", "from crossbuf._cli.main import main; raise SystemExit(main())", *SMALL]
NO_DISPLAY = {name: value for name, value in os.environ.items() if not name.endswith("DISPLAY")}


@pytest.fixture(autouse=True)
def no_current_context():
    """As at the start of a process. moderngl leaves a context current after it has destroyed it."""
    if system := current_system():
        system.release()


def is_a_galaxy(picture):
    """A warm bright core, blue arms, and a dark sky."""
    pixels = np.asarray(picture.convert("RGB"), float)
    height, width, _ = pixels.shape
    red, _, blue = pixels[height * 4 // 10 : height // 2, width * 19 // 40 : width * 21 // 40].mean((0, 1))
    bluish = (pixels[..., 2] > pixels[..., 0] + 25).mean()
    return red > 150 and red > blue + 20 and bluish > 0.02 and pixels[:10, :20].mean() < 30


@pytest.mark.parametrize(
    ("device", "route"), [("cpu", "mapped"), ("opencl", "mapped"), ("cuda", "registered")]
)
def test_offscreen(device, route, tmp_path, capsys):
    path = tmp_path / "[b] a galaxy.png"
    assert main([*SMALL, "--device", device, "--out", str(path)]) == 0
    printed = capsys.readouterr().out
    assert f"with {device} on" in printed
    assert f"Route {route}: no copy" in printed
    assert re.findall(r"^(\w+) +[\d.]+ frames/s", printed, re.MULTILINE) == [route, "staged"]
    with Image.open(path) as picture:
        assert picture.size == (320, 160)
        assert is_a_galaxy(picture)


@pytest.mark.parametrize(
    ("words", "gpu"), [("", "cuda"), ("--device cuda:1", "cuda:1"), ("--device cpu", None)]
)
def test_offscreen_drawing_is_asked_for_on_the_compute_gpu(cuda_standin, words, gpu, monkeypatch, tmp_path):
    def refuse(near):
        raise crossbuf.Unsupported(asked.append(near))

    asked = []
    monkeypatch.setattr(screens, "headless_context", refuse)
    assert main([*SMALL, *words.split(), "--out", str(tmp_path / "frame.png")]) == 1
    assert asked == [gpu and crossbuf.device(gpu)._context]


def test_every_kernel_moves_the_particles_alike(opencl_standin):
    results = []
    with offscreen((16, 16)) as screen:
        # HIP's stand-in needs a process of its own: see tests/hip.
        for device in kernels.BUILDERS.keys() - {"hip"}:
            with Demo(screen, device, 1001).simulation() as simulation:
                simulation.step(0.5)
                simulation.step(0.5)
                results.append(simulation.particles.read())
    start = galaxy.create(1001).particles
    for particles in results:
        turned = np.angle((particles[:, 0] + 1j * particles[:, 1]) / np.exp(1j * start[:, 5]))
        np.testing.assert_allclose(turned, -start[:, 6], atol=1e-4)
        np.testing.assert_allclose(particles, results[0], atol=1e-4)


def test_the_real_nvrtc_compiles_the_kernel(tmp_path):
    script = (
        "from crossbuf._apis.cuda.compiler import code_for\n"
        "from crossbuf._cli.demo.kernels import SOURCE\n"
        "code = code_for(SOURCE, 86)\n"
        "assert code.startswith(b'\\x7fELF') and b'.text.advance' in code"
    )
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)}, check=True
    )


def test_a_device_that_fails_gives_way_to_the_next(cuda_standin, tmp_path, capsys):
    cuda_standin.fail("cuModuleLoadData", 200)
    assert main([*SMALL, "--out", str(tmp_path / "frame.png")]) == 0
    assert re.search(r"Not on cuda: cuModuleLoadData.*with opencl on", capsys.readouterr().out, re.DOTALL)


@pytest.mark.parametrize(
    "words",
    [
        "--size 0x4",
        "--size big",
        "--particles 3",
        "--seconds nan",
        "--out notes.txt",
        "--out absent/frame.png",
    ],
)
def test_bad_options(words, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["demo", *words.split()])
    assert repr(words.split()[1]) in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--device opengl", "none for 'opengl'"),
        ("--device cuda:x", "'cuda:x'"),
        ("--device opencl:99", "no device opencl:99"),
        ("--size 999999x1", "pixels a side"),
    ],
)
def test_impossible_requests(words, message, tmp_path, capsys):
    assert main([*SMALL, *words.split(), "--out", str(tmp_path / "frame.png")]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_missing_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "glfw", None)
    assert importlib.util.find_spec("glfw") is None
    assert main(SMALL) == 1
    assert "crossbuf[viewer]" in capsys.readouterr().err


def test_without_a_display_it_saves_a_picture(tmp_path):
    environment = NO_DISPLAY | {"XDG_RUNTIME_DIR": str(tmp_path)}
    result = subprocess.run(COMMAND, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert "No window" in result.stdout
    with Image.open(tmp_path / "frame.png") as picture:
        assert is_a_galaxy(picture)


@pytest.fixture
def display():
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "640x480x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_window_moves_follows_a_resize_and_closes_on_escape(display, tmp_path):
    environment = NO_DISPLAY | {
        "DISPLAY": display,
        "XDG_SESSION_TYPE": "x11",
        "XDG_RUNTIME_DIR": str(tmp_path),
    }

    def on_the_window(*words):
        subprocess.run(["xdotool", "search", "--name", TITLE, *words], env=environment, check=True)

    def grab(width, height):
        return ImageGrab.grab((0, 0, width, height), xdisplay=display)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(COMMAND, cwd=tmp_path, env=environment, **pipes) as demo:
        try:
            assert any("Press Escape" in line for line in demo.stdout), demo.stderr.read()
            on_the_window("windowmove", "0", "0")
            eventually(lambda: is_a_galaxy(grab(320, 160)))
            first = grab(320, 160)
            eventually(lambda: grab(320, 160) != first)
            on_the_window("windowsize", "600", "300")
            eventually(lambda: is_a_galaxy(grab(600, 300)))
            on_the_window("windowfocus", "--sync")
            subprocess.run(["xdotool", "key", "Escape"], env=environment, check=True)
            assert (demo.wait(60), demo.stderr.read()) == (0, "")
        finally:
            demo.kill()
    assert not (tmp_path / "frame.png").exists()
