"""What the viewer makes of any library's array, and of a feed's frame."""

import math
import warnings
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

import crossbuf

from .. import _adapters
from .._feeds import Frame
from .._feeds.routes import staging_expected
from .._resources.devices import default_device
from .grid import Grid

# What every OpenGL 3.3 GPU takes as a texture's side.
MAX_SIDE = 8192
_DLPACK_APIS = {2: "cuda", 13: "cuda", 10: "hip"}
_RESOURCES = (crossbuf.Buffer, crossbuf.Image, Frame)
_FOURTH_PLANE = (
    "The viewer takes this array's four planes for red, green, blue and alpha, and does not draw alpha. "
    'To see each plane, name their axis N, as in axes="NHW". To keep this reading, name it C.'
)


def real_values(array: NDArray[Any]) -> NDArray[Any]:
    """A structure's fields become its last axis, and a complex number its magnitude."""
    if array.dtype.names:
        array = structured_to_unstructured(array)
    if array.dtype.kind not in "biufc":
        raise TypeError(
            f"The viewer shows booleans, integers and floats of 16 bits or more, not {array.dtype}."
        )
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
    # Its device, if only an adapter could tell.
    home: crossbuf.Device | None = None

    @classmethod
    def of(cls, array: Any, axes: str | None) -> "Source":
        """Call it straight from the public function, since it warns that one's caller."""
        if type(array) is not np.ndarray:
            array = _writable(array)
        declared = _declared(array)
        array, shape, dtype, home = (array, *declared, None) if declared else _described(array)
        form, options, grid = _plan(shape, dtype, axes)
        if axes is None and grid.channels == 4 and grid.axes.endswith("CHW"):
            warnings.warn(_FOURTH_PLANE, stacklevel=3)
        return cls(array, form, options, axes if form.kind == "buffer" else None, home)

    def device(self) -> Any:
        """Where the array is, as a spec."""
        array = self.array
        if self.home:
            return self.home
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
    return Form("image", grid[1:4], dtype), {"channels": "first"} if order == "CHW" else {}, grid


def _writable(array: Any) -> Any:
    """The array itself, or what `write` takes in its place."""
    if isinstance(array, _RESOURCES):
        return array.read(device=None if array.home._context.graphics else array.home)
    if isinstance(array, np.ma.MaskedArray):
        return real_values(array).astype(float).filled(np.nan)  # type: ignore[attr-defined]
    if isinstance(array, np.generic):
        return np.asarray(array)
    colours = _adapters.ask("colours", array)
    return array if colours is None else colours


def _declared(array: Any) -> tuple[tuple[int, ...], np.dtype[Any]] | None:
    """The shape and dtype, if the array's own attributes give them. That is quicker than an adapter."""
    dtype = getattr(array, "dtype", None)
    if dtype is None or not hasattr(array, "shape"):
        return None
    if not isinstance(dtype, np.dtype) or dtype.kind == "V":
        name = getattr(dtype, "__name__", None) or str(dtype).rpartition(".")[2]
        known = dtype if isinstance(dtype, np.dtype) else name
        try:
            dtype = np.dtype(np.float32 if name == "bfloat16" else known)
        except TypeError:
            return None
    return tuple(map(int, array.shape)), dtype if dtype.isnative else dtype.newbyteorder("=")


def _described(array: Any) -> tuple[Any, tuple[int, ...], np.dtype[Any], crossbuf.Device | None]:
    """For what only `write` understands, such as a video frame, and for lists and numbers."""
    if (found := _adapters.describe(array, None)) is None:
        values = np.asarray(array)
        if values.dtype == object:
            raise TypeError(f"The viewer shows an array of numbers, and this {type(array).__name__} is none.")
        return values, values.shape, values.dtype, None
    home = None if found.context.is_host else default_device(found.context)
    if size := found.colour_frame_size:
        return array, (*size, 3), np.dtype(np.uint8), home
    return array, found.shape, found.dtype.newbyteorder("="), home
