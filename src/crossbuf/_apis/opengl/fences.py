"""Waits on the host until OpenGL has done its work."""

from ..._core.operations import Call, expect_nonzero, expect_return, new_cell, unchecked_call
from ..._core.waiting import SLICE_NANOSECONDS, wait_until
from . import constants as c
from .driver import Driver

_ALREADY_SIGNALED = 0x911A
_FLUSH = c.SYNC_FLUSH_COMMANDS_BIT


def waiting_for_a_fence(gl: Driver, device: object) -> list[Call]:
    """The calls that make a fence, wait for it and delete it. A timeout names `device`."""
    cell = new_cell()

    def no_fence(_: int) -> None:
        raise gl.gave_nothing("glFenceSync")

    def passed(status: int) -> bool:
        if status == c.WAIT_FAILED:
            raise gl.gave_nothing("glClientWaitSync")
        return status != c.TIMEOUT_EXPIRED

    def wait_longer(status: int) -> None:
        # A finalizer or a signal handler may wait too while this polls, and put its own fence in the cell.
        fence = cell.item()
        try:
            if not passed(status):
                wait_until(lambda: passed(gl.ClientWaitSync(fence, _FLUSH, SLICE_NANOSECONDS)), device)
        except BaseException:
            gl.DeleteSync(fence)
            raise
        cell[()] = fence

    wait = (gl.ClientWaitSync, cell, _FLUSH, SLICE_NANOSECONDS)
    return [
        expect_nonzero(
            cell, gl.FenceSync, c.SYNC_GPU_COMMANDS_COMPLETE, 0, returned=True, otherwise=no_fence
        ),
        expect_return(_ALREADY_SIGNALED, *wait, otherwise=wait_longer),
        unchecked_call(gl.DeleteSync, cell),
    ]
