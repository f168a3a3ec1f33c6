"""Finding Vulkan's devices, and opening one."""

import json
from pathlib import Path

from tests.standins import vulkan
from tests.support.processes import output_of

# The first thread to make each call stays in it until another has had ample time to make it too.
HELD_UP = """
import os, threading, time, crossbuf
from concurrent.futures import ThreadPoolExecutor
from tests.standins import vulkan
from tests.support import interception
layer, inside = vulkan.load(), threading.Event()
interception.install()

def hold_up(call, signature, function, arguments):
    if call in ("vkCreateInstance", "vkCreateDevice"):
        inside.set()
        time.sleep(0.2)
    return function(*arguments)

def use(_=None):
    return crossbuf.buffer(16, "u1", home="vulkan").home.device
"""


def test_threads_that_start_together_get_one_instance_and_one_device():
    program = """
with interception.intercepted(hold_up), ThreadPoolExecutor(3) as threads:
    devices = set(threads.map(use, range(3)))
print(len(devices), layer.calls()["vkCreateInstance"], layer.calls()["vkCreateDevice"])
"""
    assert output_of(HELD_UP + program) == "1 1 1"


def test_a_fork_during_another_threads_first_use_does_not_hang():
    program = """
import signal, warnings
warnings.simplefilter("ignore", DeprecationWarning)
with interception.intercepted(hold_up), ThreadPoolExecutor(1) as threads:
    first = threads.submit(use)
    inside.wait()
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(not use())
    print(bool(first.result()), os.waitpid(child, 0)[1])
"""
    assert output_of(HELD_UP + program) == "True 0"


def test_a_portability_driver_is_found_and_its_subset_enabled(tmp_path):
    """The loader hides such a driver by its manifest, and the validation layer insists on the subset."""
    lavapipe = min(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
    driver = json.loads(lavapipe.read_text())["ICD"] | {"is_portability_driver": True}
    (manifest := tmp_path / "icd.json").write_text(
        json.dumps({"file_format_version": "1.0.1", "ICD": driver})
    )
    program = """
        import crossbuf
        with crossbuf.buffer(4, "u1", home="vulkan") as buffer:
            buffer.write(b"ping")
            print(buffer.read().tobytes(), "VK_KHR_portability_subset" in buffer.home.extensions)
    """
    variables = vulkan.environment(portability=True) | {"VK_DRIVER_FILES": str(manifest)}
    assert output_of(program, **variables) == "b'ping' True"
