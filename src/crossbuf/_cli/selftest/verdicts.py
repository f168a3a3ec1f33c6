"""Tells a route that this machine lacks from one that is broken. All of this runs in the worker.

The planner takes a lesser route when a driver call fails, which keeps a user's program running. Here the
same event is a failure. A route counts as absent only if it has an obstacle, or is refused for a
driver's known fault or for one of `REFUSALS`.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import crossbuf

from ..._routes.semaphores import semaphore_maker
from .. import machine
from ..failures import failed_calls, obstructed_routes
from ..machine import Case, Record
from ..worker import Mismatch

# By route: words of the reasons that name something which drivers need not offer, and which shows only
# when the route is tried.
REFUSALS = {
    "external": ("nor another API on its GPU exports",),
    "mapped": (
        "lacks GL_AMD_pinned_memory",
        # Another graphics API may map its buffer at any address.
        "OpenGL imports only whole pages",
        "Direct3D 12 shares with the host only memory that it allocated itself",
        "a probe showed that",
        "imports ordinary host memory, but not this mapping",
    ),
}


@contextmanager
def hiding_no_error(home: crossbuf.Device, guest: crossbuf.Device) -> Iterator[None]:
    """Raises `Mismatch` if a driver call failed in the block, and crossbuf went on or gave a refusal."""
    refusal = None
    with failed_calls(home, guest) as failures:
        try:
            yield
        except crossbuf.Unsupported as error:
            refusal = error
    if failures:
        raise Mismatch("; ".join(failures))
    if refusal:
        raise refusal


def check_semaphores(route: Record, home: crossbuf.Device, guest: crossbuf.Device) -> None:
    if route["name"] == "external" and route["blocks"] and semaphore_maker(home._context, guest._context):
        raise Mismatch(f"both drivers take semaphores, and yet the host waits: {route['wait_reason']}")


def plan(case: Case) -> Record:
    """The `Route` that the case gets. Raises `Unsupported` only if the route is absent."""
    home, guest = case.devices()
    try:
        with hiding_no_error(home, guest):
            route = machine.plan(case)
    except crossbuf.Unsupported as error:
        # The planner lists every route, but only the forced one's reason is news.
        name = case.route or ""
        reason = str(error).partition(f"\n  not {name}: ")[2].partition("\n  not ")[0] or str(error)
        obstructed = name in obstructed_routes(home._context, guest._context)
        faults = map(str, (*home._context.faults, *guest._context.faults))
        if obstructed or any(words in reason for words in (*REFUSALS.get(name, ()), *faults)):
            raise crossbuf.Unsupported(reason) from None
        raise Mismatch(f"nothing stands in the route's way, and yet {reason}") from None
    check_semaphores(route, home, guest)
    return route
