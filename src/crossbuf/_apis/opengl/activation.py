"""Makes a toolkit's OpenGL context current for the length of one crossbuf call."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from ..._core.context import Context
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
            undo.callback(_restore, system, system.binding() if system else None)
            if self._make_current is None:
                undo.enter_context(self._toolkit_context)
            else:
                getattr(self._toolkit_context, self._make_current)()
                if system is None and hasattr(self._toolkit_context, "doneCurrent"):
                    undo.callback(self._toolkit_context.doneCurrent)
            return undo.pop_all().close


def _restore(system: WindowSystem | None, binding: Any) -> None:
    now = current_system()
    if now is not None and now is not system:
        now.release()
    if system is not None and system.binding() != binding:
        system.bind(binding)
