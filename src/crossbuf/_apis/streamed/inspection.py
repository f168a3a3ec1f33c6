"""Checks, while a route is planned, what an import or a registration really made.

A driver that will not describe the object is given the benefit of the doubt.
"""

from ..._core.errors import DriverError
from .driver import ArrayShape
from .memory import Array, DeviceMemory, array_shape


def _text(shape: ArrayShape) -> str:
    extent = " x ".join(str(length) for length in shape[:3] if length)
    return f"{extent} with {shape.channels} channels of {shape.element}"


def _storage(shape: ArrayShape) -> tuple[object, ...]:
    """Drivers give an unused axis as 0 or 1, and crossbuf moves an element's bytes whatever their type."""
    return (*(max(length, 1) for length in shape[:3]), shape.channels, shape.element[1])


def _wrong(memory: DeviceMemory, call: str, what: str) -> DriverError:
    calls = memory.context.calls
    return DriverError(calls.api, calls.prefix + call, 0, f"the driver reported success, but {what}")


def check_array(array: Array, call: str) -> None:
    calls = array.context.calls
    if (made := calls.shape_of_array(array.handle)) is None:
        return
    wanted = array_shape(calls, array.layout)
    if not made.element or not array.context.reports_elements:
        made = made._replace(element=wanted.element)
    if _storage(made) != _storage(wanted):
        raise _wrong(array, call, f"it made an array of {_text(made)}, not {_text(wanted)}")


def check_mapped_size(memory: DeviceMemory, size: int | None, call: str) -> None:
    if size is not None and size < (needed := memory.layout.nbytes):
        raise _wrong(memory, call, f"it mapped {size:,} bytes, not {needed:,}")
