"""The commands print through rich, and the demo draws with moderngl and saves with Pillow."""

from PIL import Image

from crossbuf._core import native
from tests.cli.conftest import command  # noqa: F401


def test_selftest(command):  # noqa: F811
    printed = command.run("selftest --home vulkan --guest opengl --route external --check aliasing").stdout
    assert "external" in printed and "passed" in printed


def test_the_demo(command, tmp_path):  # noqa: F811
    command.run(f"demo --out {tmp_path / 'a.png'} --device cpu --particles 1000 --size 64x64 --seconds 0")
    assert Image.open(tmp_path / "a.png").convert("L").getextrema()[1] > 0


def test_the_one_binary_serves_this_python_too():
    assert native.extension, native.absence
