"""`crossbuf.write` and `crossbuf.read`, which take several resources and one array."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike

from .. import _adapters
from .._arrays.options import DEFAULTS
from .._core.native import extension
from .._core.stream_protocols import stream_handle
from .._routes.handle_sharing import Timepoint
from .copies import as_resource
from .devices import DeviceSpec
from .resource import Buffer, Image, Resource
from .results import Result
from .state import State
from .transfer import run_transfer

if TYPE_CHECKING:
    from .._feeds import Frame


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
    """Copy `array[i]` into `resources[i]` for every `i`, in one conversion.

    Resources that have the same home and route share one hand-over.

    Args:
        resources: Buffers or images, all of one shape and dtype.
        array: Its first axis runs over them, or the one that `axes=` calls N.
        options: Those of a resource's `write`, like the other keywords. They apply to each resource.
    """
    _transfer(_states(resources, "write"), array, True, options, device, stream, wait, signal)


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
    """Copy `resources[i]` into `out[i]` for every `i`, in one conversion.

    Resources that have the same home and route share one hand-over.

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
    arguments = out, False, options, None, stream, wait, signal, result if out is None else None
    if isinstance(listed, Resource) or {Buffer, Image}.issuperset(map(type, listed)):
        return _transfer(_states(listed, "read"), *arguments)
    with ExitStack() as frames:
        return _transfer(
            _states([frames.enter_context(as_resource(one)) for one in listed], "read"), *arguments
        )


def _read_each(resources: Any, arrays: list[Any], result: Result, **options: Any) -> list[Any]:
    if all(array is not None for array in arrays):
        result.refuse_with_out()
    with ExitStack() as held:
        if isinstance(resources, list):
            resources = [held.enter_context(as_resource(given)) for given in resources]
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


def _transfer(
    states: list[State],
    array: Any,
    writing: bool,
    options: dict[str, Any],
    device: DeviceSpec,
    stream: object,
    wait: Any,
    signal: Any,
    result: Result | None = None,
) -> Any:
    known, given = states[0].transfer_shortcuts, tuple((DEFAULTS | options).values())
    handle = None if stream is None else stream_handle(stream)
    repeatable = known and device is None
    if repeatable and extension.repeat_transfer(known, array, writing, handle, wait, signal, given, states):
        return array
    name = "crossbuf.write" if writing else "crossbuf.read"
    if unknown := options.keys() - DEFAULTS:
        raise TypeError(f"{name} has no option {min(unknown)}=.")
    if isinstance(array, Resource):
        raise TypeError(f"{name} takes no resource as its array. Pass the array of its `access` block.")
    return run_transfer(states, array, writing, given, device, stream, wait, signal, result, batch=True)
