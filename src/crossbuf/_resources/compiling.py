"""What the programs of blocks and of transfers have in common, for one resource or for many."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from .._core.context import Queue
from .._core.operations import HandOver, Operation, python_operation
from .._routes.handle_sharing import HandleSharing
from .._routes.link import Link
from .state import State


def hand_over_groups(links: Mapping[State, Link]) -> list[list[State]]:
    """The resources in groups that have one home, home queue and route. Each group is one hand-over."""
    groups: dict[object, list[State]] = defaultdict(list)
    for state, link in links.items():
        groups[state.context, state.home._queue, type(link.mechanism)].append(state)
    return list(groups.values())


def emit_handle_sharing(states: Sequence[State], first: HandleSharing | None) -> HandOver:
    """`first` is that of the call's first resource, whose `signal=` stands for them all."""
    hand_over = HandOver([], [])
    for state in states:
        if sharing := state.handle_sharing:
            hand_over = hand_over.around(sharing.emit(None if sharing is first else first))
    return hand_over


class Checks:
    """What must hold for resources to be used through `links`, by one guest on its `queue`.

    Attributes:
        at_entry: For the homes, their objects, the guest, its views and all the queues.
    """

    def __init__(
        self, states: Sequence[State], links: Sequence[Link], queue: Queue, *, uses_queues: bool = True
    ) -> None:
        queues = [(state.context, state.home._queue) for state in states]
        checks = [check for state in states for check in state.checks]
        if links:
            queues.append((guest := links[0].guest, queue))
            views = [link.mechanism.view for link in links if link.memory.context is not guest]
            if views and guest.graphics:
                # The checks of a view include those of its context.
                checks += [check for view in views for check in view.emit_checks()]
                checks.append(python_operation(guest, "", guest.collect_if_due))
            elif views:
                checks += guest.emit_checks()
        self._calls_graphics = any(link.mechanism.calls_graphics for link in links)
        self._contexts = list(dict(queues))
        self._of_queues = [
            check
            for context, each in dict.fromkeys(queues)
            if uses_queues
            for check in context.emit_queue_checks(each)
        ]
        self.at_entry = [*dict.fromkeys(checks), *self._of_queues]

    def at_recovery(self) -> list[Operation]:
        """For the contexts and queues, whatever has become of the objects."""
        return [check for context in self._contexts for check in context.emit_checks()] + self._of_queues

    def at_exit(self, exit: Sequence[Operation]) -> list[Operation]:
        """A block may have switched OpenGL contexts. That matters only if the exit calls one."""
        called = {operation.context for operation in exit if operation.calls}
        if not called:
            return []
        graphics = [
            context
            for context in self._contexts
            if context.graphics and (self._calls_graphics or context in called)
        ]
        return [check for context in graphics for check in context.emit_checks()] + self._of_queues
