"""A connected device has Vulkan's fences. Any other has waited for whatever it downloads."""

from ..._core.context import Context
from ..tracking import Tracker
from ..vulkan.context import VulkanContext
from ..vulkan.tracking import FenceTracker


def new_tracker(context: Context) -> Tracker | None:
    return FenceTracker(context) if isinstance(context, VulkanContext) else None
