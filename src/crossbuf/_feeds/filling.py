"""Fills a slot from the previous frame, or from several arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import crossbuf

from .forms import Source
from .slots import Slot


def carry_over(previous: Slot | None, slot: Slot, carrier: Any) -> None:
    """Start `slot` as a copy of `previous`, or as zeros. `carrier` is the device that will go on with it."""
    target = slot.resource
    if previous is None or previous.form != slot.form:
        target.write(np.broadcast_to(np.zeros((), target.dtype), target.shape))
        return
    previous.carried_over |= previous.frame is None
    source = previous.resource
    for device in (source.home, crossbuf.device(carrier, near=slot.form.home)):
        if not device._context.graphics:
            with source.access(device, "read") as array:
                target.write(array)
            return
    target.write(source.read())


def check_fields(dtype: np.dtype[Any], fields: Mapping[str, Source]) -> bool:
    """Whether they are all that a frame of `dtype` has."""
    if dtype.names is None:
        raise TypeError(
            f"This feed's frames hold {dtype}, which has no fields. To write several arrays as one frame, "
            "publish it with no shape."
        )
    for name in fields:
        if name not in dtype.names:
            raise ValueError(f"The feed has no field {name!r}: its fields are {', '.join(dtype.names)}.")
    return len(fields) == len(dtype.names)


def write_fields(slot: Slot, fields: Mapping[str, Source], stream: object) -> None:
    plain = {}
    if slot.has_own_queue and not slot.form.shape:
        found = {name: field.as_numpy(slot.form.dtype[name]) for name, field in fields.items()}
        plain = {name: array for name, array in found.items() if array is not None}
    # The host waits for the slot's queue to copy any other host array, so those go first.
    for name, field in sorted(fields.items(), key=lambda item: not item[1].on_host):
        if name not in plain:
            slot.resource.write(field.array, field=name, stream=None if field.on_host else stream)
    if plain:
        slot.assign_fields(plain)
