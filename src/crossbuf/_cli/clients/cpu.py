"""NumPy."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from .base import BaseClient, Host, pattern


class Client(BaseClient):
    slow_rounds = 0

    def upload(self, native: Any, data: Host) -> None:
        np.copyto(native, data)

    def download(self, native: Any, out: Host) -> None:
        np.copyto(out, native)

    def start_fill(self, native: Any, seed: int, rounds: int) -> bool:
        self.upload(native, pattern(seed))
        return False

    def finish(self) -> None:
        """The host's work is done when its call returns."""

    def array(self, data: Host) -> AbstractContextManager[Any]:
        return nullcontext(data.copy())
