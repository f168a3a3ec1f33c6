"""The Vulkan parties that meet OpenGL on SwiftShader. Their copies are slow, so that a missing wait shows."""

from dataclasses import replace

import crossbuf
from tests.foreign.user_vulkan import SEMAPHORE_FD
from tests.support.table import ROWS
from tests.support.vulkan import USUAL_EXTENSIONS, VulkanParty, lasting_application


def _slow(name, extensions=None):
    def make(stage):
        device = [crossbuf.device("vulkan")] if extensions is None else lasting_application(extensions, "")
        return VulkanParty(stage.cleanup, *device, slow=True)

    return replace(ROWS[name], make=make)


VULKAN_ROWS = {
    "vulkan": _slow("vulkan"),
    "vulkan-user": _slow("vulkan-user", (*USUAL_EXTENSIONS, SEMAPHORE_FD)),
    "vulkan-bare": _slow("vulkan-bare", ()),
}
