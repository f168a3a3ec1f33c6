"""Direct3D 12, on crossbuf's own devices or on the user's."""

from .adopt import adopt
from .discovery import choose, contexts, users_context

__all__ = ["adopt", "choose", "contexts", "users_context"]
