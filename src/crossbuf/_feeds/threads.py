"""The threads that feeds run beside the user's."""

import threading
from collections.abc import Callable


class FeedThread(threading.Thread):
    # Debuggers that build on pydevd stop every other thread at a breakpoint.
    pydev_do_not_trace = is_pydev_daemon_thread = True

    def __init__(self, work: Callable[[], None]) -> None:
        super().__init__(target=work, name="crossbuf feed", daemon=True)

    def finish(self, timeout: float | None = None) -> None:
        if self is not threading.current_thread() and self.ident is not None:
            self.join(timeout)
