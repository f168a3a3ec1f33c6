"""How long a subscription lasts. Its `Subscriber` and each of its frames keep it open."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import crossbuf

from .._core.context import Activation
from .errors import Closed
from .forking import Owner
from .reception import Reception


class Session:
    """`close` can come from any thread, or from a signal handler in any call, so it takes no lock.

    Each call is a *use* instead, and the last to end after a `close` frees everything.
    """

    def __init__(self, reception: Reception, home: crossbuf.Device, activation: Activation | None) -> None:
        self.reception = reception
        self.home = home
        self.owner = Owner()
        self.closed = False
        self._activation = activation
        self._uses: set[object] = set()
        self._thread = threading.get_ident()
        # Nothing that this refers to refers back, so it needs no garbage collector.
        self._finalizer = weakref.finalize(self, _abandon, reception, home, self.owner)
        self._finalizer.atexit = False

    def check_open(self) -> None:
        self.owner.check()
        if self.closed:
            raise Closed("The feed is closed.")

    @contextmanager
    def use(self, *, current: bool = True) -> Iterator[Reception]:
        """With `current`, the subscriber's `context=` is made current for the block."""
        token, deactivate = object(), None
        try:
            self._uses.add(token)
            self.check_open()
            if current and self._activation:
                deactivate = self._activation.enter(self.home._context)
            yield self.reception
        finally:
            self._uses.discard(token)
            try:
                if self.closed and not self._uses:
                    self._release()
            finally:
                if deactivate:
                    deactivate()

    def close(self) -> None:
        if self.owner.here:
            try:
                with self.use(current=False):
                    self.closed = True
                    self.reception.connection.channel.interrupt()
            except Closed:
                pass

    def _release(self) -> None:
        # Only one caller gets an answer from `detach`.
        if not self.owner.here or not self._finalizer.detach():
            return
        context, reception, deactivate = self.home._context, self.reception, None
        reception.connection.channel.close()
        try:
            # A toolkit's context may belong to the thread that made it.
            if self._activation and threading.get_ident() == self._thread:
                with suppress(crossbuf.ContextError):
                    deactivate = self._activation.enter(context)
            if context.can_free():
                reception.release()
                return
            context.retire(reception.release)
        except BaseException:
            context.retire(reception.release)
            raise
        finally:
            if deactivate:
                deactivate()


def _abandon(reception: Reception, home: crossbuf.Device, owner: Owner) -> None:
    """A finalizer must call no driver, and a device may still be reading the slots."""
    if owner.here:
        reception.connection.channel.close()
        if home._context.is_host:
            reception.board.file.close()
        else:
            home._context.retire(reception.release)
