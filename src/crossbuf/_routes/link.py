"""A route's share, with the device copies that complete it for one resource and guest."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from .._core.errors import DriverError, Error
from .._core.protocol import Memory, Queue, Step, free_all
from .route import Route
from .share import Share, Turn


class Link:
    """`memory`, copied by its home to a `proxy` if need be, is shared; the guest may copy that to a twin.

    The proxy stands in for memory that the route cannot share. A twin gives the guest an image where
    the share is linear, or the reverse.
    """

    def __init__(self, memory: Memory, share: Share, proxy: Memory | None = None, detail: str = "") -> None:
        self.memory = memory
        self.share = share
        self.proxy = proxy
        self.guest = share.view.context
        self.copies = share.copies + (memory.copy_steps if proxy else 0)
        self.rejected: Mapping[str, str] = {}
        # Whether a block's array must keep its address. A twin then stands in for a view that does not.
        self.stable = False
        self.twin: Memory | None = None
        # The twin's contents were lost on their way home, so nothing else may be copied back.
        self.spoiled = False
        self._detail = detail
        self._twins: dict[bool, Memory] = {}

    @property
    def target(self) -> Memory:
        """What the guest works on in this turn."""
        return self.twin or self.share.view

    def wants_image(self, raw: bool) -> bool:
        return self.memory.layout.image and (raw or self.guest.graphics)

    def needs_stable_twin(self, raw: bool) -> bool:
        return self.stable and not (raw or self.share.view.stable)

    def select(self, queue: Queue, image: bool, indirect: bool = False) -> None:
        """Choose the next turn's `target`. An `indirect` one is never the shared memory itself."""
        self.twin = None if image == self.share.view.image and not indirect else self._twin(queue, image)

    def resting_target(self, queue: Queue) -> Memory:
        """What an ordinary block would give the guest."""
        image = self.wants_image(raw=False)
        return self.share.view if image == self.share.view.image else self._twin(queue, image)

    def _twin(self, queue: Queue, image: bool) -> Memory:
        if image not in self._twins:
            self._twins[image] = self.guest.allocate(self.memory.layout, queue, image=image)
        return self._twins[image]

    def steps(self, turn: Turn) -> tuple[list[Step], list[Step]]:
        """`lend` and `reclaim` for this one link, with its present `twin`."""
        if self.proxy or self.twin:
            return [partial(lend, (self,), turn)], [partial(reclaim, (self,), turn)]
        outward, homeward = self.share.steps(turn)
        if turn.writes and self.memory.image:
            homeward.append(self.memory.written)
        return outward, homeward

    def check_guest(self) -> None:
        """Raise unless a graphics guest is usable, and its object as it was."""
        view = self.share.view
        if self.guest.retired or not (view.intact and view.intact()):
            self.guest.check()
            view.check()

    def check_ends(self) -> None:
        """Raise unless both contexts are still usable: a block may have switched them."""
        home = self.memory.context
        if home.graphics:
            home.check()
        if self.guest.graphics and self.guest is not home:
            self.guest.check()

    def route(self, raw: bool = False) -> Route:
        share = self.share
        if self.wants_image(raw) != share.view.image:
            why_twin = "an image and an array lay out their texels differently"
        elif self.needs_stable_twin(raw):
            why_twin = "stable=True asks for one address, and the shared memory has one only inside a block"
        else:
            why_twin = ""
        twinned = bool(why_twin)
        return Route(
            name=share.name,
            copies=self.copies + twinned,
            on_device=share.on_device,
            blocks=share.blocks,
            stable=twinned or share.view.stable,
            rejected=dict(self.rejected),
            detail=self._detail or (why_twin if share.on_device else ""),
            wait_reason=share.wait_reason,
        )

    def close(self) -> None:
        parts: list[Step] = [
            self.await_guest,
            *(twin.close for twin in self._twins.values()),
            self.share.close,
        ]
        free_all(parts + ([self.proxy.dispose] if self.proxy else []))

    def await_guest(self) -> None:
        """A graphics guest may still be reading an object of its own."""
        if self.guest.graphics and self.guest is not self.memory.context and not self.guest.lost:
            self.guest.drain(self.guest.default_queue)


def _copy(source: Memory, target: Memory, queue: Queue, turn: Turn) -> None:
    if source.layout.nbytes:
        source.context.copy(source, target, turn.box or source.layout.whole, queue)


def lend(links: Sequence[Link], turn: Turn) -> None:
    """Hand links of one route, home and guest to that guest. `reclaim` undoes a failure."""
    shares = [link.share for link in links]
    for link in links:
        link.spoiled = False
        if turn.reads and link.proxy:
            _copy(link.memory, link.proxy, turn.home_queue, turn)
    shares[0].lend(shares, turn)
    if turn.reads:
        for link in links:
            if link.twin:
                _copy(link.share.view, link.twin, turn.queue, turn)


def reclaim(links: Sequence[Link], turn: Turn) -> None:
    """Bring links home. It can be repeated if it fails."""
    shares = [link.share for link in links]
    for link in links:
        if link.twin and turn.writes:
            try:
                _copy(link.twin, link.share.view, turn.queue, turn)
            except DriverError:
                for lost in links:
                    lost.spoiled, lost.twin = True, None
                _abandon(links, turn)
                raise
        # The share is about to go home, so a second try must not copy into it.
        link.twin = None
    if links[0].spoiled:
        turn = turn.idle()
    shares[0].reclaim(shares, turn)
    if turn.writes:
        for link in links:
            if link.proxy:
                _copy(link.proxy, link.memory, turn.home_queue, turn)
            if link.memory.image:
                link.memory.written()


def _abandon(links: Sequence[Link], turn: Turn) -> None:
    """Bring links home, copying nothing back, while another error is on its way up."""
    with suppress(Error):
        reclaim(links, turn.idle())
