"""Direct3D 12's copy commands. crossbuf only allocates their buffers and submits them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from functools import cached_property, partial
from typing import Any

import crossbuf

from ..._apis.d3d12 import adopt
from ..._apis.d3d12.binding import Com
from ..._apis.d3d12.buffers import Buffer, new_buffer
from ..._apis.d3d12.context import D3D12Context
from ..._apis.d3d12.memory import D3D12Memory, copying
from ..._apis.d3d12.queues import Recording
from ..._core.layout import Layout, buffer_layout
from .base import BaseClient, Host, pattern

# With no shader to loop in, a fill is delayed by copying a scratch buffer again and again.
_SCRATCH = buffer_layout(4 << 20, "uint8")
_ROUNDS_PER_COPY = 256


class Client(BaseClient):
    def __init__(self, device: crossbuf.Device) -> None:
        super().__init__(device)
        assert isinstance(device._context, D3D12Context)
        self._context = device._context
        # Fills have one for each seed, since they are left running.
        self._staging: dict[tuple[Layout, int | None], Buffer] = {}

    def upload(self, native: Any, data: Host) -> None:
        self._copy(native, data, inward=True)
        self.finish()

    def download(self, native: Any, out: Host) -> None:
        _, host_end = self._copy(native, out, inward=False)
        self.finish()
        with host_end() as rows:
            out[...] = rows.reshape(out.shape)

    def start_fill(self, native: Any, seed: int, rounds: int) -> bool:
        tick, _ = self._copy(native, pattern(seed), inward=True, seed=seed, rounds=rounds)
        return not self._context.submitter.passed(tick)

    def finish(self) -> None:
        self._context.submitter.wait()

    @cached_property
    def _scratch(self) -> list[Buffer]:
        return [new_buffer(self._context, _SCRATCH, host_visible=False) for _ in range(2)]

    def _delay(self, commands: Com, rounds: int) -> None:
        for _ in range(rounds // _ROUNDS_PER_COPY):
            source, target = self._scratch
            with copying(commands, source, target):
                commands.CopyBufferRegion(
                    target.resource.pointer, 0, source.resource.pointer, 0, _SCRATCH.nbytes
                )

    def _copy(
        self, native: Any, like: Host, *, inward: bool, seed: int | None = None, rounds: int = 0
    ) -> tuple[int, Callable[[], AbstractContextManager[Host]]]:
        """Queue a copy. Return the tick at which it is done, and what opens its host end."""
        memory = adopt(self._context, native, like.shape, like.dtype)
        assert isinstance(memory, D3D12Memory)
        with closing(memory):
            key, whole = (memory.staging_layout(), seed), memory.layout.whole
            if key not in self._staging:
                self._staging[key] = new_buffer(self._context, key[0], host_visible=True)
            staging = self._staging[key]
            host_end = partial(staging.host_rows, whole)
            if inward:
                with host_end() as rows:
                    rows[...] = like.reshape(rows.shape)

            def record(commands: Com) -> None:
                self._delay(commands, rounds)
                memory.record_copy(commands, staging, whole, inward)

            with closing(Recording(self._context, record)) as recording:
                memory.run(recording, staging)
            return memory.busy_until, host_end
