"""Allocates a resource in the way that serves its guests best."""

from collections.abc import Sequence

from .._core import handles
from .._core.context import Context, Queue
from .._core.errors import DriverError, Unsupported
from .._core.layout import Layout
from .._core.memory import Memory, closed_on_failure
from .exportable import Unexported, allocate_exportable, common_kinds
from .external import External
from .mechanism import Access, Aliasing
from .planner import ROUTES, forced_route, obstacle_to
from .registered import Registered
from .semaphores import semaphore_maker

_Routes = list[type[Aliasing]]


def _open_routes(home: Context, guest: Context, layout: Layout) -> _Routes:
    def is_open(route: type[Aliasing]) -> bool:
        # An array reaches a texture by one copy on any route, so the home may as well register the texture.
        reverse = route is Registered and layout.image and guest.graphics and not home.graphics
        return not (obstacle_to(route, guest, home) if reverse else obstacle_to(route, home, guest))

    return [route for route in ROUTES if forced_route() in (None, route.name) and is_open(route)]


def _prefers_registering(home: Context, guest: Context, layout: Layout) -> bool:
    """For a guest that could import too. Registering starts no third API, and is the well-trodden way."""
    if not (Registered.would_block(home, guest) or Registered.would_block(guest, home)):
        return True
    # If the host waits either way, an imported buffer needs no map, which in HIP leaks a little each time.
    return layout.image and not semaphore_maker(home, guest)


def _choose_routes(
    home: Context, layout: Layout, possible: dict[Context, _Routes], must_import: bool
) -> dict[Context, type[Aliasing] | None]:
    routes = {guest: found[0] if found else None for guest, found in possible.items()}
    undecided = [guest for guest, found in possible.items() if External in found and Registered in found]
    # A registered buffer cannot be mapped as well, and an imported one can.
    needs = {route for guest, route in routes.items() if guest not in undecided}
    mapped = not layout.image and any(route and route.host_visible for route in needs)
    if not (must_import or mapped or External in needs):
        routes |= {guest: Registered for guest in undecided if _prefers_registering(home, guest, layout)}
    return routes


def _can_register(memory: Memory, guest: Context, queue: Queue) -> bool:
    try:
        guest.check()
        Registered(memory, guest, Access(queue, guest.default_queue)).close()
    except (Unsupported, DriverError):
        return False
    return True


def allocate(
    home: Context,
    layout: Layout,
    queue: Queue,
    guests: Sequence[Context],
    exportable: bool | str,
    stable: bool,
) -> Memory:
    possible = {guest: _open_routes(home, guest, layout) for guest in guests if guest is not home}
    routes = _choose_routes(home, layout, possible, must_import=bool(exportable) or stable)
    memory = _allocate_for(routes, home, layout, queue, exportable)
    # If the driver refuses to register the buffer, exportable memory still gives zero copies.
    with closed_on_failure(memory):
        refused = not layout.image and any(
            route is Registered and External in possible[guest] and not _can_register(memory, guest, queue)
            for guest, route in routes.items()
        )
    if not refused:
        return memory
    memory.dispose()
    return _allocate_for(_choose_routes(home, layout, possible, must_import=True), home, layout, queue, False)


def _allocate_for(
    routes: dict[Context, type[Aliasing] | None],
    home: Context,
    layout: Layout,
    queue: Queue,
    exportable: bool | str,
) -> Memory:
    importers = [guest for guest, route in routes.items() if route is External]
    mapped = any(route and route.host_visible for route in routes.values())
    image = layout.image and home.graphics
    kinds = common_kinds(home, importers) if importers else []

    if exportable:
        reasons = []
        best = (kinds or home.external.memory_imports or [handles.OPAQUE])[0]
        wanted = [exportable] if isinstance(exportable, str) else [best, handles.HOST]
        for kind in dict.fromkeys(wanted):
            try:
                with_guests = list(dict.fromkeys([kind, *kinds]))
                return allocate_exportable(home, layout, queue, with_guests, image=image, host_visible=mapped)
            except Unsupported as error:
                reasons.append(f"\n  not as {kind}: {error}")
        raise Unsupported(f"{home} cannot export this resource.{''.join(reasons)}")

    why_not = dict.fromkeys(routes, "the memory was allocated for another route, which is no slower")
    for guest in (guest for guest, route in routes.items() if route is Registered):
        why_not[guest] = "registering needs no third API; stable=True asks for an import instead"
    if importers:
        # Unless the home is Vulkan or Direct3D 12, exportable memory rules out its other routes. So each
        # guest tries the import now, while plain memory can still be allocated in its place.
        tried = importers if home.registrable or not home.graphics else []
        try:
            return allocate_exportable(
                home, layout, queue, kinds, image=image, host_visible=mapped, importers=tried
            )
        except Unsupported as error:
            why_not |= dict.fromkeys(importers, str(error))
    host_visible = mapped and Registered not in routes.values()
    memory = home.allocate(layout, queue, image=image, host_visible=host_visible)
    memory.exporter = memory.exporter or Unexported(why_not)
    return memory
