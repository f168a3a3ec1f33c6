"""Finds the driver calls that failed, though crossbuf went on without them. This runs in the worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import crossbuf

from .. import _apis
from .._core.context import Context
from .._routes import planner
from .._routes.mechanism import Aliasing


def _has_obstacle(route: type[Aliasing], owner: Context, other: Context) -> bool:
    try:
        return route.obstacle(owner, other) is not None
    except crossbuf.Unsupported:
        return True


def obstructed_routes(home: Context, guest: Context) -> set[str]:
    """The routes by which the two can share nothing. A graphics guest may also own the shared object."""
    ways = [(home, guest), (guest, home)] if guest.graphics else [(home, guest)]
    open_routes = {route for route in planner.ROUTES for way in ways if not _has_obstacle(route, *way)}
    return {route.name for route in planner.ROUTES if route not in open_routes}


@contextmanager
def _driver_errors() -> Iterator[list[str]]:
    """Collects every `DriverError` of the block as it is made, so that no `except` can hide one."""
    made: list[str] = []
    kind: Any = crossbuf.DriverError
    initialise = kind.__init__

    def collecting(error: crossbuf.DriverError, *arguments: object, **options: object) -> None:
        initialise(error, *arguments, **options)
        # ArrayFire is not a driver, and an error is its only way to say that it lacks a context.
        if error.api != "arrayfire":
            made.append(str(error))

    kind.__init__ = collecting
    try:
        yield made
    finally:
        kind.__init__ = initialise


@contextmanager
def failed_calls(home: crossbuf.Device, guest: crossbuf.Device) -> Iterator[list[str]]:
    """Yields a list that has, once the block ends, the message of each driver call that failed in it.

    A call that only asks what the two devices can do may fail, and is left out.
    """
    with _driver_errors() as probes:
        obstructed_routes(home._context, guest._context)
        if home._context.external.memory_imports:
            for broker in _apis.brokers(home._context.identity):
                _ = broker.external.memory_exports, broker.external.semaphore_exports
    failed: list[str] = []
    with _driver_errors() as errors:
        try:
            yield failed
        finally:
            failed += dict.fromkeys(error for error in errors if error not in probes)
