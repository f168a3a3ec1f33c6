"""`crossbuf.write` and `crossbuf.read`, which take several resources and one array."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike

from .. import _adapters
from .._arrays.options import check_options
from .._core.cleanup import Step, run_all
from .._core.native import extension
from .._core.stream_protocols import stream_handle
from .._routes.handle_sharing import Timepoint
from . import shortcuts
from .copies import lent
from .devices import DeviceSpec
from .ownership import Claim
from .resource import Buffer, Image, Resource
from .results import Result
from .stacks import StackProgram
from .state import State
from .transfer import Transfer, describe_transfer

if TYPE_CHECKING:
    from .._feeds import Frame

_OPTIONS = frozenset(signature(check_options).parameters) - {"layout"}


def write(
    resources: Iterable[Buffer | Image],
    array: Any,
    *,
    device: DeviceSpec = None,
    stream: object = None,
    wait: Timepoint | None = None,
    signal: Timepoint | None = None,
    **options: Any,
) -> None:
    """Copy `array[i]` into `resources[i]` for every `i`, in one hand-over and one conversion.

    Args:
        resources: Buffers or images, all of one shape and dtype.
        array: Its first axis runs over them, or the one that `axes=` calls N.
        options: Those of a resource's `write`, like the other keywords. They apply to each resource.
    """
    _transfer(_states(resources, "write"), array, options, device, stream, wait, signal, None)


def read(
    resources: "Iterable[Buffer | Image | Frame]",
    out: Any = None,
    *,
    device: DeviceSpec = None,
    dtype: DTypeLike | None = None,
    like: Any = None,
    stream: object = None,
    wait: Timepoint | None = None,
    signal: Timepoint | None = None,
    **options: Any,
) -> Any:
    """Copy `resources[i]` into `out[i]` for every `i`, in one hand-over and one conversion.

    Args:
        resources: Buffers, images or frames of feeds, all of one shape and dtype.
        out: Its first axis runs over them, or the one that `axes=` calls N. Or a list with an array for
            each, or `None` to have one made. Then they need not be alike, and those that come from one
            renderer [may share a render](observations.md).
        options: Those of a resource's `read`, like the other keywords. They apply to each resource.

    Returns:
        `out`, or the new array. For a list, a list of the arrays.
    """
    result = Result(device, dtype, like)
    listed: Any = resources if isinstance(resources, Resource) else list(resources)
    if isinstance(out, (list, tuple)):
        if wait is not None or signal is not None:
            raise ValueError("wait= and signal= do not go with a list as out=. Read each resource by itself.")
        return _read_each(listed, list(out), result, stream=stream, **options)
    if out is not None:
        result.refuse_with_out()
    if isinstance(listed, Resource) or {Buffer, Image}.issuperset(map(type, listed)):
        return _transfer(_states(listed, "read"), out, options, None, stream, wait, signal, result)
    with ExitStack() as frames:
        listed = [frames.enter_context(lent(given)) for given in listed]
        return _transfer(_states(listed, "read"), out, options, None, stream, wait, signal, result)


def _read_each(resources: Any, arrays: list[Any], result: Result, **options: Any) -> list[Any]:
    if all(array is not None for array in arrays):
        result.refuse_with_out()
    with ExitStack() as held:
        if isinstance(resources, list):
            resources = [held.enter_context(lent(given)) for given in resources]
        states = _states(resources, "read")
        if len(states) != len(arrays):
            raise ValueError(f"out has {len(arrays)} arrays, for {len(states)} resources.")
        held.callback(_adapters.read_together.reset, _adapters.read_together.set(set()))
        # Colours come first, since the render for them may serve for the depth too.
        for at in sorted(range(len(states)), key=lambda at: not states[at].memory.layout.normalized):
            new = result._asdict() if arrays[at] is None else {}
            arrays[at] = resources[at].read(arrays[at], **new, **options)
    return arrays


def _states(resources: Any, name: str) -> list[State]:
    if isinstance(resources, Resource):
        raise TypeError(f"crossbuf.{name} takes several resources. For one, call its own `{name}`.")
    try:
        states = [resource._state for resource in resources]
    except AttributeError as error:
        if error.name != "_state":
            raise
        raise TypeError(
            f"crossbuf.{name} takes buffers and images, not {type(error.obj).__name__}."
        ) from None
    if not states:
        raise ValueError(f"crossbuf.{name} needs at least one resource.")
    if len(set(states)) != len(states):
        raise ValueError("A resource is listed twice.")
    return states


def _check_arguments(name: str, array: Any, options: dict[str, Any]) -> None:
    if unknown := options.keys() - _OPTIONS:
        raise TypeError(f"crossbuf.{name} has no option {min(unknown)}=.")
    if isinstance(array, Resource):
        raise TypeError(
            f"crossbuf.{name} takes no resource as its array. Pass the array of its `access` block."
        )


def _transfer(
    states: list[State],
    array: Any,
    given: dict[str, Any],
    device: DeviceSpec,
    stream: object,
    wait: Any,
    signal: Any,
    result: Result | None,
) -> Any:
    """A `read` has a `result`, and a `write` has none."""
    first, program, finish = states[0], None, None
    writing, known, as_given = result is None, first.transfer_shortcuts, tuple(given.items())
    handle = None if stream is None else stream_handle(stream)
    repeatable = extension and array is not None and device is None
    if repeatable and extension.repeat_transfer(
        known, array, writing, handle, wait, signal, as_given, states
    ):
        return array
    _check_arguments("write" if writing else "read", array, given)
    claim: Claim = []
    try:
        for state in states:
            state.ownership.claim(claim)
        options = check_options(first.memory.layout, **given)._replace(batch=len(states))
        if result and array is None:
            array, finish = result.make(first, options, stream)
        transfer = describe_transfer(states, array, options, device, stream, writing)
        program = _program(states, transfer)
        program.operand.fill(transfer.array)
        timed = wait is not None or signal is not None
        for state in states:
            if timed or state.handle_sharing:
                state.set_wait_and_signal(wait, signal if state is first else None)
            state.ownership.program = program
        program.run(program.entry)
        program.operand.clear()
        if result and transfer.array.on_written:
            transfer.array.on_written()
        if repeatable:
            shortcuts.add_transfer(first, writing, stream, as_given, program, array, transfer.array, states)
        for state in reversed(states):
            state.ownership.release(claim)
    except BaseException as error:
        recovery: list[Step] = [program.operand.clear, partial(program.recover, error)] if program else []
        run_all([*recovery, *(partial(state.ownership.release, claim) for state in reversed(states))])
        raise
    return finish(array) if finish else array


def _program(states: list[State], transfer: Transfer) -> StackProgram:
    key = (transfer.key(), *map(id, states))
    program: StackProgram | None = states[0].programs.get(key)
    if program is None or program.stale:
        program = StackProgram(states, transfer)
        for state in states:
            state.cache(key, program)
    return program
