"""What the viewer makes of any library's array, and of a feed's frame."""

import math
import warnings
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

import crossbuf

from .._feeds import Frame
from .._feeds.routes import staging_expected
from .grid import Grid

# What every OpenGL 3.3 GPU takes as a texture's side.
MAX_SIDE = 8192
_DLPACK_APIS = {2: "cuda", 13: "cuda", 10: "hip"}
_FOURTH_PLANE = (
    "The viewer takes this array's four planes for red, green, blue and alpha, and does not draw alpha. "
    'To see each plane, name their axis N, as in axes="NHW". To keep this reading, name it C.'
)


def real_values(array: NDArray[Any]) -> NDArray[Any]:
    """A structure's fields become its last axis, and a complex number its magnitude."""
    if array.dtype.names:
        array = structured_to_unstructured(array)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"The viewer shows numbers, not {array.dtype}.")
    return np.asarray(np.abs(array)) if array.dtype.kind == "c" else array


def read_frame(frame: Frame, field: str | None) -> tuple[NDArray[Any], list[str]]:
    """The values to show, and what they leave out. Of several arrays, the default is the largest."""
    dtype = frame.dtype
    names = dtype.names or ()
    if field is not None and field not in names:
        raise ValueError(f"The frame has no field {field!r}. It has {', '.join(map(repr, names)) or 'none'}.")
    if field is None and frame.shape == () and any(dtype[name].shape for name in names):
        field = max(names, key=lambda name: math.prod(dtype[name].shape))
    if field is None:
        return frame.read(), []
    others = ", ".join(name for name in names if name != field)
    return frame.read(field=field), [f"field {field}, without {others}"] if others else []


class Form(NamedTuple):
    """The resource that takes an array."""

    kind: Literal["image", "buffer"]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class Source(NamedTuple):
    """Any library's array, and how to copy it."""

    array: Any
    form: Form
    # For `write`.
    options: dict[str, Any]
    # The copy's axes. An image has its own order.
    axes: str | None = None

    @classmethod
    def of(cls, array: Any, axes: str | None) -> "Source":
        """Call it straight from the public function, since it warns that one's caller."""
        if isinstance(array, crossbuf.Buffer | crossbuf.Image | Frame):
            array = array.read()
        elif isinstance(array, np.ma.MaskedArray):
            array = real_values(array).astype(float).filled(np.nan)  # type: ignore[attr-defined]
        elif not (hasattr(array, "shape") and hasattr(array, "dtype")) or isinstance(array, np.generic):
            array = np.asarray(array)
        form, options, grid = _plan(tuple(map(int, array.shape)), _dtype_of(array), axes)
        if axes is None and grid.channels == 4 and grid.axes.endswith("CHW"):
            warnings.warn(_FOURTH_PLANE, stacklevel=3)
        return cls(array, form, options, axes if form.kind == "buffer" else None)

    def device(self) -> Any:
        """Where the array is, as a spec."""
        array = self.array
        if hasattr(array, "__dlpack_device__"):
            kind, number = array.__dlpack_device__()
            return f"{_DLPACK_APIS[kind]}:{number}" if kind in _DLPACK_APIS else "cpu"
        if hasattr(array, "__cuda_array_interface__"):
            return "cuda"
        return getattr(array, "queue", None) or "cpu"

    def on_host(self) -> NDArray[Any]:
        """The values, in the shape of `form`."""
        make = crossbuf.image if self.form.kind == "image" else crossbuf.buffer
        with staging_expected(), make(*self.form[1:], home="cpu", guests=self.guests()) as copy:
            copy.write(self.array, **self.options)
            values: NDArray[Any] = copy.read()
        return values

    def guests(self) -> list[Any]:
        return [] if (device := self.device()) == "cpu" else [device]


@lru_cache(maxsize=64)
def _plan(
    shape: tuple[int, ...], dtype: np.dtype[Any], axes: str | None
) -> tuple[Form, dict[str, Any], Grid]:
    grid = Grid.of(real_values(np.zeros((0, *shape), dtype)).shape[1:], axes)
    order = grid.axes.lstrip("N")
    one_picture = grid.tiles == 1 and order in ("HW", "HWC", "CHW") and max(grid.size) <= MAX_SIDE
    if not (one_picture and dtype.name in ("uint8", "float16", "float32")):
        return Form("buffer", shape, dtype), {}, grid
    if grid.channels == 1 and order != "HWC":
        return Form("image", shape[-2:], dtype), {}, grid
    return Form("image", grid[1:4], dtype), {"channels": "first" if order == "CHW" else "last"}, grid


def _dtype_of(array: Any) -> np.dtype[Any]:
    dtype = array.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "V":
        return dtype if dtype.isnative else dtype.newbyteorder("=")
    name = getattr(dtype, "__name__", None) or str(dtype).rpartition(".")[2]
    if name == "bfloat16":
        return np.dtype(np.float32)
    try:
        found: np.dtype[Any] = dtype if isinstance(dtype, np.dtype) else np.dtype(name)
    except TypeError:
        raise TypeError(f"The viewer cannot show elements of {dtype}.") from None
    return found.newbyteorder("=")
