"""`write` and `read`."""

from typing import Any

import numpy as np

from .. import _adapters
from .._adapters import protocols
from .._arrays.plan import Options, Plan, plan_transfer
from .._arrays.strided import Strided
from .._core.errors import Unsupported
from .._core.hostmem import address_of, array_at
from .._core.protocol import Converter, Memory, Queue
from .._routes.link import Link, abandon, lend, reclaim
from .._routes.share import Turn
from .._routes.staged import Staged
from .state import State


def describe(array: Any, stream: object) -> Strided:
    if isinstance(array, np.ndarray):
        return protocols.describe_numpy(array)
    if hasattr(array, "_crossbuf_strided"):
        return array._crossbuf_strided()  # type: ignore[no-any-return]
    described: Strided | None = _adapters.ask("describe", array, stream) or protocols.describe(array, stream)
    if described is None:
        raise TypeError(
            f"A {type(array).__name__} is not an array. crossbuf takes those of NumPy, torch and pyopencl, "
            "anything with DLPack, __cuda_array_interface__, __array_interface__ or the buffer protocol, "
            "and the result of `from_pointer`."
        )
    return described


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
    state.take_turn(wait, signal)
    if not plan.passes:
        return
    if array.context.is_host:
        _on_host(state, array, plan, writing)
    else:
        _on_device(state, array, plan, stream, writing)
    if array.on_written and not writing:
        array.on_written()


def _on_host(state: State, array: Strided, plan: Plan, writing: bool) -> None:
    memory, box = state.memory, plan.box
    size = box.width * memory.layout.texel
    if not plan.plain or _inside_mapping(array, memory):
        _convert(state, state.host_link(), array, plan, None, writing)
        return
    rows = array_at(array.offset, (box.depth, box.height, size))
    if writing:
        memory.upload(rows, box, state.home._queue)
        memory.written()
    else:
        memory.download(rows, box, state.home._queue)


def _inside_mapping(array: Strided, memory: Memory) -> bool:
    return memory.host is not None and 0 <= array.offset - address_of(memory.host) < memory.layout.nbytes


def _on_device(state: State, array: Strided, plan: Plan, stream: object, writing: bool) -> None:
    context, layout = array.context, state.memory.layout
    converter = context.converter
    assert converter is not None
    queue = array.queue if stream is None else context.queue_for(stream)
    link = state.link(context, queue)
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
    link.select(queue, as_image, indirect=array.overlaps(view))
    turn = Turn(state.home._queue, queue, not (writing and plan.covers_box), writing, plan.box)
    links = (link,)
    lend(links, turn)
    try:
        _run(converter, array, plan, link.target, queue, writing, whole)
    except BaseException:
        abandon(links, turn)
        raise
    try:
        reclaim(links, turn)
    except BaseException:
        state.unfinished = link, turn
        raise


def _run(
    converter: Converter,
    array: Strided,
    plan: Plan,
    target: Memory,
    queue: Queue,
    writing: bool,
    whole: Memory | None,
) -> None:
    if whole is not None:
        array.context.copy(*((whole, target) if writing else (target, whole)), plan.box, queue)
    else:
        for step in plan.passes:
            converter.run(step, array, target, queue)
    converter.finish(array, queue)
