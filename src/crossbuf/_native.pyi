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
