"""The cases_*.py files run in processes of their own, which test_libraries.py starts.

These libraries keep threads, streams and a current CUDA context for good, which other tests would see.
"""

import numpy as np
import pytest

import crossbuf

POINTS = np.arange(60, dtype=np.float32).reshape(20, 3)


class Vertices:
    """A shared vertex buffer, which the test fills and inspects through moderngl."""

    def __init__(self, gl, shape, dtype):
        self._buffer = gl.buffer(np.zeros(shape, dtype).tobytes())
        self.shared = crossbuf.share(self._buffer, shape=shape, dtype=dtype)

    def fill(self, values):
        self._buffer.write(np.asarray(values, self.shared.dtype).tobytes())

    def values(self):
        return np.frombuffer(self._buffer.read(), self.shared.dtype).reshape(self.shared.shape)


@pytest.fixture
def vertices(gl):
    made = []

    def make(shape=POINTS.shape, dtype=POINTS.dtype):
        made.append(Vertices(gl, shape, dtype))
        return made[-1]

    yield make
    for each in made:
        each.shared.close()
