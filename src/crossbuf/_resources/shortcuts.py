"""Lets the C extension repeat a call that has succeeded, with none of the Python that led to its program.

A shortcut holds the call's arguments, the form of its array, and its program. The extension takes it only if
the arguments and the form are the same again, and `Ownership.claim` would have nothing to do. The program
still makes all its checks.
"""

import struct
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .._adapters.protocols import describe_numpy
from .._arrays.strided import Strided
from .._core.hostmem import address_of
from .._core.native import extension
from .._core.stream_protocols import stream_handle
from .._core.untraced import hide_new_modules

if TYPE_CHECKING:
    from .block import BlockProgram, Request
    from .state import State
    from .transfer import TransferProgram

# More than a resource has programs, so that a loop whose programs all stay cached keeps its shortcuts too.
_MAX_SHORTCUTS = 96
_VALUES = (type(None), type(...), int, float, str, np.generic)


def add_block(state: "State", request: "Request", program: "BlockProgram") -> None:
    device, mode, stream, raw = request
    handle = stream_handle(stream)
    if _can_take_shortcuts(state) and isinstance(handle, _VALUES) and isinstance(raw, _VALUES):
        hide_new_modules()
        give = partial(program.targets[0].native, program.queue)
        made = _new_shortcut(state, (device, mode, handle, raw), program, give=give, given=program.natives)
        _put_first(state.block_shortcuts, made)


def add_transfer(
    state: "State",
    writing: bool,
    stream: object,
    options: tuple[Any, ...],
    program: "TransferProgram",
    array: Any,
    described: Strided | None,
    batch: "list[State] | None",
) -> None:
    """`described` is `None` for a NumPy array that was copied as it is. A `batch` starts with `state`."""
    recognisable = type(array) is np.ndarray or (described and described.recogniser)
    if not (recognisable and all(map(_can_take_shortcuts, batch or [state]))):
        return
    try:
        request = _copy_of((writing, stream_handle(stream), None, None, options))
    except TypeError:
        return
    request += (batch,) if batch else ()
    # It has one already if the call came this way only because the resource was not idle.
    if extension.has_transfer(state.transfer_shortcuts, array, *request):
        return
    described = described or describe_numpy(array)
    form: dict[str, Any]
    if described.recogniser is None:
        geometry = struct.pack(f"{2 * array.ndim}n", *array.shape, *array.strides)
        # The names of a dtype's fields can be changed in place.
        form = {"dtype": deepcopy(array.dtype) if array.dtype.names else array.dtype, "geometry": geometry}
    elif recogniser := described.recogniser(array, described):
        form = {"recognise": recogniser.address_of, "written": None if writing else recogniser.on_written}
    else:
        return
    if batch:
        form["others"] = tuple(_new_shortcut(other, (), program) for other in batch[1:])
    # A batch's program serves an array that lies in one of its resources too.
    low, high = _overlapping(described, range(0) if batch else _own_addresses(state, described))
    form |= {"kind": type(array), "residue": described.offset % 16, "low": low, "high": high}
    form |= {"operand": program.operand, "cell": program.operand.address, "fills": not writing}
    made = _new_shortcut(state, request, program, **form)
    # It would not serve even this array if that is empty, say, or lies in the resource itself.
    if extension.has_transfer([made], array, *request):
        _put_first(state.transfer_shortcuts, made)


def _can_take_shortcuts(state: "State") -> bool:
    """Whether a call has nothing to do before and after its program."""
    return not (state.handle_sharing or state.ownership.activation)


def _copy_of(given: Any) -> Any:
    """A copy that later arguments can be compared with. Raises `TypeError` unless it is made of values."""
    if type(given) is slice:
        return slice(*_copy_of((given.start, given.stop, given.step)))
    if type(given) not in (tuple, list):
        raise TypeError(given)
    return type(given)([item if isinstance(item, _VALUES) else _copy_of(item) for item in given])


def _own_addresses(state: "State", array: Strided) -> range:
    """Where the array's device sees the resource itself, between hand-overs."""
    memory = state.memory
    if array.context.is_host:
        start = 0 if memory.host is None else address_of(memory.host)
    else:
        link = state.links.planned.get(array.context)
        view = link and link.mechanism.view
        start = view.offset if view and view.stable and not view.image else 0
    return range(start, start + memory.layout.nbytes) if start else range(0)


def _overlapping(array: Strided, shared: range) -> tuple[int, int]:
    """The addresses at which an array of this form would reach into `shared`."""
    low, high = array.extent()
    if not shared:
        return 0, 0
    return max(shared.start - (high - array.offset) + 1, 0), shared.stop + (array.offset - low)


def _new_shortcut(state: "State", request: tuple[Any, ...], program: Any, **rest: Any) -> Any:
    ownership, home = state.ownership, state.context
    for_claims = ownership, ownership.holder, home, home.retired
    return extension.Shortcut(request, program, program.entry, program.exit, *for_claims, **rest)


def _put_first(shortcuts: list[Any], made: Any) -> None:
    shortcuts[:] = made, *shortcuts[: _MAX_SHORTCUTS - 1]
