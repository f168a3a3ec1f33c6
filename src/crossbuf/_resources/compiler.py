"""Puts a whole program together: the checks, the exchange with other parties, and the links' hand-overs."""

from collections.abc import Sequence

from .._core.operations import HandOver, Operation, python_operation
from .._core.protocol import Context, Queue
from .._routes.link import Link
from .state import State


def with_other_parties(states: Sequence[State], hand_over: HandOver) -> HandOver:
    """Resources that are shared by handle are acquired first, and released last."""
    for state in reversed(states):
        if state.handle_sharing:
            first = None if state is states[0] else states[0].handle_sharing
            hand_over = state.handle_sharing.emit(first).around(hand_over)
    return hand_over


class Checks:
    """What must hold for resources to be used through `links` on a guest's queue.

    Attributes:
        of_queues: That no stream captures a graph.
        at_entry: Everything.
        at_recovery: That the contexts and queues are still usable, whatever has become of the objects.
    """

    def __init__(
        self, states: Sequence[State], links: Sequence[Link], queue: Queue, *, uses_queues: bool = True
    ) -> None:
        self._homes = list(dict.fromkeys(state.context for state in states))
        self._links = [link for link in links if link.guest is not link.memory.context]
        guests = list(dict.fromkeys(link.guest for link in self._links if not link.guest.is_host))
        of_guests = [check for guest in guests for check in guest.emit_checks()]
        views = [link.mechanism.view for link in self._links if link.guest.graphics]

        queues: list[tuple[Context, Queue]] = [(state.context, state.home._queue) for state in states]
        queues += [(link.guest, queue) for link in links]
        self.of_queues = [
            check
            for context, its_queue in (dict.fromkeys(queues) if uses_queues else ())
            for check in context.emit_queue_checks(its_queue)
        ]
        of_objects = [check for state in states for check in state.checks]
        of_views = [check for view in views for check in view.emit_checks()]
        # A graphics guest's context is checked with its view.
        of_compute = [check for check in of_guests if not check.context.graphics]
        frees = [python_operation(guest, "", guest.collect_if_due) for guest in guests if guest.graphics]
        self.at_entry = list(dict.fromkeys(of_objects + of_compute + of_views)) + frees + self.of_queues
        of_homes = [check for home in self._homes for check in home.emit_checks()]
        self.at_recovery = of_homes + of_guests + self.of_queues

    def at_exit(self, exit: Sequence[Operation]) -> list[Operation]:
        """A block may have switched OpenGL contexts. That matters only if the exit calls one."""
        called = {operation.context for operation in exit if operation.calls}
        if not called:
            return []
        for link in self._links:
            if link.mechanism.calls_graphics:
                called |= {link.memory.context, link.guest}
        graphics = dict.fromkeys([*self._homes, *(link.guest for link in self._links)])
        checks = [context.emit_checks() for context in graphics if context.graphics and context in called]
        return [check for listed in checks for check in listed] + self.of_queues
