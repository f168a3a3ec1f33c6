"""What has to happen before the tests import crossbuf."""

import os
import sys

from tools import native

# Container images often set this. Each of the suite's hundreds of processes would then compile crossbuf anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# `make hardware` sets this, and may have no compiler.
if "TEST_DEVICES" not in os.environ:
    native.build_if_stale()
