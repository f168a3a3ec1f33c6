"""A resource's memory and links, and the rules for touching them."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from .._apis.cpu.context import HOST
from .._core.errors import ContextError, DriverError, Error, StateError, Unsupported
from .._core.handles import COUNTER_KINDS, Handle
from .._core.layout import Layout, ShapeLike
from .._core.protocol import Context, Memory, Step, free_all
from .._routes import allocation, planner
from .._routes.captures import capture_checks
from .._routes.link import Link, reclaim
from .._routes.outside import Outside, Timepoint
from .._routes.route import Route
from .._routes.share import Turn
from .claims import Claim, seize
from .device import Device
from .devices import DeviceSpec, resolve
from .fallback import warn_of_fallback
from .handover import Handover, Passage

# A program that makes a stream for each block must not fill memory.
_MAX_HANDOVERS = 64
Result = TypeVar("Result")


def check_require(require: str | None) -> None:
    if require not in (None, "zero-copy", "on-device"):
        raise ValueError(f'require is "zero-copy", "on-device" or None, not {require!r}.')


def allocate(
    home: Device, layout: Layout, guests: Sequence[Device], exportable: bool | str, stable: bool
) -> Memory:
    return allocation.allocate(
        home._context, layout, home._queue, [guest._context for guest in guests], exportable, stable
    )


class State:
    """Kept apart from the public object, so that it can be closed after that has been collected."""

    def __init__(self, home: Device, memory: Memory, require: str | None, stable: bool = False) -> None:
        self.home = home
        self.context = home._context
        # The home that users see. It is a guest of `home` if it could not import the handle itself.
        self.owner = home
        self.memory = memory
        self.require = require
        self.stable = stable
        self.guests: list[Device] = []
        self.closed = False
        self.exportable: bool | str = False
        # Once the resource is shared by handle; and while it is ours, what to signal on leaving.
        self.outside: Outside | None = None
        self._visit: tuple[Timepoint | None] | None = None
        self.debug = os.environ.get("CROSSBUF_DEBUG", "") not in ("", "0")
        # For an adopted resource: the user's object, and what makes its context current.
        self.adopted: object = None
        self.activation: Any = None
        # What the object's library has to do before each use.
        self.preparations: Sequence[Step] = ()
        # Set for as long as the resource is away: the way home, and what the guest was given.
        # If that hand-over fails, the next call finishes it.
        self.unfinished: tuple[Link, Turn, tuple[Memory, Any] | None] | None = None
        # By a block's arguments, if they always mean the same, and by what they come to.
        self.handovers: dict[object, Handover] = {}
        self.passages: dict[object, Passage] = {}
        self._links: dict[Context, Link] = {}
        self._host_link: Link | None = None
        self._warned: set[Context] = set()
        self._named: dict[str, Device] = {}
        self._holder: dict[None, Claim] = {}
        self._deactivate: Callable[[], None] | None = None
        # What `close` has yet to do.
        self.remains: list[Step] = []

    def claim(self, claim: Claim, checked: Context | None = None, closing: bool = False) -> None:
        """Start a call or a block. `release` must follow, even if this raises.

        `checked` is a context that the caller has just seen to be usable.
        """
        if (holder := self._holder.setdefault(None, claim)) is not claim:
            # A block that has just ended on another thread is gone too, but no longer the holder.
            if not seize(holder) or self._holder.get(None) is not holder:
                raise StateError("The resource is inside an `access` block, or in use on another thread.")
            self._holder[None] = claim
        if self.activation or self.closed or closing:
            if self.closed and not closing:
                raise StateError("The resource is closed.")
            if self.activation:
                self._deactivate = self.activation.enter(self.context)
            if closing:
                return
        if self.context is not checked:
            intact = self.memory.intact
            if intact and not (self.unfinished or self._visit or self.context.retired) and intact():
                return
            self.context.check()
        if self.unfinished or self._visit:
            self._finish()
        self.memory.check()
        if self.preparations:
            for prepare in self.preparations:
                prepare()
            # The library may have just respecified the object.
            self.memory.check()

    def release(self, claim: Claim) -> None:
        holder = self._holder
        if holder.get(None) is not claim:
            return
        if self._visit or self._deactivate:
            try:
                # Other parties are not told of contents that have yet to come home.
                if not self.unfinished:
                    self._leave()
            finally:
                try:
                    if self._deactivate:
                        self._deactivate()
                finally:
                    self._deactivate = None
                    holder.clear()
        else:
            holder.clear()

    def run(self, call: Callable[[], Result], closing: bool = False) -> Result:
        claim: Claim = []
        try:
            self.claim(claim, None, closing)
            result = call()
            self.release(claim)
            return result
        except BaseException:
            self.release(claim)
            raise

    def _leave(self) -> None:
        if self._visit and self.outside:
            self.context.check()
            self.context.refuse_capture(self.home._queue)
            try:
                self.outside.leave(*self._visit)
            finally:
                self._visit = None

    def take_turn(self, wait: Any, signal: Any, leader: "State | None" = None) -> None:
        """Take the resource from the parties that share it by handle, until `release`."""
        if self.outside:
            signal = _timepoint(signal, "signal")
            self.context.refuse_capture(self.home._queue)
            self.outside.enter(_timepoint(wait, "wait"), signal, leader.outside if leader else None)
            self._visit = (signal,)
        elif wait is not None or signal is not None:
            raise ValueError(
                "wait= and signal= apply to a resource that has been exported, or imported by handle."
            )

    def export(self, kind: str | None) -> Handle:
        exporter = self.memory.exporter
        if exporter is None or not self.exportable:
            raise Unsupported("The resource was not made for export. Allocate it with exportable=True.")
        if kind not in (None, *exporter.kinds):
            raise Unsupported(
                f"It exports {', '.join(exporter.kinds)} handles. Allocate it with exportable={kind!r}."
            )
        handle = exporter.export(kind or exporter.kinds[0])
        if self.outside is None:
            self.outside = Outside(self.memory, self.home._queue)
            self._visit = (None,)
        return handle

    def _finish(self) -> None:
        if self.unfinished:
            link, turn, lent = self.unfinished
            link.guest.check()
            for step in capture_checks(self.context, link.guest, turn):
                step()
            try:
                if lent:
                    lent[0].expire(lent[1], turn.queue)
                reclaim((link,), turn)
            except DriverError:
                self.unfinished, link.spoiled = None, False
                raise
            self.unfinished, link.spoiled = None, False
        self._leave()

    def abandon(self) -> None:
        """Undo a failed entry, while its error is on the way up."""
        if self.unfinished:
            link, turn, _ = self.unfinished
            self.unfinished = link, turn.idle(), None
            with suppress(Error):
                self._finish()

    def device(self, spec: DeviceSpec) -> Device:
        if spec.__class__ is not str:
            return resolve(spec, self.owner._context)
        found = self._named.get(spec)
        if found is None:
            found = self.owner if spec == self.owner.api else resolve(spec, self.owner._context)
            # As a guest, "opengl" is whichever context is current at the time.
            if found is self.owner or found._context.gl_handles is None:
                self._named[spec] = found
        return found

    def handover(self, request: tuple[DeviceSpec, str, object, bool]) -> Handover:
        spec, mode, stream, raw = request
        device = self.device(spec)
        guest = device._context
        key = (guest, device._queue if stream is None else guest.queue_for(stream), mode, raw)
        handover = self.handovers.get(key) or self.handover_on(*key)
        lasting = isinstance(spec, Device) or (isinstance(spec, str) and spec in self._named)
        if lasting and (stream is None or type(stream) is int):
            self.handovers[request] = handover
        return handover

    def handover_on(self, guest: Context, queue: Any, mode: str, raw: bool) -> Handover:
        return _keep(self.handovers, (guest, queue, mode, raw), Handover(self, guest, queue, mode, raw))

    def passage(self, *key: Any) -> Passage:
        """For a transfer. `key` is a link, what `Link.select` takes, and then `Turn`'s `reads` and on."""
        link, queue, image, indirect, *doing = key
        link.select(queue, image, indirect)
        return _keep(self.passages, key, Passage(link, Turn(self.home._queue, queue, *doing)))

    def link(self, guest: Context, queue: Any, raw: bool = False) -> Link:
        if guest is not self.context:
            guest.check()
        link = self._links.get(guest) or self._plan(guest, queue)
        if guest.graphics and guest is not self.context:
            link.share.view.check()
        if self.require or raw:
            self._check_allowed(link, raw)
        return link

    def _check_allowed(self, link: Link, raw: bool) -> None:
        if raw and (link.guest.is_host or not self.memory.layout.image):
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

    def native(self) -> Any:
        if self.closed:
            raise StateError("The resource is closed.")
        if self.owner is self.home:
            return self.memory.native(self.home._queue)
        return self._links[self.owner._context].resting_target(self.owner._queue).native(self.owner._queue)

    def _plan(self, guest: Context, queue: Any) -> Link:
        turn = Turn(self.home._queue, queue)
        if guest is not self.context:
            for step in capture_checks(self.context, guest, turn):
                step()
        link = self._links[guest] = planner.plan(
            self.memory, guest, turn, may_stage=self.require is None, stable=self.stable
        )
        if not (link.share.on_device or guest.is_host or guest in self._warned or planner.forced_route()):
            self._warned.add(guest)
            _warn_staged(self.context, link)
        return link

    def planned_route(self, spec: DeviceSpec, raw: bool) -> Route | None:
        """The route, if it is known without a driver call, and so inside a block too."""
        known = self._named.get(spec) if isinstance(spec, str) else resolve(spec, self.owner._context)
        link = self._links.get(known._context) if known else None
        if link is None:
            return None
        self._check_allowed(link, raw)
        return link.route(raw)

    def host_link(self) -> Link:
        if self._host_link is None:
            self._host_link = planner.host_link(self.memory, HOST, Turn(self.home._queue, None))
        return self._host_link

    def invite(self, guests: Sequence[Device]) -> None:
        self.guests = list(guests)
        for guest in guests:
            self.link(guest._context, guest._queue)

    def resize(self, shape: ShapeLike) -> None:
        """The old memory stays, whole, unless the new and all its routes could be had."""
        if self.outside:
            raise StateError("A resource that is shared by handle cannot be resized. Make a new one.")
        if self.adopted is not None:
            raise StateError("A shared object is its owner's to resize. Close this, resize, and share again.")
        layout = self.memory.layout.with_shape(shape)
        self.context.wait(self.home._queue)
        memory = allocate(self.home, layout, self.guests, self.exportable, self.stable)
        fresh = State(self.home, memory, self.require, self.stable)
        del memory
        fresh._warned, old = self._warned, (self.memory, self._links)
        try:
            fresh.invite(self.guests)
            self.handovers, self.passages = {}, {}
            self._host_link, fresh._host_link = None, self._host_link
            # One statement, so that no interrupt finds half of each.
            self.memory, self._links, fresh.memory, fresh._links = fresh.memory, fresh._links, *old
        finally:
            fresh.close()

    def close(self) -> None:
        """Wait, and free everything. After a timeout or a `ContextError` the resource is still open."""
        if not self.closed:
            self._settle()
            links = [*self._links.values(), *filter(None, [self._host_link])]
            involved = (self.context, *(link.guest for link in links), self.context)
            remains: list[Step] = [partial(_close_link, link) for link in links]
            remains += [self.outside.close] if self.outside else []
            remains += [self.memory.dispose, *(partial(_collect, context) for context in involved)]
            del links
            self.closed, self.remains = True, remains
        self.handovers, self.passages = {}, {}
        self._links, self._host_link, self.unfinished, self._visit = {}, None, None, None
        self.adopted, self.preparations = None, ()
        free_all(self.remains)

    def _settle(self) -> None:
        context = self.context
        if context.usable():
            with suppress(DriverError):
                context.check()
            with suppress(ContextError, DriverError):
                self._finish()
            # Every guest's work was ordered before the home's.
            if self._links or self.outside or context.gl_handles is None:
                context.drain(self.home._queue)
        elif not context.lost:
            context.check()
        for link in self._links.values():
            if link.guest.graphics and link.guest.usable():
                link.await_guest()

    def close_later(self) -> None:
        if not self.closed or self.remains:
            self.context.retire(self.close)


