"""A sync object, which only the context's thread can ask about."""

from collections.abc import Sequence
from functools import partial

from ..._core.context import Queue
from ..._core.lease import Lease
from ..._core.memory import Memory
from ..tracking import Tracker
from . import constants as c
from .context import GLContext


class SyncTracker(Tracker):
    any_thread = False
    context: GLContext
    _sync = 0
    _lease: Lease | None = None

    def release(self, memories: Sequence[Memory], queue: Queue) -> None:
        self.context.external.enqueue_release(memories)

    def mark(self, queue: Queue) -> None:
        context, gl = self.context, self.context.gl
        self.close()
        context._start_a_batch()
        if not (sync := gl.FenceSync(c.SYNC_GPU_COMMANDS_COMPLETE, 0)):
            raise gl.gave_nothing("glFenceSync")
        self._sync, self._lease = sync, Lease(context, "opengl sync", partial(gl.DeleteSync, sync))
        gl.Flush()

    def passed(self) -> bool:
        gl = self.context.gl
        if (status := gl.ClientWaitSync(self._sync, 0, 0)) == c.WAIT_FAILED:
            raise gl.gave_nothing("glClientWaitSync")
        return bool(status != c.TIMEOUT_EXPIRED)

    def close(self) -> None:
        if self._lease:
            self._lease.release()


new_tracker = SyncTracker
