"""All that a resource consists of, and its life from allocation to `close`."""

import os
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar

from .._core.cleanup import Step, free_all
from .._core.context import Context, Queue
from .._core.errors import ContextError, DriverError, StateError, Unsupported
from .._core.handles import Handle
from .._core.layout import Layout, ShapeLike
from .._core.memory import Memory
from .._core.operations import Operation, python_operation
from .._core.program import Program, execute
from .._routes import allocation
from .._routes.handle_sharing import HandleSharing
from .device import Device
from .devices import DeviceSpec, resolve
from .links import Links
from .ownership import Claim, Ownership
from .resize_contents import check_ranks, keep_contents

# An application that makes a stream for each block must not fill memory.
_MAX_PROGRAMS = 64
Result = TypeVar("Result")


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
        # The home that users see. If that device could not import the handle itself, it is a guest of `home`.
        self.public_home = home
        self.memory = memory
        self.links = Links(memory, home._queue, require, stable)
        # Cached programs. A block's key is its arguments, or what they resolve to. A transfer's is its
        # array's form and its options or, for a NumPy array that needs no conversion, whether it is a write.
        self.programs: dict[object, Any] = {}
        # The calls that the extension can repeat, the latest first.
        self.block_shortcuts: list[Any] = []
        self.transfer_shortcuts: list[Any] = []
        self._discard = partial(_discard_all, self.programs, self.block_shortcuts, self.transfer_shortcuts)
        self.ownership = Ownership(self.context, self._discard)
        # Set once the resource has been exported, or if it was imported.
        self.handle_sharing: HandleSharing | None = None
        self.exportable: bool | str = False
        self.guests: list[Device] = []
        self.debug = os.environ.get("CROSSBUF_DEBUG", "") not in ("", "0")
        # If `share` adopted it: the user's object, and what its library has to do before each use.
        self.adopted: object = None
        self.preparations: Sequence[Step] = ()
        # Whether that library applies colour limits of its own, such as `clim`, to the stored values.
        self.drawn_unscaled = False
        # The devices that names such as "cuda" have been found to mean.
        self.named: dict[str, Device] = {}
        self._staging: dict[tuple[Hashable, Context], Memory] = {}
        # The queue of the last `write(device=)`.
        self.upload_queue: Queue = None
        # What `close` has yet to do.
        self.pending_frees: list[Step] = []

    @cached_property
    def checks(self) -> list[Operation]:
        """Whether the home is usable, and its object is as it was."""
        checks = self.memory.emit_checks()
        if not self.preparations:
            return checks
        # A call that compiles runs these checks twice, and a preparation may be as costly as a render.
        prepare = self.ownership.once_per_claim(self.preparations)
        # The library may respecify the object, so it is checked again afterwards.
        return [
            *checks,
            python_operation(self.context, "let the library prepare", prepare),
            *self.memory.emit_checks(),
        ]

    def check(self) -> None:
        """It comes before any driver call that is not part of a program."""
        execute(self.checks)

    def run(self, call: Callable[[], Result], closing: bool = False) -> Result:
        claim: Claim = []
        try:
            self.ownership.claim(claim, closing)
            if not closing:
                self.check()
            result = call()
            self.ownership.release(claim)
            return result
        except BaseException:
            self.ownership.release(claim)
            raise

    def device(self, spec: DeviceSpec) -> Device:
        if spec.__class__ is not str:
            return resolve(spec, self.public_home._context)
        found = self.named.get(spec)
        if found is None:
            # What a name means can depend on the home's context being current.
            self.context.check()
            found = (
                self.public_home if spec == self.public_home.api else resolve(spec, self.public_home._context)
            )
            if found is self.public_home or not found._context.named_by_being_current:
                self.named[spec] = found
        return found

    def cache(self, key: object, program: Program) -> None:
        if len(self.programs) > _MAX_PROGRAMS:
            self._discard()
        self.programs[key] = program

    def forget_programs(self) -> None:
        self._discard()
        vars(self).pop("checks", None)

    def staging(self, purpose: Hashable, context: Context, queue: Queue, layout: Layout) -> Memory:
        """Linear memory that is kept for later calls. If `layout` is a buffer's, it may be longer.

        Work on it must lie within a hand-over of this resource, so that the home's queue is ordered after it.
        """
        held = self._staging.get((purpose, context))
        if held and (held.layout is layout if layout.image else held.layout.nbytes >= layout.nbytes):
            return held
        if held:
            self.wait_for_home()
            self.forget_programs()
            self._staging.pop((purpose, context)).close()
        made = self._staging[purpose, context] = context.allocate(layout, queue, image=False)
        made.label = "staging memory"
        return made

    def wait_for_home(self) -> None:
        self.check()
        self.context.wait(self.home._queue)

    def set_wait_and_signal(self, wait: Any, signal: Any) -> None:
        if self.handle_sharing:
            self.handle_sharing.set_wait_and_signal(wait, signal)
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
        if self.handle_sharing is None:
            execute(self.context.emit_queue_checks(self.home._queue))
            self.forget_programs()
            self.handle_sharing = HandleSharing(self.memory, self.home._queue, acquired=True)
        self.handle_sharing.release()
        return handle

    def native(self) -> Any:
        if self.ownership.closed:
            raise StateError("The resource is closed.")
        if self.public_home is self.home:
            return self.memory.native(self.home._queue)
        link, queue = self.links.planned[self.public_home._context], self.public_home._queue
        return link.target(queue, image=link.wants_image(raw=False)).native(queue)

    def plan_guests(self, guests: Sequence[Device]) -> None:
        self.guests = list(guests)
        for guest in guests:
            self.links.to(guest._context, guest._queue)

    def resize(self, shape: ShapeLike, keep: bool) -> None:
        """If the new memory or one of its routes cannot be had, the old memory stays as it was."""
        if self.handle_sharing:
            raise StateError("A resource that is shared by handle cannot be resized. Make a new one.")
        if self.adopted is not None:
            raise StateError("A shared object is its owner's to resize. Close this, resize, and share again.")
        layout, links = self.memory.layout.with_shape(shape), self.links
        if keep:
            check_ranks(self.memory.layout, layout)
        self.context.wait(self.home._queue)
        other = State(
            self.home,
            allocate(self.home, layout, self.guests, self.exportable, links.stable),
            links.require,
            links.stable,
        )
        other.links.warned = links.warned
        try:
            other.plan_guests(self.guests)
            if keep:
                keep_contents(self.memory, other.memory, self.home._queue)
            self.forget_programs()
            # One statement, so that no interrupt finds half of each.
            self.memory, self.links, other.memory, other.links = other.memory, other.links, self.memory, links
        finally:
            other.close()

    def close(self) -> None:
        """Wait, and free everything. After a timeout or a `ContextError` the resource is still open."""
        ownership = self.ownership
        if not ownership.closed:
            self._wait_until_idle()
            parts = [(link.guest, link.close) for link in self.links]
            parts += [(memory.context, memory.close) for memory in self._staging.values()]
            involved = (self.context, *(context for context, _ in parts), self.context)
            pending_frees: list[Step] = [partial(_free_on, *part) for part in parts]
            pending_frees += [self.handle_sharing.close] if self.handle_sharing else []
            pending_frees += [self.memory.dispose, *(partial(_collect, context) for context in involved)]
            ownership.closed, self.pending_frees = True, pending_frees
        if ownership.program:
            # The other members of a batch must not resume it on memory that is gone.
            ownership.program.give_up(undo=False)
        self.forget_programs()
        self.links.forget()
        self._staging = {}
        ownership.program, self.adopted, self.preparations = None, None, ()
        free_all(self.pending_frees)

    def _wait_until_idle(self) -> None:
        """Bring the resource home if that is possible, and wait until no queue has work on it."""
        context = self.context
        if context.usable():
            with suppress(DriverError):
                context.check()
            with suppress(ContextError, DriverError):
                self.ownership.bring_home()
            # Every guest's work was ordered before the home's.
            if self.links.planned or self.handle_sharing or not context.keeps_objects_in_use:
                context.drain(self.home._queue)
        elif not context.lost:
            context.check()
        for link in self.links.planned.values():
            if link.guest.graphics and link.guest.usable():
                link.await_guest()

    def close_later(self) -> None:
        if not self.ownership.closed or self.pending_frees:
            self.context.retire(self.close)


def _discard_all(programs: dict[object, Program], *shortcuts: list[Any]) -> None:
    """A batch's program is also in its other members' caches, where it must not keep this memory alive."""
    for listed in shortcuts:
        listed.clear()
    while programs:
        programs.popitem()[1].discard()


def _collect(context: Context) -> None:
    if context.can_free():
        context.collect()


def _free_on(context: Context, free: Callable[[], None]) -> None:
    if context.can_free():
        free()
    else:
        context.retire(free)
