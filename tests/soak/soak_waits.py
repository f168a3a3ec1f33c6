"""Leaves out each wait and barrier in turn, and requires that some test notices.

CROSSBUF_TEST_SITES, a regular expression, keeps it to the sites whose description matches.
"""

import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

import crossbuf
from tests.reliability.apart import ROOT, passes_apart

from .sites import add_switches

pytestmark = pytest.mark.timeout(0)

# The surest and quickest come first.
TESTS = (
    "tests/ordering",
    "tests/cuda/test_waits.py",
    "tests/conformance/test_every_pair.py::test_parties_take_turns",
    "tests/conformance/test_streams.py",
    "tests/conformance/test_faults.py",
    "tests/reliability/test_driver_quirks.py",
    "tests/reliability/test_known_faults.py",
    "tests/reliability/test_freeing.py",
    "tests/reliability/test_slow_arrays.py",
    "tests/reliability/test_untidy_hosts.py::test_a_kernel_may_use_a_stable_array_after_close_and_outlive_the_array",
    "tests/arrays/test_device_arrays.py::test_work_on_an_interfaces_stream_comes_first",
    "tests/external/test_timelines.py",
    "tests/external/test_relay.py",
    "tests/feeds/test_devices.py",
)
# Those that order nothing, by function and name.
EXCUSED = {
    ("CLHostSharing._behind_a_gate", "barrier"): "it holds a batch back only for speed",
    ("Context.emit_finish", "emit_wait"): "only OpenGL, which has its own, is asked to finish",
    ("GLContext._waiting", "emit_wait"): "it is for Zink's fences, and tests/zink runs in another process",
    (
        "FenceTracker.to_host",
        "barrier",
    ): "it is for writes, and the tests' Vulkan homes only read host memory",
}


def test_each_wait_is_missed(tmp_path):
    copy, result = tmp_path / "crossbuf", tmp_path / "verdicts.json"
    shutil.copytree(Path(crossbuf.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    sites, wanted = add_switches(copy), os.environ.get("CROSSBUF_TEST_SITES", "")
    numbers = [number for number, site in enumerate(sites) if re.search(wanted, str(site))]
    passes_apart(
        *("-p", "tests.soak.removals", "-p", "no:faulthandler", "-p", "no:timeout", "--tb=line"),
        *(f"--sites={numbers}", f"--verdicts={result}", *TESTS),
        PYTHONPATH=os.pathsep.join(map(str, (tmp_path, ROOT))),
    )
    counts, survivors = Counter(), []
    for number, (verdict, detail) in json.loads(result.read_text()).items():
        site = sites[int(number)]
        if verdict != "seen" and (site.function, site.name) in EXCUSED:
            verdict, detail = "excused", EXCUSED[site.function, site.name]
        counts[verdict] += 1
        print(f"\n{verdict}: {site}\n    {detail}", end="")
        if verdict not in ("seen", "excused"):
            survivors.append(f"{verdict}: {site}")
    print(f"\n{counts.total()} sites: {dict(counts)}")
    assert counts and not survivors, "\n".join(survivors)
