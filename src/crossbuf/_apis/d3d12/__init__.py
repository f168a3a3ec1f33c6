"""Direct3D 12, on crossbuf's own devices or on the user's."""

from ..._core.adoption import Adoption
from .adopt import adopt
from .discovery import choose, contexts, users_context

ADOPTION = Adoption(adopt)

__all__ = ["ADOPTION", "choose", "contexts", "users_context"]
