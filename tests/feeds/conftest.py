import sys

from .rig import children, feed, runtime, viewer  # noqa: F401

collect_ignore = ["test_bench.py", "test_homes.py", "test_linux.py"] if sys.platform == "win32" else []
