import sys

collect_ignore = ["test_lane.py", "test_bindings.py"] if sys.platform == "win32" else ["inside"]
