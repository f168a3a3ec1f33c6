"""`timeline`."""

from contextlib import closing

from .. import _apis
from .._core.errors import Unsupported
from .._core.handles import COUNTER_KINDS, Handle
from .devices import DeviceSpec, resolve


def timeline(device: DeviceSpec) -> Handle:
    """A new timeline semaphore at 0, for `wait=` and `signal=`. Send it to other processes as any handle.

    It lasts until every handle to it is closed, and every resource that has used it.

    Args:
        device: Whose GPU it is for. Vulkan or Direct3D 12 makes it there.

    Raises:
        Unsupported: No driver on that GPU can share one.
    """
    context = resolve(device, None)._context
    context.check()
    own = [context] if context.external.semaphore_exports else []
    for maker in own or _apis.brokers(context.identity, context.driver_uuid):
        kinds = [kind for kind in maker.external.semaphore_exports if kind in COUNTER_KINDS]
        # Of a kind that the device imports, it waits and signals itself. For any other the host does.
        for kind in sorted(kinds, key=lambda kind: kind not in context.external.semaphore_imports):
            semaphore, handle = maker.external.new_semaphore(kind)
            with closing(semaphore):
                handle.device_uuid, handle.device_luid = maker.uuid, maker.luid
                handle.driver_uuid, handle.exporter = maker.driver_uuid, maker.api
                return handle
    raise Unsupported(
        f"No Vulkan or Direct3D 12 driver for {context} can share a timeline semaphore. Leave out wait= and "
        "signal=, so that each call waits on the host, and take turns by a multiprocessing.Barrier or a pipe."
    )
