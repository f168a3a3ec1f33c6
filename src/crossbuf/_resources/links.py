"""A resource's links: each is planned once, and checked against the resource's `require` and `stable`."""

from collections.abc import Iterator

from .._apis.cpu.context import HOST
from .._core.context import Context, Queue
from .._core.errors import Unsupported
from .._core.memory import Memory
from .._core.program import execute
from .._routes import planner
from .._routes.link import Link
from .._routes.mechanism import Access
from .fallback import warn_of_fallback


def check_require(require: str | None) -> None:
    if require not in (None, "zero-copy", "on-device"):
        raise ValueError(f'require is "zero-copy", "on-device" or None, not {require!r}.')


class Links:
    def __init__(self, memory: Memory, home_queue: Queue, require: str | None, stable: bool) -> None:
        self.require = require
        self.stable = stable
        self.planned: dict[Context, Link] = {}
        # The guests and unreachable devices that have had their warning, and the texts of other warnings.
        self.warned: set[Context | str] = set()
        self._memory = memory
        self._home_queue = home_queue
        self._for_host_arrays: Link | None = None

    def __iter__(self) -> Iterator[Link]:
        yield from self.planned.values()
        if self._for_host_arrays:
            yield self._for_host_arrays

    def to(self, guest: Context, queue: Queue, raw: bool = False) -> Link:
        is_guest = guest is not self._memory.context
        if is_guest:
            guest.check()
        link = self.planned.get(guest) or self._plan(guest, queue)
        if is_guest and guest.graphics:
            link.mechanism.view.check()
        self.check_allowed(link, raw)
        return link

    def for_host_arrays(self) -> Link:
        if self._for_host_arrays is None:
            self._for_host_arrays = planner.host_link(self._memory, HOST, Access(self._home_queue, None))
        return self._for_host_arrays

    def _plan(self, guest: Context, queue: Queue) -> Link:
        home = self._memory.context
        if guest is not home:
            execute(home.emit_queue_checks(self._home_queue) + guest.emit_queue_checks(queue))
        link = self.planned[guest] = planner.plan(
            self._memory,
            guest,
            Access(self._home_queue, queue),
            may_use_host=not self.require,
            stable=self.stable,
        )
        if not (link.mechanism.on_device or guest.is_host or guest in self.warned or planner.forced_route()):
            self.warned.add(guest)
            reasons = "".join(f"\n  not {name}: {reason}" for name, reason in link.rejected.items())
            warn_of_fallback(
                f"Data between {home} and {guest} is copied through host memory, which is slow.{reasons}\n"
                'Run `crossbuf doctor` for more, or pass require="on-device" to make this an error.'
            )
        return link

    def check_allowed(self, link: Link, raw: bool) -> None:
        if raw and (link.guest.is_host or not self._memory.layout.image):
            raise ValueError(
                "raw=True gives an image in a device's own image type. A buffer, or the CPU, has none."
            )
        if self.stable and not (route := link.route(raw)).stable:
            raise Unsupported(
                f"stable=True cannot be met for a raw image on {link.guest}. Leave out raw=True, for an "
                f"array that keeps its address. The best route is {route}"
            )
        if self.require == "zero-copy" and (route := link.route(raw)).copies:
            raise Unsupported(
                f'require="zero-copy" cannot be met for {link.guest}. The best route is {route}'
            )

    def warn_or_refuse_unreachable(self, device: str) -> None:
        """For an array on a device that crossbuf has no API for, which its library copies to the host."""
        if self.require:
            raise Unsupported(
                f'crossbuf reaches {device} only through the host, which require="{self.require}" rules out.'
            )
        if device not in self.warned:
            self.warned.add(device)
            warn_of_fallback(
                f"crossbuf has no API for {device}, so its arrays are copied through host memory, which is "
                'slow. Pass require="on-device" to make this an error.'
            )

    def warn_or_refuse_host_copy(self, other: Context, reason: str) -> None:
        """For a copy between the resource and one whose home is `other`."""
        text = f"A copy between resources of {self._memory.context} and {other} goes through host memory"
        if self.require:
            raise Unsupported(f'{text}, which require="{self.require}" rules out: {reason}.')
        if text not in self.warned:
            self.warned.add(text)
            warn_of_fallback(f"{text}, which is slow: {reason}.")

    def forget(self) -> None:
        self.planned, self._for_host_arrays = {}, None
