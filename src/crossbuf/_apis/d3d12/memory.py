"""What Direct3D 12's buffers and textures have in common."""

import itertools
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..._core.context import Queue
from ..._core.d3d12_natives import D3D12Resource
from ..._core.layout import Box, Bytes, Layout
from ..._core.memory import Memory
from . import declarations as c
from .binding import Com, struct
from .queues import Recording

if TYPE_CHECKING:
    from .buffers import Buffer
    from .context import D3D12Context

_MAX_RECORDED_COPIES = 16
_serials = itertools.count()


class D3D12Memory(Memory):
    context: "D3D12Context"
    # Whether it is just what its layout implies, so that others can import it or copy it as it is.
    plain = True

    def __init__(self, context: "D3D12Context", layout: Layout, resource: Com, *needs: object) -> None:
        """Takes over the reference."""
        super().__init__(context, layout)
        self.resource = resource
        self.lease: Any = context.lease("resource", resource, *needs)
        # Addresses are reused, so recorded copies know their other end by this.
        self.serial = next(_serials)
        # The tick at which crossbuf's own commands are done with it.
        self.busy_until = 0
        self.shared_as: D3D12Resource | None = None
        self._copies: dict[object, Recording] = {}
        self._staging: Buffer | None = None

    @abstractmethod
    def record_copy(self, commands: Com, other: "D3D12Memory", box: Box, inward: bool) -> None:
        """Copy `box` from `other` if `inward`, else to it."""

    @abstractmethod
    def record_zeroing(self, commands: Com, zeros: "Buffer") -> None: ...

    @abstractmethod
    def staging_layout(self) -> Layout:
        """That of a buffer that the device copies this to and from in one step."""

    def native(self, queue: Queue) -> D3D12Resource:
        self.shared_as = self.shared_as or D3D12Resource(self.context.default_device, self.resource.pointer)
        return self.shared_as

    def run(self, recording: Recording, other: "D3D12Memory") -> None:
        self.busy_until = other.busy_until = recording.run()

    def copy(self, other: "D3D12Memory", box: Box, *, inward: bool) -> None:
        key = (other.serial, box, inward)
        if key not in self._copies:
            if len(self._copies) >= _MAX_RECORDED_COPIES:
                self._copies.pop(next(iter(self._copies))).close()
            self._copies[key] = Recording(
                self.context, lambda commands: self.record_copy(commands, other, box, inward)
            )
        self.run(self._copies[key], other)

    def _staging_buffer(self) -> "Buffer":
        if self._staging is None:
            from .buffers import new_buffer

            self._staging = new_buffer(self.context, self.staging_layout(), host_visible=True)
        return self._staging

    def move_rows(self, rows: Bytes, staged: Bytes, box: Box, *, inward: bool) -> None:
        """Copy the user's `rows` into those of the staging buffer if `inward`, else the other way."""
        source, target = (rows, staged) if inward else (staged, rows)
        target[...] = source

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        staging = self._staging_buffer()
        self.context.submitter.wait(staging.busy_until)
        with staging.host_rows(box) as staged:
            self.move_rows(rows, staged, box, inward=True)
        self.copy(staging, box, inward=True)

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        staging = self._staging_buffer()
        self.copy(staging, box, inward=False)
        self.context.submitter.wait(staging.busy_until)
        with staging.host_rows(box) as staged:
            self.move_rows(rows, staged, box, inward=False)

    def close(self) -> None:
        while self._copies:
            self._copies.popitem()[1].close()
        if self._staging:
            self._staging.close()
        # Users' arrays may point into mapped memory, and then they hold the lease.
        leases, mapped = [self.lease], self.host is not None
        self.lease = self.host = self._staging = None
        if leases[0]:
            self.context.submitter.after(self.busy_until, leases.clear if mapped else leases[0].release)


@contextmanager
def copying(commands: Com, source: D3D12Memory, target: D3D12Memory) -> Iterator[None]:
    """Take both out of the common state for the block's commands."""
    states = {source.resource: c.RESOURCE_STATE_COPY_SOURCE, target.resource: c.RESOURCE_STATE_COPY_DEST}

    def transition(resource: Com, before: int, after: int) -> None:
        change = (resource.pointer, 0, before, after)
        barrier = struct("D3D12_RESOURCE_BARRIER", Type=c.RESOURCE_BARRIER_TYPE_TRANSITION, Transition=change)
        commands.ResourceBarrier(1, barrier)

    for resource, state in states.items():
        transition(resource, c.RESOURCE_STATE_COMMON, state)
    yield
    for resource, state in states.items():
        transition(resource, state, c.RESOURCE_STATE_COMMON)
