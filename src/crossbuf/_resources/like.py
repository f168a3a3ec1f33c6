"""`like=` on `access`: a block that gives arrays of the user's own library."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from .. import _adapters
from .._core.untraced import hide_from_tracer
from .devices import DeviceSpec
from .results import importer_of
from .state import State


class LikeBlock:
    """Wraps a block on one resource or, if `listed`, on several."""

    def __init__(
        self, block: AbstractContextManager[Any, None], convert: Callable[[Any], Any], *, listed: bool
    ) -> None:
        self._block = block
        self._convert = convert
        self._listed = listed
        self._arrays: list[Any] = []

    def __enter__(self) -> Any:
        given = self._block.__enter__()
        try:
            self._arrays = [self._convert(array) for array in (given if self._listed else [given])]
            return list(self._arrays) if self._listed else self._arrays[0]
        except BaseException as error:
            self._block.__exit__(type(error), error, error.__traceback__)
            raise

    def __exit__(self, *error: Any) -> None:
        try:
            while self._arrays:
                _adapters.ask("expire", self._arrays.pop())
        finally:
            self._block.__exit__(*error)


def conversion(
    like: Any, states: Sequence[State], device: DeviceSpec, mode: str, raw: bool
) -> Callable[[Any], Any]:
    """What turns a block's array into one of `like`'s library.

    Refusals come before the block starts, since one of mode "overwrite" may discard the contents.
    """
    name = type(like).__name__
    if raw:
        raise ValueError("like= gives an array, so it does not go with raw=True.")
    if not states:
        return _unchanged
    api = device.partition(":")[0] if isinstance(device, str) else states[0].device(device).api
    convert: Callable[[Any], Any]
    if isinstance(like, np.ndarray | np.generic):
        convert, apis = _unchanged, ["cpu"]
    elif type(like).__module__.startswith("pyopencl.array"):
        convert, apis = _unchanged, ["opencl"]
    elif hasattr(like, "__dlpack__") and (importer := importer_of(like)):
        convert, apis = importer, ["cpu", "cuda", "hip"]
    else:
        raise TypeError(
            f"like= takes an array of NumPy, PyOpenCL or a library that has from_dlpack, not a {name}."
        )
    if api not in apis:
        raise ValueError(f"A block on {api} cannot give a {name}. Those on {' or '.join(apis)} can.")
    if convert is not _unchanged and any(state.memory.layout.dtype.names for state in states):
        raise TypeError(f"A {name} cannot have a structured dtype. `write` and `read` take field=.")
    if mode != "read" and _adapters.ask("is_immutable", like):
        raise ValueError(f'A {name} cannot be changed, so it goes with mode "read" only.')
    return convert


def _unchanged(array: Any) -> Any:
    return array


hide_from_tracer()
