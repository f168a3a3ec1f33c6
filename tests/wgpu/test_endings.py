"""A process with a connected device ends well, whatever is open, under the validation layer."""

import itertools

import pytest

from tests.standins import vulkan
from tests.support.processes import run_python

pytestmark = pytest.mark.slow
START = """
import atexit, gc, os, sys, threading, numpy as np, crossbuf
crossbuf.connect_wgpu()
from tests.wgpu.party import new_device

def make():
    device = new_device()
    buffer = crossbuf.buffer(1024, "uint8", home=device, guests=["vulkan"])
    image = crossbuf.image((8, 8, 4), "uint8", home=device)
    with buffer.access("cpu") as array, image.access("cpu"):
        array[...] = 7
    return {"device": device, "resources": (buffer, image), "native": buffer.native, "array": array}

held = make()
"""


def ends_well(source, tmp_path):
    done = run_python(START + source, **vulkan.environment(), XDG_RUNTIME_DIR=str(tmp_path))
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


@pytest.mark.parametrize(
    "kept", ["", "device", "resources", "native", "array", "device resources native array"]
)
def test_exit_with_some_things_left(tmp_path, kept):
    ends_well(f"held = [held[name] for name in {kept.split()}]; held.append(held)", tmp_path)


def test_things_are_dropped_in_any_order_on_another_thread(tmp_path):
    orders = list(itertools.permutations(("device", "resources", "native", "array")))
    source = f"""
def drop(name):
    del held[name]
    gc.collect()

gc.freeze()
for order in {orders}:
    for name in order:
        (thread := threading.Thread(target=drop, args=[name])).start()
        thread.join()
        crossbuf.stats()
        if "native" in held:
            assert bytes(held["native"]._device.queue.read_buffer(held["native"])) == bytes([7] * 1024)
        assert "array" not in held or (held["array"] == 7).all()
    held = make()
"""
    ends_well(source, tmp_path)


def test_exit_handlers_and_late_finalizers_can_use_it(tmp_path):
    source = """
class Late:
    def __del__(self, write=os.write):
        write(1, b"%d" % self.array[0])

sys.late = Late()
sys.late.array = held["array"]
atexit.register(lambda: held["resources"][0].write(np.full(1024, 9, np.uint8)))
"""
    assert ends_well(source, tmp_path) == "9"


def test_exit_under_a_daemon_thread(tmp_path):
    source = """
def work():
    while True:
        held["device"].queue.write_buffer(held["native"], 0, bytes(4))
        with held["resources"][0].access("cpu"):
            started.set()

started = threading.Event()
threading.Thread(target=work, daemon=True).start()
started.wait()
"""
    ends_well(source, tmp_path)


def test_a_forked_child_is_refused_and_harms_nothing(tmp_path):
    source = """
import pytest, warnings
warnings.simplefilter("ignore", DeprecationWarning)
if not os.fork():
    pytest.raises(crossbuf.ContextError, held["resources"][0].read)
    atexit._run_exitfuncs()
    os._exit(0)
print(os.wait()[1], held["resources"][0].read()[0])
"""
    assert ends_well(source, tmp_path) == "0 7"


def test_a_lost_device_is_an_error_and_no_crash(tmp_path):
    source = """
import pytest
buffer, image = held["resources"]
held["device"].queue.write_buffer(held["native"], 0, bytes(4))
for call in ("vkQueueSubmit", "vkWaitForFences"):
    vulkan_standin.fail(call, -4, times=1 << 30)
uses = [buffer.read, image.read, buffer.access("vulkan").__enter__, image.access("cpu").__enter__]
for use in [*uses, lambda: crossbuf.buffer(4, "uint8", home=held["device"])]:
    assert "DEVICE_LOST" in str(pytest.raises(crossbuf.DriverError, use).value)
buffer.close(), image.close()
print("closed")
"""
    loaded = "from tests.standins import vulkan; vulkan_standin = vulkan.load()"
    assert ends_well(loaded + source, tmp_path) == "closed"
