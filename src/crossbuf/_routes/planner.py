"""Chooses a route: on the device if possible, then with the fewest copies, then without a host wait."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple

from .._core.errors import DriverError, Unsupported
from .._core.protocol import Context, Memory
from .direct import Direct
from .link import Link
from .mapped import Mapped
from .registered import Registered
from .reverse import Reversed
from .share import Aliasing, Turn
from .staged import Staged

# Best first, where their costs are equal.
ROUTES: tuple[type[Aliasing], ...] = (Registered, Mapped)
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
    copies: int
    blocks: bool
    route: str
    # Takes the reason why the same route could not do with fewer copies.
    connect: Callable[[str], Link]


def plan(memory: Memory, guest: Context, turn: Turn, *, may_stage: bool) -> Link:
    home = memory.context
    if guest is home:
        return Link(memory, Direct(memory))

    forced = forced_route()
    reasons: dict[str, str] = {}
    attempts: list[_Attempt] = []
    for route in ROUTES:
        if forced not in (None, route.name):
            reasons[route.name] = f"CROSSBUF_ROUTE asks for {forced}"
        else:
            attempts += _attempts(route, memory, guest, turn, reasons)

    for attempt in sorted(attempts, key=lambda attempt: attempt[:2]):
        try:
            link = attempt.connect(reasons.get(attempt.route, ""))
        except (Unsupported, DriverError) as error:
            earlier, reason = reasons.get(attempt.route), str(error).rstrip(".")
            reasons[attempt.route] = (
                f"{earlier}; and with a copy, {reason}" if earlier not in (None, reason) else reason
            )
        else:
            better = NAMES[: NAMES.index(attempt.route)]
            link.rejected = {
                name: reasons.get(name, "it would copy more, or make the host wait") for name in better
            }
            return link

    if not may_stage or forced not in (None, Staged.name):
        demand = (
            f"CROSSBUF_ROUTE asks for {forced}"
            if may_stage
            else "require= rules out staging through the host"
        )
        why = "".join(f"\n  not {name}: {reason}" for name, reason in reasons.items())
        raise Unsupported(f"{home} cannot share this resource with {guest}, and {demand}.{why}")
    link = Link(memory, Staged(memory, guest, turn))
    link.rejected = {route.name: reasons[route.name] for route in ROUTES}
    return link


def _obstacle(route: type[Aliasing], home: Context, guest: Context) -> str | None:
    try:
        return route.obstacle(home, guest)
    except (Unsupported, DriverError) as error:
        return str(error)


def _attempts(
    route: type[Aliasing], memory: Memory, guest: Context, turn: Turn, reasons: dict[str, str]
) -> Iterator[_Attempt]:
    home = memory.context
    image = memory.layout.image and guest.graphics
    obstacle = _obstacle(route, home, guest)
    if obstacle is None:
        blocks = route.would_block(home, guest)
        yield _Attempt(
            memory.image != image, blocks, route.name, partial(_in_place, route, memory, guest, turn)
        )
        if home.graphics:
            copies = memory.copy_steps + image
            yield _Attempt(copies, blocks, route.name, partial(_by_proxy, route, memory, guest, turn))
    if guest.graphics:
        reverse_obstacle = _obstacle(route, guest, home)
        if reverse_obstacle is None:
            blocks = route.would_block(guest, home)
            yield _Attempt(
                memory.copy_steps, blocks, route.name, partial(_in_reverse, route, memory, guest, turn)
            )
            return
        obstacle = obstacle and (obstacle if home.graphics else reverse_obstacle)
    if obstacle:
        reasons[route.name] = obstacle


def _completed(link: Link, turn: Turn) -> Link:
    """Check now that a graphics guest can copy its twin, while there are other routes to try."""
    with ExitStack() as undo:
        undo.callback(link.close)
        if link.guest.graphics:
            link.select(turn.queue, link.wants_image(raw=False))
            if link.twin:
                link.twin.check_copyable()
        undo.pop_all()
    return link


def _in_place(route: type[Aliasing], memory: Memory, guest: Context, turn: Turn, reason: str) -> Link:
    return _completed(Link(memory, route(memory, guest, turn)), turn)


def _by_proxy(route: type[Aliasing], memory: Memory, guest: Context, turn: Turn, reason: str) -> Link:
    memory.check_copyable()
    with ExitStack() as undo:
        proxy = route.allocate(memory.context, memory, turn.home_queue, image=False)
        undo.callback(proxy.close)
        share = route(proxy, guest, turn)
        undo.pop_all()
    return _completed(Link(memory, share, proxy, reason), turn)


def _in_reverse(route: type[Aliasing], memory: Memory, guest: Context, turn: Turn, reason: str) -> Link:
    home, back_turn = memory.context, Turn(turn.queue, turn.home_queue)
    memory.check_copyable()
    with ExitStack() as undo:
        view = route.allocate(guest, memory, turn.queue, image=memory.layout.image)
        undo.callback(view.close)
        try:
            back = Link(view, route(view, home, back_turn))
        except (Unsupported, DriverError):
            if not view.image:
                raise
            back = _by_proxy(route, view, home, back_turn, "")
        undo.pop_all()
    return Link(
        memory, Reversed(memory, back), detail=reason or f"{guest.api} cannot address {home.api}'s memory"
    )


def host_link(memory: Memory, host: Context, turn: Turn) -> Link:
    """The way for `write` and `read` to convert a host array: in place if the host has the memory mapped."""
    if memory.context is host:
        return Link(memory, Direct(memory))
    mapped = memory.host is not None and memory.stable
    return Link(memory, (Mapped if mapped else Staged)(memory, host, turn))


def wants_host_visible(home: Context, guests: list[Context]) -> bool:
    """Whether to allocate in host-visible memory: some guest would map it, and none does better."""
    forced = forced_route()
    best = [
        next(
            (route for route in ROUTES if forced in (None, route.name) and not _obstacle(route, home, guest)),
            None,
        )
        for guest in guests
        if guest is not home
    ]
    usable = [route for route in best if route is not None]
    return bool(usable) and all(route.host_visible for route in usable)
