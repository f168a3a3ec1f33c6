"""A pytest plugin for a process whose Vulkan driver is SwiftShader, with two devices.

It keeps the suites to Vulkan with Vulkan, the CPU and OpenCL. The layers only validate and count.
"""

from dataclasses import replace

import pytest

import crossbuf
from tests.foreign.user_vulkan import SEMAPHORE_FD
from tests.support.selection import keep_to
from tests.support.table import ROWS, Row
from tests.support.vulkan import ADOPTED, USUAL_EXTENSIONS, VulkanParty, lasting_application


def _own(spec, only_with=()):
    def make(stage):
        return VulkanParty(stage.cleanup, crossbuf.device(spec), slow=True)

    return Row("vulkan", make, only_with=only_with, graphics=True)


def _users(extensions, only_with=(), adopts=()):
    def make(stage):
        return VulkanParty(stage.cleanup, *lasting_application(extensions, ""), slow=True)

    return Row("vulkan", make, only_with=only_with, graphics=True, adopts=adopts)


_LANE = {
    "vulkan": _own("vulkan:0"),
    "vulkan-second": _own("vulkan:1", ("vulkan", "vulkan-user")),
    "vulkan-user": _users((*USUAL_EXTENSIONS, SEMAPHORE_FD), adopts=ADOPTED),
    "vulkan-no-semaphores": _users(USUAL_EXTENSIONS, ("vulkan",)),
    "vulkan-bare": _users((), ("vulkan",)),
}
# Some tests ask for the stand-in's semaphores by name. Here they get the driver's own.
for _name in ("vulkan", "vulkan-user"):
    _LANE[f"{_name}-semaphores"] = replace(_LANE[_name], only_with=("nobody",), adopts=())
ROWS.update(_LANE)

_WITHOUT_ROWS = (
    "test_closing_a_vulkan_device_waits_for_its_resources",
    "test_vulkan_memory_is_not_freed_under_its_zeroing_when_a_wait_fails",
    "test_a_bgra_image_is_filled_and_read_through_another",
)
pytest_collection_modifyitems = keep_to(ROWS, ("cpu", "opencl", *_LANE), "vulkan", _WITHOUT_ROWS)


@pytest.fixture(scope="session", autouse=True)
def _on_swiftshader():
    names = [crossbuf.device(f"vulkan:{index}").name for index in range(2)]
    assert all(name.startswith("SwiftShader") and "stand-in" not in name for name in names), names
