"""Makes a toolkit's OpenGL context current for the length of one crossbuf call."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import Any

from ..._core.context import Context
from ..._core.errors import ContextError
from .refusals import reports_an_error
from .systems import WindowSystem, current_system


class Activation:
    """`toolkit_context` has `makeCurrent`, `make_current` or `switch_to`, or is a context manager."""

    def __init__(self, toolkit_context: Any) -> None:
        self._toolkit_context = toolkit_context
        names = ("makeCurrent", "make_current", "switch_to")
        self._make_current = next((name for name in names if hasattr(toolkit_context, name)), None)
        if self._make_current is None and not isinstance(toolkit_context, AbstractContextManager):
            raise TypeError(
                f"context= needs a {', '.join(names)} method, or a context manager that makes an OpenGL "
                f"context current. A {type(toolkit_context).__name__} is neither."
            )

    def enter(self, context: Context | None) -> Callable[[], None] | None:
        """Make the context current unless it is, and return what puts things back."""
        if context is not None and context.can_free():
            return None
        with ExitStack() as undo:
            system = current_system()
            binding = system.binding() if system else None
            undo.callback(_restore, system, binding)
            refused = reports_an_error(partial(self._switch, undo, releases=system is None))
            # An X error may also be the late answer to some earlier request.
            refused = refused and current_system() is system and (not system or system.binding() == binding)
            # Making it current may show that its handle has passed to a successor.
            if not refused and (context is None or context.can_free()):
                return undo.pop_all().close
            if refused and system:
                # Mesa has unbound the earlier context, though GLX still calls it current.
                system.release()
            if refused or current_system() is None:
                raise ContextError(
                    "The OpenGL context could not be made current. If another thread has it current, "
                    "release it there first."
                )
            raise ContextError(
                "context= made another OpenGL context current than the one that the resource was made in."
            )

    def _switch(self, undo: ExitStack, releases: bool) -> None:
        if self._make_current is None:
            undo.enter_context(self._toolkit_context)
            return
        getattr(self._toolkit_context, self._make_current)()
        if releases and hasattr(self._toolkit_context, "doneCurrent"):
            undo.callback(self._toolkit_context.doneCurrent)


def _restore(system: WindowSystem | None, binding: Any) -> None:
    now = current_system()
    if now is not None and now is not system:
        now.release()
    if system is None or system.binding() == binding:
        return
    # A block may have closed the window that was current before it.
    if system.destroyed(binding[0], binding[3]):
        system.release()
    else:
        system.bind(binding)
