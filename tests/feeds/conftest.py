import sys

from .rig import children, feed, runtime, viewer  # noqa: F401

_LINUX = ("bench", "context", "devices", "homes", "lifetimes", "linux", "released", "example")
collect_ignore = [f"test_{name}.py" for name in _LINUX] if sys.platform == "win32" else []
