"""What a driver is known to get wrong. Each API lists its drivers' faults in its `faults.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class DriverFault:
    """One row of an API's table. Its text is what `Route.rejected` and `doctor` quote.

    Attributes:
        who: The vendor, the driver and its versions.
        symptom: What goes wrong, as a phrase that follows `who`.
        source: The driver's code, or the run, that shows it.
        response: What crossbuf does about it, as a phrase that follows "crossbuf".
        affects: Whether a context of the API runs on that driver.
    """

    who: str
    symptom: str
    source: str
    response: str
    affects: Callable[[Any], bool]

    def __str__(self) -> str:
        return f"{self.who} {self.symptom}, so crossbuf {self.response}"
