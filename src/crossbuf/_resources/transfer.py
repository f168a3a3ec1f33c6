"""`write` and `read`."""

from typing import Any
from weakref import WeakSet

import numpy as np

from .. import _adapters
from .._arrays.plan import Options, Plan, plan_transfer
from .._arrays.strided import Strided
from .._core.errors import Unsupported
from .._core.hostmem import address_of, array_at
from .._core.layout import Box, Bytes
from .._core.protocol import Memory, Queue
from .._routes.link import Link
from .._routes.share import Turn
from .._routes.staged import Staged
from .fallback import warn_of_fallback
from .state import State

_BYTE = np.dtype(np.uint8)
# The resources that have warned of an array on a device that crossbuf cannot reach.
_warned: WeakSet[State] = WeakSet()


def describe(array: Any, stream: object) -> Strided:
    described = _adapters.describe(array, stream)
    if described is None:
        raise TypeError(
            f"This {type(array).__name__} is no array. crossbuf takes those of NumPy, torch, CuPy, JAX, "
            "Warp, Numba, PyOpenCL, cuda.core and ArrayFire; anything with DLPack, the buffer protocol, "
            "__cuda_array_interface__ or __array_interface__; and the result of `from_pointer`."
        )
    return described


def copy_as_it_is(state: State, array: Any, writing: bool) -> bool:
    """Copy a NumPy array that is just like the resource, skipping the plan; say whether it was."""
    memory = state.memory
    layout = memory.layout
    if array.shape != layout.shape or array.dtype != layout.dtype or not layout.nbytes or state.outside:
        return False
    flags = array.flags
    if not flags.c_contiguous or (memory.read_only if writing else not flags.writeable):
        return False
    if memory.host is not None and _inside_mapping(address_of(array), memory):
        return False
    _copy_rows(state, np.ndarray(layout.rows_shape, _BYTE, array), layout.whole, writing)
    return True


def transfer(
    state: State, array: Strided, options: Options, stream: object, wait: Any, signal: Any, *, writing: bool
) -> None:
    memory = state.memory
    if writing and memory.read_only:
        raise Unsupported(f"This resource cannot be written: {memory.read_only}.")
    if not writing and array.read_only:
        raise ValueError(f"out cannot be written: {array.read_only}.")
    plan = plan_transfer(
        memory.layout, options, writing, array.shape, array.strides, array.dtype, array.bfloat16
    )
    if array.copied_from:
        _allow_copy_through_host(state, array.copied_from)
    if state.outside or wait is not None or signal is not None:
        state.take_turn(wait, signal)
    if not plan.passes:
        return
    if array.context.is_host:
        _on_host(state, array, plan, writing)
    else:
        _on_device(state, array, plan, stream, writing)
    if array.on_written and not writing:
        array.on_written()


def _allow_copy_through_host(state: State, device: str) -> None:
    if state.require:
        raise Unsupported(
            f'crossbuf reaches {device} only through the host, which require="{state.require}" rules out.'
        )
    if state not in _warned:
        _warned.add(state)
        warn_of_fallback(
            f"crossbuf has no API for {device}, so its arrays are copied through host memory, which is slow. "
            'Pass require="on-device" to make this an error.'
        )


def _on_host(state: State, array: Strided, plan: Plan, writing: bool) -> None:
    memory, box = state.memory, plan.box
    if plan.plain and not _inside_mapping(array.offset, memory):
        shape = (box.depth, box.height, box.width * memory.layout.texel)
        _copy_rows(state, array_at(array.offset, shape, owner=array.owner), box, writing)
    else:
        _convert(state, state.host_link(), array, plan, None, writing)


def _copy_rows(state: State, rows: Bytes, box: Box, writing: bool) -> None:
    memory = state.memory
    if writing:
        memory.upload(rows, box, state.home._queue)
        memory.written()
    else:
        memory.download(rows, box, state.home._queue)


def _inside_mapping(address: int, memory: Memory) -> bool:
    return memory.host is not None and 0 <= address - address_of(memory.host) < memory.layout.nbytes


def _on_device(state: State, array: Strided, plan: Plan, stream: object, writing: bool) -> None:
    context, layout = array.context, state.memory.layout
    converter = context.converter
    assert converter is not None
    queue = array.queue if stream is None else context.queue_for(stream)
    link = state.link(context, queue)
    if state.context.captures_graphs and state.context is not context:
        state.context.refuse_capture(state.home._queue)
    converter.begin(array, queue)
    whole = converter.borrow(array, layout) if plan.plain and plan.box == layout.whole else None
    if whole and isinstance(link.share, Staged):
        (link.share.store if writing else link.share.fetch)(whole, Turn(state.home._queue, queue))
        if writing:
            state.memory.written()
        return
    _convert(state, link, array, plan, queue, writing, whole)
    if stream is None and not array.ordered:
        context.wait(queue)


def _convert(
    state: State,
    link: Link,
    array: Strided,
    plan: Plan,
    queue: Queue,
    writing: bool,
    whole: Memory | None = None,
) -> None:
    """Run the plan on the array's own device. `whole` is the array as memory, if a plain copy will do."""
    converter, view = array.context.converter, link.share.view
    assert converter is not None
    as_image = view.image and (whole is not None or (plan.covers_box and converter.addresses(view)))
    key = (link, queue, as_image, array.overlaps(view), not (writing and plan.covers_box), writing, plan.box)
    passage = state.passages.get(key) or state.passage(*key)
    try:
        link.twin, state.unfinished = passage.twin, passage.leaving
        for step in passage.lend:
            step()
        target = passage.twin or link.share.view
        if whole is not None:
            array.context.copy(*((whole, target) if writing else (target, whole)), plan.box, queue)
        else:
            for sweep in plan.passes:
                converter.run(sweep, array, target, queue)
        converter.finish(array, queue)
    except BaseException:
        state.abandon()
        raise
    state.unfinished = passage.away
    for step in passage.reclaim:
        step()
    state.unfinished = None
