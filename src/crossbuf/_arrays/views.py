"""Elements within an array or a resource, rearranged without touching them."""

from collections.abc import Iterator
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.layout import c_strides

Shape = tuple[int, ...]


class View(NamedTuple):
    """`strides` and `offset` are in bytes."""

    shape: Shape
    strides: Shape
    dtype: np.dtype[Any]
    offset: int = 0

    def field(self, name: str) -> "View":
        assert self.dtype.fields is not None
        dtype, offset = self.dtype.fields[name][:2]
        strides = self.strides + c_strides(dtype.shape, dtype.base.itemsize)
        return View(self.shape + dtype.shape, strides, dtype.base, self.offset + offset)

    def flipped(self, axis: int) -> "View":
        strides = list(self.strides)
        strides[axis] = -strides[axis]
        offset = self.offset + (self.shape[axis] - 1) * self.strides[axis]
        return self._replace(strides=tuple(strides), offset=offset)

    def with_axis(self, extent: int, stride: int, dtype: np.dtype[Any]) -> "View":
        return View((*self.shape, extent), (*self.strides, stride), dtype, self.offset)

    def with_first_axis(self, extent: int, stride: int) -> "View":
        return self._replace(shape=(extent, *self.shape), strides=(stride, *self.strides))

    def split(self, axis: int, parts: int) -> "View":
        """`axis` as two: one that counts its equal `parts`, and one within a part."""
        length, stride = self.shape[axis] // parts, self.strides[axis]
        return self._replace(
            shape=(*self.shape[:axis], parts, length, *self.shape[axis + 1 :]),
            strides=(*self.strides[:axis], length * stride, stride, *self.strides[axis + 1 :]),
        )

    def arranged(self, letters: str, wanted: str) -> "View":
        """`letters` names the axes. A `wanted` one that is missing gets length 1, and the unwanted go."""
        axes = dict(zip(letters, zip(self.shape, self.strides, strict=True), strict=True))
        picked = [axes.get(letter, (1, 0)) for letter in wanted]
        return self._replace(
            shape=tuple(axis[0] for axis in picked), strides=tuple(axis[1] for axis in picked)
        )

    def without_leading_ones(self) -> Iterator["View"]:
        """The view itself, and then with one more leading axis of length 1 removed each time."""
        view = self
        yield view
        while view.shape[:1] == (1,):
            view = view._replace(shape=view.shape[1:], strides=view.strides[1:])
            yield view

    def with_lanes_as_axis(self) -> "View":
        """If the dtype is a vector, such as OpenCL's `float3`, its lanes become a last axis."""
        names = tuple(name for name in self.dtype.names or () if not name.startswith("padding"))
        opencl = tuple(f"s{lane}" for lane in range(len(names)))
        if len(names) < 2 or names not in (opencl, ("x", "y", "z", "w")[: len(names)]):
            return self
        lanes = [self.field(name) for name in names]
        first, size = lanes[0], lanes[0].dtype.itemsize
        if any(lane != first._replace(offset=first.offset + at * size) for at, lane in enumerate(lanes)):
            return self
        return first.with_axis(len(lanes), size, first.dtype) if first.shape == self.shape else self


@lru_cache(maxsize=256)
def share_bytes(first: View, second: View) -> bool:
    """Whether two views of one memory have a byte in common, as far as a short search can tell."""

    def unreadable(view: View) -> NDArray[Any]:
        """NumPy compares addresses and touches no element, so any base will do."""
        form = {"shape": view.shape, "strides": view.strides, "typestr": view.dtype.str, "version": 3}
        return np.asarray(
            SimpleNamespace(__array_interface__={**form, "data": ((1 << 62) + view.offset, True)})
        )

    try:
        return np.shares_memory(unreadable(first), unreadable(second), max_work=100_000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return False
