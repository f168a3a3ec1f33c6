"""Vulkan 1.1 or later, on crossbuf's own devices or on the user's."""

from ..._core.adoption import Adoption
from .adopt import adopt
from .discovery import choose, contexts, users_context
from .formats import of_fourcc as format_of_fourcc

ADOPTION = Adoption(adopt)

__all__ = ["ADOPTION", "choose", "contexts", "format_of_fourcc", "users_context"]
