"""A plugin of every run of pytest, for what has to happen before crossbuf is imported."""

import os
import signal
import sys

from tools import native

# Container images often set this. Each of the suite's hundreds of processes would then compile crossbuf anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# A shell's background job ignores Ctrl-C, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The Windows lane brings its own build. `make hardware` sets the variable, and may have no compiler.
if sys.platform != "win32" and "TEST_DEVICES" not in os.environ:
    native.build_if_stale()


def pytest_configure(config):
    # In pyproject.toml this would import crossbuf before the extension was built.
    config.addinivalue_line("filterwarnings", "error::crossbuf.FallbackWarning")
