"""How a feed's memory reaches one end's home."""

import crossbuf

from .._apis.tracking import Tracker
from .._resources.fallback import staging_expected as staging_expected
from .._resources.resource import Resource as Resource

HOST = "host"


def device_for(home: crossbuf.Device, tracker: Tracker | None) -> crossbuf.Device:
    """The home to give a slot's memory."""
    return crossbuf.Device(home._context, tracker.queue) if tracker and tracker.has_own_queue else home


def route_of(resource: Resource, home: crossbuf.Device, why_host: str | None, copied: bool) -> crossbuf.Route:
    """`why_host` is `None` for GPU memory; `copied` is whether the publisher copies it to the host."""
    local = resource.route(home)
    on_device = local.on_device and not copied
    return crossbuf.Route(
        name="external" if why_host is None else "mapped" if on_device else "staged",
        copies=local.copies + copied,
        on_device=on_device,
        blocks=True,
        stable=False,
        rejected={} if why_host is None else {"external": why_host},
        detail="the publisher copies its frames to shared host memory" if copied else local.detail,
    )


def leave_waits_to(tracker: Tracker | None, resource: Resource) -> None:
    """From now on, a resource that is shared by handle is released without a wait on the host."""
    if tracker and (sharing := resource._state.handle_sharing):
        sharing.release_without_wait = tracker.to_host if sharing.through_host else tracker.release
