"""Passes memory between crossbuf and the foreign application, which knows only descriptors."""

import os
from contextlib import contextmanager

import numpy as np

import crossbuf
from tests.conformance.checks import same
from tests.foreign.peer import Peer
from tests.support.party import SHAPE, pattern

NBYTES = int(np.prod(SHAPE))
# llvmpipe imports a buffer only if a few bytes follow it.
ROOMY = NBYTES + 16
EXTENT = SHAPE[1::-1]


def descriptors():
    return len(os.listdir("/proc/self/fd"))


def as_array(data, shape=SHAPE):
    return np.frombuffer(data, np.uint8, int(np.prod(shape))).reshape(shape)


@contextmanager
def handle_of(made, **changes):
    """A `Handle`, made by hand, to a foreign buffer or image."""
    descriptor = made.export()
    details = {"kind": made.kind, "value": descriptor, "size": made.allocation_size, "offset": made.offset}
    details |= {"dedicated": made.dedicated, "memory_type": made.memory_type}
    if made.extent:
        details |= {
            "tiling": "linear" if made.tiling else "optimal",
            "usage": made.usage,
            "layout": made.layout,
        }
    elif made.dedicated:
        details["buffer_size"] = made.nbytes
    try:
        yield crossbuf.Handle(**details | changes)
    finally:
        os.close(descriptor)


def imported_by(application, handle, format="rgba8"):
    """The application's own buffer or image over an exported handle."""
    memory = {"kind": handle.kind, "allocation_size": handle.size, "dedicated": handle.dedicated}
    memory["memory_type"] = -1 if handle.memory_type is None else handle.memory_type
    memory["fd"] = handle.value if isinstance(application, Peer) else os.dup(handle.value)
    if handle.tiling in (None, "packed"):
        return application.buffer(handle.buffer_size or NBYTES, **memory)
    return application.image(
        handle.shape[1::-1], format, tiling=handle.tiling, row_pitch=handle.row_pitch or 0, **memory
    )


def trade(theirs, resource, party):
    """Bytes go each way, twice, between a foreign object and a party inside crossbuf's blocks."""
    for seed in (1, 3):
        theirs.fill(pattern(seed).tobytes()).wait()
        with resource.access(party.spec) as native:
            seen = party.start_reading(native)
            party.fill(native, pattern(seed + 1))
        same(as_array(theirs.read()), pattern(seed + 1))
        same(seen(), pattern(seed))
