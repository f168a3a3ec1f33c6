"""How a feed's memory reaches one end's home."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import crossbuf

Resource = crossbuf.Buffer | crossbuf.Image
HOST = "host"


@contextmanager
def staging_expected() -> Iterator[None]:
    """A feed reports its route, so it does not also warn once for each slot."""
    with warnings.catch_warnings(action="ignore", category=crossbuf.FallbackWarning):
        yield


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
