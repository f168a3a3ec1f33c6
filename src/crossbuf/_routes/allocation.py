"""Allocates a resource in the way that serves its guests best."""

from collections.abc import Sequence

from .._core import handles
from .._core.errors import Unsupported
from .._core.layout import Layout
from .._core.protocol import Context, Memory, Queue
from .exportable import Unexported, allocate_exportable, common_kinds
from .external import External, semaphore_maker
from .planner import ROUTES, forced_route, obstacle_to
from .registered import Registered
from .share import Aliasing


def _best_route(home: Context, guest: Context, layout: Layout) -> type[Aliasing] | None:
    forced = forced_route()
    routes = [
        route for route in ROUTES if forced in (None, route.name) and not obstacle_to(route, home, guest)
    ]
    if External in routes and Registered in routes:
        if not layout.image and Registered.would_block(home, guest):
            # The host waits either way, and an import needs no map, which in HIP leaks a little each time.
            return External
        # A registered image is as good as an imported one, and needs no third API.
        unblocked = not layout.image or Registered.would_block(home, guest)
        return External if unblocked and semaphore_maker(home, guest) else Registered
    return routes[0] if routes else None


def allocate(
    home: Context, layout: Layout, queue: Queue, guests: Sequence[Context], exportable: bool | str
) -> Memory:
    routes = {guest: _best_route(home, guest, layout) for guest in guests if guest is not home}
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
    if importers:
        # A home with other ways to share is not given memory that its guests then fail to import.
        tried = importers if home.gl_handles or not home.graphics else []
        try:
            return allocate_exportable(
                home, layout, queue, kinds, image=image, host_visible=mapped, importers=tried
            )
        except Unsupported as error:
            why_not |= dict.fromkeys(importers, str(error))
    host_visible = mapped and Registered not in routes.values()
    memory = home.allocate(layout, queue, image=image, host_visible=host_visible)
    memory.exporter = Unexported(why_not)
    return memory
