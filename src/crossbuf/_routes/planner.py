"""Chooses a route: on the device if possible, then with the fewest copies, then without a host wait."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from .._core.context import Context
from .._core.errors import DriverError, Unsupported
from .._core.memory import Memory, closed_on_failure
from .direct import Direct
from .external import External
from .link import Link
from .mapped import Mapped
from .mechanism import Access, Aliasing
from .registered import Registered
from .reverse import Reversed
from .staged import Staged

# Best first, where their costs are equal.
ROUTES: tuple[type[Aliasing], ...] = (External, Registered, Mapped)
NAMES = (*(route.name for route in ROUTES), Staged.name)

_forced: ContextVar[str | None] = ContextVar("forced", default=None)


@contextmanager
def forcing(name: str | None) -> Iterator[None]:
    """Act as if `CROSSBUF_ROUTE` were `name`, for what is allocated or planned in the block."""
    token = _forced.set(name)
    try:
        yield
    finally:
        _forced.reset(token)


def forced_route() -> str | None:
    name = _forced.get() or os.environ.get("CROSSBUF_ROUTE") or None
    if name is not None and name not in NAMES:
        raise ValueError(f"CROSSBUF_ROUTE is one of {', '.join(NAMES)}, not {name!r}.")
    return name


class _Attempt(NamedTuple):
    """One way to use a route, with what it is expected to cost."""

    copies: int
    blocks: bool
    route: type[Aliasing]
    # `connect`'s last argument is the reason why the same route could not do with fewer copies.
    connect: Callable[[type[Aliasing], Memory, Context, Access, str], Link]
    # Whether a trial has shown that its view has no stable address, although `stable=True` asks for one.
    unstable: bool = False

    def cost(self) -> tuple[int, ...]:
        # At equal cost, sharing the memory itself is best, because `write` can then convert in one pass.
        indirect = self.connect is not _in_place
        # New memory for `external` needs a broker to export it, and new memory for `registered` does not.
        rank = -1 if indirect and self.route is Registered and not self.blocks else ROUTES.index(self.route)
        return self.copies, self.unstable, self.blocks, indirect, rank


def plan(memory: Memory, guest: Context, access: Access, *, may_use_host: bool, stable: bool = False) -> Link:
    home = memory.context
    if guest is home:
        # An imported buffer of three channels has no way into a padded image but through the host.
        repacks = not memory.image and home.pads(memory.layout)
        return Link(memory, Staged(memory, guest, access) if repacks else Direct(memory))

    forced = forced_route()
    reasons: dict[str, str] = {}
    attempts: list[_Attempt] = []
    for route in ROUTES:
        if forced not in (None, route.name):
            reasons[route.name] = f"CROSSBUF_ROUTE asks for {forced}"
        else:
            attempts += _attempts(route, memory, guest, reasons)
    if link := _best(attempts, memory, guest, access, stable, reasons):
        return link

    if not may_use_host or forced not in (None, Staged.name):
        demand = (
            f"CROSSBUF_ROUTE asks for {forced}"
            if may_use_host
            else "require= rules out staging through the host"
        )
        why = "".join(f"\n  not {name}: {reason}" for name, reason in reasons.items())
        raise Unsupported(f"{home} cannot share this resource with {guest}, and {demand}.{why}")
    link = Link(memory, Staged(memory, guest, access))
    link.rejected = {route.name: reasons[route.name] for route in ROUTES}
    return link


def _best(
    attempts: list[_Attempt],
    memory: Memory,
    guest: Context,
    access: Access,
    stable: bool,
    reasons: dict[str, str],
) -> Link | None:
    """The cheapest attempt that works. Why the others do not is added to `reasons`."""
    while attempts:
        attempts.sort(key=_Attempt.cost)
        attempt = attempts.pop(0)
        name = attempt.route.name
        try:
            link = attempt.connect(attempt.route, memory, guest, access, reasons.get(name, ""))
        except (Unsupported, DriverError) as error:
            earlier, reason = reasons.get(name), str(error).rstrip(".")
            reasons[name] = (
                reason
                if earlier is None
                else earlier
                if reason in earlier
                else f"{earlier}; and with a copy, {reason}"
            )
            continue
        # Whether a route blocks, and keeps its address, is certain only once it has been tried.
        link.stable = stable
        actual = attempt._replace(blocks=link.mechanism.blocks)
        if link.needs_copy_for_stable_address(raw=False) and not attempt.unstable:
            actual = actual._replace(copies=attempt.copies + (not link.mechanism.view.image), unstable=True)
        if attempts and attempts[0].cost() < actual.cost():
            # The trial of its semaphores may still be running.
            memory.context.drain(access.home_queue)
            link.close()
            attempts.append(actual)
            continue
        # Users are told why not each route that ranks higher and, if this one copies, why not any other.
        better = [*NAMES[: NAMES.index(name)], *(other for other in reasons if other != name and link.copies)]
        link.rejected = {name: reasons.get(name, "it would be no faster here") for name in better}
        return link
    return None


def obstacle_to(route: type[Aliasing], home: Context, guest: Context) -> str | None:
    try:
        return route.obstacle(home, guest)
    except (Unsupported, DriverError) as error:
        return str(error)


def _attempts(
    route: type[Aliasing], memory: Memory, guest: Context, reasons: dict[str, str]
) -> Iterator[_Attempt]:
    home = memory.context
    image = memory.layout.image and guest.graphics
    obstacle = obstacle_to(route, home, guest)
    if obstacle is None:
        blocks = route.would_block(home, guest)
        yield _Attempt(memory.image != image, blocks, route, _in_place)
        if home.graphics:
            repacks = memory.copy_layout.channels != memory.layout.channels
            yield _Attempt(memory.copy_steps + (image or repacks), blocks, route, _through_staging)
    if guest.graphics:
        reverse_obstacle = obstacle_to(route, guest, home)
        if reverse_obstacle is None:
            # Give the reason for the copy, unless it is only that compute memory cannot be registered.
            if obstacle and not home.graphics and route is not Registered:
                reasons[route.name] = obstacle
            yield _Attempt(memory.copy_steps, route.would_block(guest, home), route, _in_reverse)
            return
        obstacle = obstacle and (obstacle if home.graphics else reverse_obstacle)
    if obstacle:
        reasons[route.name] = obstacle


def _checked_for_guest_copy(link: Link, access: Access) -> Link:
    """Check now that a graphics guest can copy its staging memory, while there are other routes to try."""
    with ExitStack() as undo:
        undo.callback(link.close)
        undo.callback(link.memory.context.drain, access.home_queue)
        if link.guest.graphics:
            target = link.target(access.queue, image=link.wants_image(raw=False))
            if target is not link.mechanism.view:
                target.check_copyable()
                _check_channels(link.mechanism.view, target)
        undo.pop_all()
    return link


def _check_channels(first: Memory, second: Memory) -> None:
    """Raise unless their context can copy between the two, though only one of them may be padded."""
    if first.copy_layout.channels != second.copy_layout.channels and not first.context.converter:
        raise Unsupported(
            f"{first.context.api} cannot copy between three channels and the four that are stored"
        )


def _in_place(route: type[Aliasing], memory: Memory, guest: Context, access: Access, reason: str) -> Link:
    return _checked_for_guest_copy(Link(memory, route(memory, guest, access)), access)


def _through_staging(
    route: type[Aliasing], memory: Memory, guest: Context, access: Access, reason: str
) -> Link:
    return _checked_for_guest_copy(_with_home_staging(route, memory, guest, access, reason), access)


def _with_home_staging(
    route: type[Aliasing], memory: Memory, guest: Context, access: Access, reason: str
) -> Link:
    memory.check_copyable()
    with closed_on_failure(
        route.allocate(memory.context, guest, memory.copy_layout, access.home_queue, image=False)
    ) as staging:
        staging.is_staging, staging.label = True, f"staging {staging}"
        mechanism = route(staging, guest, access)
    return Link(memory, mechanism, staging, reason)


def _in_reverse(route: type[Aliasing], memory: Memory, guest: Context, access: Access, reason: str) -> Link:
    home, layout, back_access = memory.context, memory.layout, Access(access.queue, access.home_queue)
    memory.check_copyable()
    with closed_on_failure(route.allocate(guest, home, layout, access.queue, image=layout.image)) as view:
        try:
            if memory.image and not home.copies_to_images(memory):
                raise Unsupported("the image is copied only to and from a buffer")
            back = Link(view, route(view, home, back_access))
        except (Unsupported, DriverError):
            if not view.image and route is not Registered:
                raise
            back = _with_home_staging(route, view, home, back_access, "")
        with ExitStack() as undo:
            undo.callback(back.close)
            _check_channels(memory, back.mechanism.view)
            undo.pop_all()
    return Link(
        memory, Reversed(memory, back), detail=reason or f"{guest.api} cannot address {home.api}'s memory"
    )


def host_link(memory: Memory, host: Context, access: Access) -> Link:
    """The way for `write` and `read` to convert a host array: in place if the host has the memory mapped."""
    if memory.context is host:
        return Link(memory, Direct(memory))
    mapped = memory.host is not None and memory.stable
    return Link(memory, (Mapped if mapped else Staged)(memory, host, access))
