"""The checks that go in front of a program."""

from collections.abc import Sequence

from .._core.context import Queue
from .._core.operations import Operation, python_operation
from .._routes.link import Link
from .state import State


class Checks:
    """What must hold for resources to be used through `links`, which all have one home, guest and route.

    Attributes:
        at_entry: For the home, its objects, the guest, its views and both queues.
        at_recovery: For the two contexts and queues, whatever has become of the objects.
    """

    def __init__(
        self, states: Sequence[State], links: Sequence[Link], queue: Queue, *, uses_queues: bool = True
    ) -> None:
        home, guest = states[0].context, links[0].guest if links else None
        queues = dict.fromkeys([(home, states[0].home._queue), *([(guest, queue)] if guest else [])])
        self._of_queues = [
            check for end in queues if uses_queues for check in end[0].emit_queue_checks(end[1])
        ]
        self._contexts = [home] if guest in (home, None) else [home, links[0].guest]
        self._calls_graphics = bool(links) and links[0].mechanism.calls_graphics

        checks = [check for state in states for check in state.checks]
        for visitor in self._contexts[1:]:
            if visitor.graphics:
                # The checks of a view include those of its context.
                checks += [check for link in links for check in link.mechanism.view.emit_checks()]
                checks.append(python_operation(visitor, "", visitor.collect_if_due))
            else:
                checks += visitor.emit_checks()
        self.at_entry = [*dict.fromkeys(checks), *self._of_queues]
        self.at_recovery = [check for context in self._contexts for check in context.emit_checks()]
        self.at_recovery += self._of_queues

    def at_exit(self, exit: Sequence[Operation]) -> list[Operation]:
        """A block may have switched OpenGL contexts. That matters only if the exit calls one."""
        called = {operation.context for operation in exit if operation.calls}
        if not called:
            return []
        graphics = [end for end in self._contexts if end.graphics and (self._calls_graphics or end in called)]
        return [check for context in graphics for check in context.emit_checks()] + self._of_queues