def _keep(kept: dict[object, Result], key: object, prepared: Result) -> Result:
    if len(kept) > _MAX_HANDOVERS:
        kept.clear()
    kept[key] = prepared
    return prepared


def _timepoint(given: Any, name: str) -> Timepoint | None:
    match given:
        case None:
            return None
        case (Handle() as handle, value) if hasattr(value, "__index__"):
            if handle.kind not in COUNTER_KINDS:
                raise ValueError(
                    f"{name}= takes a handle of kind {', '.join(COUNTER_KINDS)}; not {handle.kind}."
                )
            if not 0 <= value < 1 << 64:
                raise ValueError(f"{name}= cannot have the value {value}.")
            return handle, int(value)
    raise TypeError(f"{name}= is a pair (Handle, value), not {given!r}.")


def _collect(context: Context) -> None:
    if context.can_free():
        context.collect()


def _close_link(link: Link) -> None:
    if link.guest.can_free():
        link.close()
    else:
        link.guest.retire(link.close)


def _warn_staged(home: Context, link: Link) -> None:
    reasons = "".join(f"\n  not {name}: {reason}" for name, reason in link.rejected.items())
    message = (
        f"Data between {home} and {link.guest} is copied through host memory, which is slow.{reasons}\n"
        'Run `crossbuf doctor` for more, or pass require="on-device" to make this an error.'
    )
    warn_of_fallback(message)
