"""The errors and the warning that crossbuf raises."""

from typing import Any


class Error(Exception):
    """Base of every crossbuf error. Bad arguments raise `ValueError` or `TypeError` instead."""


class Unsupported(Error):
    """This machine, driver or format cannot do what was asked. The message says why."""


class ContextError(Error):
    """The context is not current on this thread, was destroyed, or belongs to the parent of a fork."""


class StateError(Error):
    """The resource is closed, is inside an `access` block, or its object was deleted or changed."""


class WaitTimeout(Error, TimeoutError):
    """A device did not finish within `CROSSBUF_TIMEOUT` seconds, or a feed gave no frame in time."""


class DriverError(Error):
    """A driver call failed.

    Attributes:
        api: The API, such as `"cuda"`.
        call: The function that failed.
        code: The driver's own error code; 0 if it reported success and returned nothing.
    """

    api = call = ""
    code = 0

    def __init__(self, api: str, call: str, code: int, meaning: str = "") -> None:
        super().__init__(f"{call} failed with {api} error {code}" + (f" ({meaning})" if meaning else ""))
        self.api = api
        self.call = call
        self.code = code
        self._meaning = meaning

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.api, self.call, self.code, self._meaning)


class FallbackWarning(UserWarning):
    """A device that was expected to share memory gets copies through the host instead."""


def null_handle(api: str, call: str) -> DriverError:
    return DriverError(api, call, 0, "the driver reported success but returned a null handle")


def missing_extra(package: str, extra: str, needed_by: str) -> Unsupported:
    return Unsupported(
        f"{needed_by} needs the Python package {package}: install crossbuf with its "
        f"`{extra}` extra, as crossbuf[{extra}]."
    )
