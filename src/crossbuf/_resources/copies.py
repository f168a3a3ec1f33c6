"""A resource or a feed's frame in the place of the array of a `write` or `read`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._arrays.options import DEFAULTS, check_options, range_of_levels
from .._arrays.plan import plan_transfer
from .._core.errors import Unsupported
from .._core.layout import Layout, c_strides
from .._core.memory import Memory
from .block import Block
from .device import Device
from .devices import DeviceSpec, default_device
from .state import State
from .transfer_request import check_writable

if TYPE_CHECKING:
    from .resource import Resource


class _Arguments(NamedTuple):
    """The arguments of the call, which is `resource`'s own. `other` stands where the array would."""

    resource: "Resource"
    other: "Resource"
    writing: bool
    options: dict[str, Any]
    stream: object
    wait: Any
    signal: Any

    def transfer(self, array: Any) -> None:
        method = self.resource.write if self.writing else self.resource.read
        method(array, stream=self.stream, wait=self.wait, signal=self.signal, **self.options)


def as_resource(given: Any) -> AbstractContextManager["Resource"]:
    """A resource itself, or that of a feed's frame."""
    return given._as_resource() if hasattr(given, "_as_resource") else nullcontext(given)


def copy(
    resource: "Resource",
    other: Any,
    writing: bool,
    given: tuple[Any, ...],
    device: DeviceSpec,
    stream: object,
    wait: Any,
    signal: Any,
) -> None:
    """`given` has the user's unchecked options."""
    options = dict(zip(DEFAULTS, given, strict=True))
    with other._as_resource() as theirs:
        _copy(_Arguments(resource, theirs, writing, options, stream, wait, signal), device)


def _copy(call: _Arguments, device: DeviceSpec) -> None:
    ours, theirs = call.resource._state, call.other._state
    call = call._replace(options=_with_defaults(call))
    layout = theirs.memory.layout
    options = check_options(ours.memory.layout, **call.options)
    strides = c_strides(layout.shape, layout.dtype.itemsize)
    plan = plan_transfer(
        ours.memory.layout, options, call.writing, layout.shape, strides, layout.dtype, False
    )
    check_writable((ours if call.writing else theirs).memory, True)

    meeting = _compute_device(ours, theirs) if device is None else ours.run(lambda: ours.device(device))
    if meeting and meeting._context.converter is None:
        raise ValueError(f"device= names where the copy is converted, and {meeting.api} converts none.")
    if meeting and ours is theirs:
        return _through_array(call, meeting)
    if meeting:
        # "overwrite" would lose the contents if the transfer were then refused.
        mode: Any = "read" if call.writing else "readwrite"
        with call.other.access(meeting, mode, stream=call.stream) as array:
            return call.transfer(array)

    reason = "only a compute device converts, and none is a guest of both; name one with device="
    if plan.plain and plan.box == layout.whole and _alike(ours.memory.layout, layout) and ours is not theirs:
        try:
            return _as_it_is(call)
        except Unsupported as error:
            reason = str(error).rstrip(".")
    ours.links.warn_or_refuse_host_copy(theirs.context, reason)
    return _through_array(call, "cpu")


def _alike(first: Layout, second: Layout) -> bool:
    return (first.shape, first.dtype, first.image) == (second.shape, second.dtype, second.image)


def _with_defaults(call: _Arguments) -> dict[str, Any]:
    """Unlike an array, an image knows where its channels are, and what its levels stand for."""
    ours, theirs = call.resource._state.memory.layout, call.other._state.memory.layout
    options = dict(call.options)
    if not (ours.image and theirs.image):
        return options
    if options["channels"] is None and options["axes"] is None:
        options["channels"] = "last"
    scaled = ours.normalized or ours.dtype.kind == "f"
    if options["value_range"] is None and ours.dtype != theirs.dtype:
        if theirs.normalized and scaled:
            options["value_range"] = range_of_levels(ours, int(np.iinfo(theirs.dtype).max))
        elif theirs.dtype == np.uint8 and ours.dtype.kind == "f":
            # Plain bytes, such as labels, are not levels of a colour.
            options["value_range"] = 0, 1
    return options


def _compute_device(ours: State, theirs: State) -> Device | None:
    """Where to convert: on the host if either lives there, else on a home or a guest that has arrays."""
    homes = [state.public_home for state in (theirs, ours) if state.public_home._context.converter]
    if homes:
        return next((home for home in homes if home._context.is_host), homes[0])
    for guest, link in theirs.links.planned.items():
        also = ours.links.planned.get(guest)
        if guest.converter and also and link.mechanism.on_device and also.mechanism.on_device:
            return default_device(guest)
    return None


def _through_array(call: _Arguments, device: DeviceSpec) -> None:
    """One resource after the other, for two that cannot be in use at once."""
    if call.writing:
        call.transfer(call.other.read(device=device, stream=call.stream))
    else:
        array = call.other.read(device=device, stream=call.stream)
        call.transfer(array)
        call.other.write(array, stream=call.stream)


def _as_it_is(call: _Arguments) -> None:
    """The target's graphics API copies, with the source as its own or as a guest's view."""
    ends = [(call.other, None, None), (call.resource, call.wait, call.signal)]
    (source, *source_timeline), (target, *target_timeline) = ends if call.writing else ends[::-1]
    state, contexts = target._state, {source.home._context, target.home._context}
    if len(contexts) > 1 and all(context.named_by_being_current for context in contexts):
        raise Unsupported("two OpenGL contexts cannot be current at once")
    with (
        _held(source, target.home, "read", source_timeline) as given,
        _held(target, target.home, "readwrite", target_timeline) as filled,
    ):
        _copy_memory(state, given, filled)


@contextmanager
def _held(resource: "Resource", device: Device, mode: str, timeline: list[Any]) -> Iterator[Memory]:
    block = Block(resource, (device, mode, None, False), timeline[0], timeline[1])
    with block:
        yield block.program.targets[0]


def _copy_memory(state: State, source: Memory, target: Memory) -> None:
    context, queue, box = target.context, state.public_home._queue, target.layout.whole
    source.check_copyable()
    target.check_copyable()
    direct = not target.image or (context.copies_to_images(source) and context.copies_to_images(target))
    if source.copy_layout.channels != target.copy_layout.channels:
        raise Unsupported("only one of the two stores its three channels as four")
    if direct:
        context.copy(source, target, box, queue)
    else:
        between = state.staging("copy", context, queue, target.copy_layout)
        context.copy(source, between, box, queue)
        context.copy(between, target, box, queue)
