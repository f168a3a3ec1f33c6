"""The optional C extension, whose source is in `src/native`."""

from collections.abc import Callable
from typing import Any

# The address of each compiled variant of the conversion, by its name.
conversions: dict[str, int]

class Calls:
    """A section's calls, in the form that `Executor` runs."""

    def __init__(
        self,
        records: tuple[Any, ...],
        signature_of: Callable[[Any], tuple[int, int] | None],
        address_of: Callable[[Any], int | None],
        /,
    ) -> None: ...

class Executor:
    stop: Any
    def run(self, section: Any, /) -> None: ...

class Shortcut:
    """A call that can be repeated. `_resources/shortcuts.py` makes these."""

    def __init__(self, *arguments: Any, **form: Any) -> None: ...

def has_transfer(shortcuts: list[Shortcut], array: Any, /, *request: Any) -> bool:
    """Whether one of the shortcuts would serve, were the resource idle."""

def repeat_transfer(shortcuts: list[Shortcut], array: Any, /, *request: Any) -> bool:
    """Whether one of the shortcuts served, and so has made the transfer."""

def repeat_block(shortcuts: list[Shortcut], resource: Any, stream: Any, /, *request: Any) -> Any:
    """The block's context manager, which keeps `stream` alive, or `None` if none of the shortcuts serves."""
