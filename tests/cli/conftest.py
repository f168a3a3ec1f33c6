"""Runs the command as a user would, in a process of its own."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

# What tests/conftest.py sets to load the stand-ins, and what leads to a display.
_NOT_INHERITED = (
    "OPENCL_LAYERS",
    "VK_INSTANCE_LAYERS",
    "__EGL_VENDOR_LIBRARY_FILENAMES",
    "DISPLAY",
    "WAYLAND_DISPLAY",
)


class Command:
    def __init__(self, folder):
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        self.env["COLUMNS"] = "200"
        self.line = [sys.executable, "-m", "crossbuf"]

    def plant(self, source):
        """Run `source` at the start of the command and of each of its children."""
        with (self.folder / "sitecustomize.py").open("a") as file:
            print(textwrap.dedent(source), file=file)
        self.env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(self.folder), os.getenv("PYTHONPATH")]))

    def replace_call(self, name, body):
        """Put a Python expression in place of a driver's function, wherever cffi binds that.

        `body` sees the `arguments`, the `real` function, and `gl_error()`, which sets OpenGL's error.
        """
        self.plant(f"""
            from crossbuf._core.ffi import Functions, ffi

            def bind(table, short_name, bind=Functions.__getattr__):
                real = bind(table, short_name)
                if table._prefix + short_name != {name!r}:
                    return real
                gl_error = lambda: ffi.cast("void(*)(unsigned)", table._find("glEnable"))(0)
                setattr(table, short_name, lambda *arguments: {body})
                return getattr(table, short_name)

            Functions.__getattr__ = bind
        """)

    def remove_drivers(self):
        nowhere = str(self.folder / "nowhere")
        self.env |= {"__EGL_VENDOR_LIBRARY_FILENAMES": nowhere, "VK_ICD_FILENAMES": nowhere}
        self.env |= {"OCL_ICD_VENDORS": nowhere, "CUDA_VISIBLE_DEVICES": ""}

    def run(self, words, status=0, *, violations=False):
        run = subprocess.run([*self.line, *words.split()], env=self.env, capture_output=True, text=True)
        assert run.returncode == status, run.stdout + run.stderr
        assert "Traceback" not in run.stderr
        assert violations or "violation" not in run.stderr
        return run

    def report(self, words, status=0):
        report = json.loads(self.run(f"{words} --json", status).stdout)
        assert (report["format"], report["command"]) == (1, words.split()[0])
        return report


@pytest.fixture
def command(tmp_path):
    return Command(tmp_path)
