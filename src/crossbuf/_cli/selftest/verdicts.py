"""Tells a route that this machine lacks from one that is broken. All of this runs in the worker.

The planner takes a lesser route when a driver call fails, which keeps a user's program running. Here the
same event is a failure. A route counts as absent only if it has an obstacle, or is refused for a
driver's known fault or for one of `REFUSALS`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import crossbuf

from ... import _apis
from ..._core.protocol import Context
from ..._routes import planner
from ..._routes.semaphores import semaphore_maker
from ..._routes.share import Aliasing
from .. import machine
from ..machine import Case, Record
from ..worker import Mismatch

# By route: words of the reasons that name something which drivers need not offer, and which shows only
# when the route is tried.
REFUSALS = {
    "external": ("nor another API on its GPU exports",),
    "mapped": (
        "lacks GL_AMD_pinned_memory",
        "Direct3D 12 shares with the host only memory that it allocated itself",
        "a probe showed that",
    ),
}


@contextmanager
def _driver_errors() -> Iterator[list[crossbuf.DriverError]]:
    """Collects every `DriverError` of the block as it is made, so that no `except` can hide one."""
    made: list[crossbuf.DriverError] = []
    kind: Any = crossbuf.DriverError
    initialise = kind.__init__

    def collecting(error: crossbuf.DriverError, *arguments: object, **options: object) -> None:
        initialise(error, *arguments, **options)
        made.append(error)

    kind.__init__ = collecting
    try:
        yield made
    finally:
        kind.__init__ = initialise


def _has_obstacle(route: type[Aliasing], owner: Context, other: Context) -> bool:
    try:
        return route.obstacle(owner, other) is not None
    except crossbuf.Unsupported:
        return True


def _obstructed(home: Context, guest: Context) -> set[str]:
    """The routes by which the two can share nothing. A graphics guest may also own the shared object."""
    ways = [(home, guest), (guest, home)] if guest.graphics else [(home, guest)]
    open_routes = {route for route in planner.ROUTES for way in ways if not _has_obstacle(route, *way)}
    return {route.name for route in planner.ROUTES if route not in open_routes}


@contextmanager
def hiding_no_error(*devices: crossbuf.Device) -> Iterator[None]:
    """Raises `Mismatch` if a driver call failed in the block, and crossbuf went on without it.

    The first device is the home. A call that only asks what a driver can do may fail, and is excused.
    """
    home, guest = devices[0]._context, devices[-1]._context
    with _driver_errors() as probes:
        _obstructed(home, guest)
        if home.external.memory_imports:
            for broker in _apis.brokers(home.identity):
                _ = broker.external.memory_exports, broker.external.semaphore_exports
    excused = {(error.call, error.code) for error in probes}

    def raise_hidden() -> None:
        if hidden := dict.fromkeys(str(error) for error in errors if (error.call, error.code) not in excused):
            raise Mismatch("; ".join(hidden))

    with _driver_errors() as errors:
        try:
            yield
        except crossbuf.Unsupported:
            raise_hidden()
            raise
    raise_hidden()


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
        obstructed = name in _obstructed(home._context, guest._context)
        faults = map(str, (*home._context.faults, *guest._context.faults))
        if obstructed or any(words in reason for words in (*REFUSALS.get(name, ()), *faults)):
            raise crossbuf.Unsupported(reason) from None
        raise Mismatch(f"nothing stands in the route's way, and yet {reason}") from None
    check_semaphores(route, home, guest)
    return route
