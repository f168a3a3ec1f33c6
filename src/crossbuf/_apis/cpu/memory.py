"""Linear memory on the host."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._core.context import Context, Queue
from ..._core.hostmem import address_of
from ..._core.layout import Box, Bytes, Layout
from ..._core.memory import Memory
from ..._core.operations import new_cell


class HostMemory(Memory):
    host: Bytes

    def __init__(self, context: Context, layout: Layout, host: Bytes) -> None:
        super().__init__(context, layout)
        self.host = host
        self.offset = address_of(host)
        # The same address, for calls of C functions.
        self.cell = new_cell(self.offset)
        self._array: NDArray[Any] = np.ndarray(layout.shape, layout.dtype, host)

    def native(self, queue: Queue) -> NDArray[Any]:
        return self._array.view()

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        self.layout.rows(self.host, box)[...] = rows

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        rows[...] = self.layout.rows(self.host, box)

    def replace_with(self, other: Self) -> None:
        # Compiled programs hold the cell itself, so it stays, and takes the new address.
        self.cell[()] = other.offset
        other.cell = self.cell
        super().replace_with(other)

    def close(self) -> None:
        vars(self).pop("host", None)
        vars(self).pop("_array", None)
