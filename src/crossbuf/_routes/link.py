"""One resource joined to one guest: a mechanism, and the device copies around it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._arrays.padding import padding_pass
from .._arrays.strided import Operand, Strided
from .._core.cleanup import Step, free_all
from .._core.context import Queue
from .._core.layout import Box, c_strides
from .._core.memory import Memory
from .._core.operations import HandOver, Operation
from .mechanism import Access, Mechanism
from .route import Route


class Link:
    """The mechanism shares `memory` itself, or else `staging`, a buffer that the home copies `memory` to.

    The guest works on the mechanism's view. If that is of the wrong kind, such as an image where an array is
    wanted, it works on staging memory of its own, which it copies to and from the view. It does so too if the
    view has a fourth channel that the resource lacks.
    """

    def __init__(
        self, memory: Memory, mechanism: Mechanism, staging: Memory | None = None, detail: str = ""
    ) -> None:
        self.memory = memory
        self.mechanism = mechanism
        self.staging = staging
        self.guest = mechanism.view.context
        self.copies = mechanism.copies + (memory.copy_steps if staging else 0)
        # Whether the view's layout has four channels for the resource's three.
        self.padded = mechanism.view.layout.channels > memory.layout.channels
        self.rejected: Mapping[str, str] = {}
        # Whether a block's array must keep its address.
        self.stable = False
        self._detail = detail
        # The guest's staging memory, by whether it is an image.
        self._guest_staging: dict[bool, Memory] = {}

    def wants_image(self, raw: bool) -> bool:
        return self.memory.layout.image and (raw or self.guest.graphics)

    def needs_copy_for_stable_address(self, raw: bool) -> bool:
        return self.stable and not (raw or self.mechanism.view.stable)

    def target(self, queue: Queue, *, image: bool, copied: bool = False) -> Memory:
        """The view or, if that is of the wrong kind or `copied` is set, the guest's staging memory."""
        view = self.mechanism.view
        if image == view.image and not (copied or view.only_for_copies) and (image or not self.padded):
            return view
        if image not in self._guest_staging:
            layout = view.layout if image else self.memory.layout
            made = self._guest_staging[image] = self.guest.allocate(layout, queue, image=image)
            made.label = f"staging {made}"
        return self._guest_staging[image]

    def route(self, raw: bool = False) -> Route:
        mechanism = self.mechanism
        if self.wants_image(raw) != mechanism.view.image:
            why_copied = "an image and an array lay out their texels differently"
        elif mechanism.view.only_for_copies:
            why_copied = mechanism.view.only_for_copies
        elif self.padded and not raw:
            why_copied = "the image stores its three channels as four"
        elif self.needs_copy_for_stable_address(raw):
            why_copied = "stable=True asks for one address, and the shared memory has one only inside a block"
        else:
            why_copied = ""
        return Route(
            name=mechanism.name,
            copies=self.copies + bool(why_copied),
            on_device=mechanism.on_device,
            blocks=mechanism.blocks,
            stable=bool(why_copied) or mechanism.view.stable,
            rejected=dict(self.rejected),
            detail=self._detail or (why_copied if mechanism.on_device else ""),
            wait_reason=mechanism.wait_reason,
        )

    def close(self) -> None:
        parts: list[Step] = [
            self.await_guest,
            *(staging.close for staging in self._guest_staging.values()),
            self.mechanism.close,
        ]
        free_all(parts + ([self.staging.dispose] if self.staging else []))

    def await_guest(self) -> None:
        """Wait for a graphics guest, which may still be reading an object of its own."""
        if self.guest.graphics and self.guest is not self.memory.context and not self.guest.lost:
            self.guest.drain(self.guest.default_queue)


def operand_for(memory: Memory) -> Operand:
    """An operand for linear memory that keeps its address."""
    layout = memory.layout
    strides = c_strides(layout.shape, layout.dtype.itemsize)
    operand = Operand(
        Strided(memory.context, memory.data, memory.offset, layout.shape, strides, layout.dtype, None)
    )
    operand.address[()] = memory.offset
    return operand


def emit_copy(source: Memory, target: Memory, box: Box | None, queue: Queue) -> list[Operation]:
    layout, converter = source.layout, source.context.converter
    if converter and layout.channels != target.layout.channels:
        pads = layout.channels == 3
        dense, padded = (source, target) if pads else (target, source)
        step = padding_pass(dense.layout, box or layout.whole, pads)
        return converter.emit_pass(step, operand_for(dense), padded, queue)
    return source.context.emit_copy(source, target, box or layout.whole, queue) if layout.nbytes else []


def emit_hand_over(members: Sequence[tuple[Link, Memory]], access: Access) -> HandOver:
    """One hand-over of links that have the same route, home and guest, each with its `target`."""
    at_home, at_guest = HandOver([], []), HandOver([], [])
    for link, target in members:
        memory, view = link.memory, link.mechanism.view
        if access.reads and link.staging:
            at_home.entry.extend(emit_copy(memory, link.staging, access.box, access.home_queue))
        if access.reads and target is not view:
            at_guest.entry.extend(emit_copy(view, target, access.box, access.queue))
        if access.writes and target is not view:
            # If this copy fails, the hand-over is abandoned, since the home may use the memory at any time.
            copies = emit_copy(target, view, access.box, access.queue)
            at_guest.exit.extend(replace(copy, on_error="abandon") for copy in copies)
        if access.writes and link.staging:
            at_home.exit.extend(emit_copy(link.staging, memory, access.box, access.home_queue))
        if access.writes:
            at_home.exit.extend(memory.emit_written())
    mechanisms = [link.mechanism for link, _ in members]
    return at_home.around(mechanisms[0].emit(mechanisms, access)).around(at_guest)
