"""wgpu, which gives out no native handle: it is a home for adopted objects, by the staged route alone."""

from ..._core.adoption import Adoption
from .context import context_of
from .memory import adopt

ADOPTION = Adoption(adopt, context_of=lambda native: context_of(native.resource))
