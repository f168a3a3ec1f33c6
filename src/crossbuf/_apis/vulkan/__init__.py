"""Vulkan 1.1 or later, on crossbuf's own devices or on the user's."""

from .adopt import adopt
from .context import VulkanContext
from .discovery import choose, contexts, users_context

__all__ = ["VulkanContext", "adopt", "choose", "contexts", "users_context"]
