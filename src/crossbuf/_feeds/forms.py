"""What a publisher's frames are made as, and how a feed with no shape works that out from what is written."""

import operator
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import crossbuf

from .. import _adapters
from .._arrays.options import FOR_IMAGES
from .._arrays.views import View
from .._core.hostmem import round_up
from .._core.layout import buffer_layout, image_layout
from .._resources.devices import default_device
from .routes import Resource

# Any field can then be bound as a buffer of its own, in every API.
_ARRAY_ALIGNMENT = 256
# NumPy counts a dtype's bytes in a C int.
_MAX_RECORD_BYTES = 2**31 - 1


class Form(NamedTuple):
    """What `buffer` or `image` is asked for. Make one with `of`, so that equal requests are equal."""

    kind: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    normalized: bool | None
    home: crossbuf.Device

    @classmethod
    def of(cls, kind: str, shape: Any, dtype: Any, normalized: bool | None, home: crossbuf.Device) -> "Form":
        check_kind(kind, normalized)
        if kind == "image":
            layout = image_layout(shape, dtype, normalized)
            return cls(kind, layout.shape, layout.dtype, layout.normalized, home)
        layout = buffer_layout(shape, dtype)
        return cls(kind, layout.shape, layout.dtype, None, home)

    def allocate(self, home: Any, **options: Any) -> Resource:
        if self.kind == "image":
            return crossbuf.image(self.shape, self.dtype, home=home, normalized=self.normalized, **options)
        return crossbuf.buffer(self.shape, self.dtype, home=home, **options)


def check_kind(kind: str, normalized: bool | None) -> None:
    if kind not in ("image", "buffer"):
        raise ValueError(f'kind is "image" or "buffer", not {kind!r}.')
    if kind == "buffer" and normalized is not None:
        raise ValueError("normalized applies to images only.")


def number_as_array(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, int | float | complex | np.generic) else value


class Source(NamedTuple):
    """An array that is to be written, and what it is."""

    array: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    device: crossbuf.Device
    # Whether it is a colour video frame, which only an image can take.
    is_video: bool = False
    # For an image, whether its integers stand for 0 to 1.
    normalized: bool | None = None

    @classmethod
    def of(cls, array: Any, stream: object, what: str = "This") -> "Source":
        array = number_as_array(array)
        if isinstance(array, crossbuf.Buffer | crossbuf.Image | crossbuf.Frame):
            normalized = getattr(array, "normalized", None)
            return cls(array, array.shape, array.dtype, array.home, normalized=normalized)
        if (described := _adapters.describe(array, stream)) is None:
            raise TypeError(f"{what} {type(array).__name__} is neither an array nor a number.")
        dtype = np.dtype(np.float32) if described.bfloat16 else described.dtype.newbyteorder("=")
        size, device = described.colour_frame_size, default_device(described.context)
        return cls(array, (*size, 4) if size else described.shape, dtype, device, is_video=bool(size))

    @property
    def on_host(self) -> bool:
        return self.device._context.is_host

    def as_numpy(self, dtype: np.dtype[Any]) -> NDArray[Any] | None:
        """The values for a field of `dtype`, if the array is NumPy's and has its shape."""
        if type(self.array) is not np.ndarray or self.shape != dtype.shape:
            return None
        if self.array.dtype == dtype.base:
            return self.array
        # NumPy would make the lossy casts that `write` refuses.
        with crossbuf.buffer(self.shape, dtype.base, home="cpu") as converted:
            converted.write(self.array)
            values: NDArray[Any] = converted.read()
        return values


def fields_of(record: Mapping[Any, Any], stream: object) -> dict[str, Source]:
    if not record:
        raise ValueError("A frame of several arrays needs at least one.")
    for name in record:
        if not isinstance(name, str) or not name:
            raise TypeError(f"A frame's fields are named by text, not by {name!r}.")
    return {name: Source.of(value, stream, f"In field {name!r}, this") for name, value in record.items()}


