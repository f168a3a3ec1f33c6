"""How a graphics API takes on an object that the user made, for `share`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import DTypeLike

from .context import Context
from .layout import Box, Layout, ShapeLike
from .memory import Memory


class Adoption(NamedTuple):
    """An API leaves out the functions for what it cannot do, and `share` then refuses those arguments."""

    # Takes one of the API's own contexts and one of its own `Native` objects.
    adopt: Callable[[Any, Any, ShapeLike | None, DTypeLike | None], Memory]
    # Finds a native object's context, where users have no `Device` to name it by.
    context_of: Callable[[Any], Context] | None = None
    # Makes an adopted texture regenerate its mipmaps after each change.
    keep_mipmaps: Callable[[Memory], None] | None = None
    # Makes one box of an adopted image an image of its own, with the given layout.
    crop: Callable[[Any, Layout, Box], Memory] | None = None
