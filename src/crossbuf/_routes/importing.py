"""Imports a memory handle, through another API if the home cannot do so itself."""

from collections.abc import Iterator

from .. import _apis
from .._core import handles
from .._core.context import Context, Queue
from .._core.errors import DriverError, Unsupported
from .._core.external import KeptHandle
from .._core.handles import Handle
from .._core.identity import Identity
from .._core.layout import Layout
from .._core.memory import Memory, closed_on_failure


def gpu_of(handle: Handle, context: Context) -> Identity:
    """The GPU that the handle names. One that names none is taken to be from `context`'s."""
    gpu = handles.identity_of(handle)
    return gpu if gpu.known else context.identity


def _mismatch(handle: Handle, context: Context) -> str | None:
    """Why `context` cannot import the handle, if that can be told without trying."""
    sharing = context.external
    if handle.kind not in sharing.memory_imports:
        return f"it takes no {handle.kind} handles" if sharing.memory_imports else sharing.lack
    if handle.tiling == "packed" and not context.external.takes_packed_images:
        return "it takes an image as a texture, and this one is packed like an array"
    if handle.tiling and not sharing.shares_images:
        return "it uses only textures that it made itself"
    if handle.kind in (handles.HOST, handles.DMA_BUF):
        return None
    if (gpu := handles.identity_of(handle)).known and not gpu.matches(context.identity):
        return "the handle is from another device"
    if context.driver_uuid and handle.driver_uuid not in (None, context.driver_uuid):
        return "the handle is from another driver"
    return None


def _importers(handle: Handle, home: Context) -> Iterator[Context]:
    """The contexts that might import the handle for `home`, best first."""
    yield home
    if handle.kind == handles.HOST:
        yield from [] if home.is_host else [_apis.host()]
    else:
        brokers = _apis.brokers(gpu_of(handle, home)) or _apis.brokers(Identity())
        yield from (broker for broker in brokers if broker is not home)
        # CUDA or HIP can import the memory too, and then copy it into a registered object of the home.
        # Starting them is slow, so they are tried only for their own handles, or where there is no broker.
        for api in (api for api in _apis.STREAMED if api == handle.exporter or not brokers):
            found = _apis.present(api)
            on_gpu = (context for context in found if context.identity.matches(gpu_of(handle, home)))
            yield from (context for context in on_gpu if context is not home)


def import_handle(handle: Handle, layout: Layout, home: Context, queue: Queue) -> Memory:
    """Import the handle into `home`, or else into another context that `home` can be a guest of."""
    reasons = []
    for context in _importers(handle, home):
        reason = _mismatch(handle, context)
        if reason is None and context is home and handle.tiling == "packed" and home.pads(layout):
            reason = "it stores three channels as four, and this image is packed like an array"
        try:
            if reason is None:
                context.check()
                memory = context.external.import_memory(
                    handle, layout, queue if context is home else context.default_queue
                )
                with closed_on_failure(memory):
                    context.external.prepare_for_host_waits(memory)
                    memory.exporter = KeptHandle(
                        handles.duplicate(handle, shape=layout.shape, dtype=layout.dtype)
                    )
                return memory
        except (Unsupported, DriverError) as error:
            reason = str(error).rstrip(".")
        context.collect()
        reasons.append(f"\n  not by {context}: {reason}")
    raise Unsupported(f"This {handle.kind} handle cannot be imported.{''.join(reasons)}")