class Follower(NamedTuple):
    """The arguments of a `publish` that gave no shape. `None` stands for what each `write` decides."""

    kind: str
    dtype: np.dtype[Any] | None
    normalized: bool | None
    home: crossbuf.Device | None

    def source(self, array: Any, stream: object) -> Source:
        """An image takes a picture's colours, where those are not its stored numbers."""
        if self.kind == "image" and (colours := _adapters.ask("colours", array)) is not None:
            array = colours
        return Source.of(array, stream)

    def form_of_array(self, source: Source, options: Mapping[str, Any]) -> Form:
        shape, dtype, normalized = source.shape, source.dtype, self.normalized
        kind = "image" if source.is_video else self.kind
        if kind == "buffer" and (wrong := options.keys() & {*FOR_IMAGES, "value_range"}):
            raise ValueError(
                f"{min(wrong)} applies to images only, and this feed's frames are buffers. "
                'Give `publish` kind="image".'
            )
        if kind == "image":
            lanes = View(shape, (0,) * len(shape), dtype).with_lanes_as_axis()
            shape, dtype = _image_shape(lanes.shape, options), _image_dtype(lanes.dtype)
            if normalized is None and self.dtype is None:
                normalized = source.normalized
        dtype = dtype if self.dtype is None else self.dtype
        return Form.of(kind, shape, dtype, normalized, self.home or source.device)

    def form_of_record(self, fields: Mapping[str, Source]) -> Form:
        if self.kind == "image" or self.dtype is not None:
            raise TypeError("Several arrays make a buffer with a dtype of its own. Leave out kind and dtype.")
        offsets, end = [], 0
        for name, field in fields.items():
            if field.dtype.kind not in "biufcV":
                raise TypeError(f"A frame holds numbers, and field {name!r} has {field.dtype}.")
            offsets.append(round_up(end, _ARRAY_ALIGNMENT if field.shape else field.dtype.itemsize or 1))
            end = offsets[-1] + buffer_layout(field.shape, field.dtype).nbytes
        if (size := round_up(end or 1, 16)) > _MAX_RECORD_BYTES:
            raise ValueError(f"A frame of several arrays has under 2 GiB, and these take {end:,} bytes.")
        formats = [np.dtype((field.dtype, field.shape)) for field in fields.values()]
        dtype = np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})
        # The largest array on a device is the one that must not pass through the host.
        largest = max(fields.values(), key=lambda field: (not field.on_host, np.prod(field.shape)))
        return Form.of("buffer", (), dtype, None, self.home or largest.device)


def _image_shape(shape: tuple[int, ...], options: Mapping[str, Any]) -> tuple[int, ...]:
    """The image that an array fills. If the options make no sense, the `write` that follows says why."""
    axes, channels, tiles = (options.get(name) for name in ("axes", "channels", "tiles"))
    axes = axes.upper() if isinstance(axes, str) else ""
    if len(axes) == len(shape) and {"H", "W"} <= set(axes):
        extents = dict(zip(axes, shape, strict=True))
        layered = "N" in extents or "D" in extents
        shape = tuple(extents[axis] for axis in "NDHW" if axis in extents)
        shape += (extents.get("C", 1),) if layered or "C" in extents else ()
    else:
        while len(shape) > 3 and shape[0] == 1 and tiles is None:
            shape = shape[1:]
        if tiles is not None and len(shape) == 3:
            shape = (*shape, 1)
        elif len(shape) > 2 and (channels == "first" or (channels is None and shape[-1] > 4)):
            # Four axes are `(C, D, H, W)` if they can be, and else `(N, C, H, W)`, as for `write`.
            at = 1 if len(shape) == 4 and (tiles is not None or shape[0] > 4) else 0
            shape = (*shape[:at], *shape[at + 1 :], shape[at]) if shape[at] <= 4 else shape
    if tiles is not None and len(shape) == 4:
        with suppress(TypeError, ValueError):
            rows, columns = map(operator.index, tiles)
            return rows * shape[1], columns * shape[2], shape[3]
    return shape


def _image_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype({"float64": "float32", "bool": "uint8"}.get(dtype.name, dtype))
