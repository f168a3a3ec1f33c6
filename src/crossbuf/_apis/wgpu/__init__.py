"""wgpu, which gives out no native handle. A device with `layer` under it is connected; others are staged."""

from ..._core.adoption import Adoption
from .discovery import adopt, context_of, lend_new_buffer

ADOPTION = Adoption(adopt, context_of=lambda native: context_of(native.resource._device))

__all__ = ["ADOPTION", "context_of", "lend_new_buffer"]
