"""What it means for a copy to be on a library's stream, shown on the CUDA stand-in's lazy streams."""

import numpy as np
from numpy.testing import assert_array_equal

from tests.support.cuda import CudaArray

DATA = np.arange(240, dtype=np.uint8)


def check_stream_order(standin, party, target, array, pointer, **options):
    """`array` has DATA's shape, is at `pointer`, and its library works on the stream of `party`."""
    own = CudaArray(pointer, DATA.shape, party.stream)
    first, second, seen = party.new(DATA), party.new(~DATA), party.new(DATA * 0)
    target.shared.write(array, **options)
    target.shared.read(array, **options)
    standin.reset_counts()

    party.copy(first, own, DATA.shape)
    target.shared.write(array, flip=True, **options)
    party.copy(second, own, DATA.shape)
    target.shared.read(array, **options)
    party.copy(own, seen, DATA.shape)

    assert standin.host_waits() == 0
    assert_array_equal(target.values(), DATA[::-1])
    assert_array_equal(party.download(seen, DATA.shape), DATA[::-1])
