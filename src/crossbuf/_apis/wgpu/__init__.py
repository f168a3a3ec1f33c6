"""wgpu, which gives out no native handle: it is a home for adopted objects, by the staged route alone."""

from .context import context_of
from .memory import adopt

__all__ = ["adopt", "context_of"]
