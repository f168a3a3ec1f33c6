"""Runs shrink.c on a frame in the memory of CUDA, HIP or OpenCL."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

import crossbuf

from .._core.ffi import ffi
from .._core.layout import c_strides
from .._feeds import Frame
from .colours import BACKGROUND, Bytes, Ranges, palette
from .grid import Grid
from .survey import Counts, Survey
from .values import Values

_GROUP = 64
# About so many work items share a survey, which is enough to fill a GPU and little to download.
_SURVEY_ITEMS = 8192

# It takes a number of work items, and the device's own arrays.
Launcher = Callable[[int, list[Any]], None]


def _real(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type to compute in."""
    narrow = dtype.itemsize <= 2 or dtype in (np.float32, np.complex64)
    return np.dtype(np.float32 if narrow else np.float64)


def source_code(opencl: bool, dtype: np.dtype[Any], grid: Grid, painting: bool) -> str:
    size = dtype.itemsize // (2 if dtype.kind == "c" else 1)
    floats = {2: "bits2", 4: "float", 8: "double"}
    macros = {
        "OPENCL": int(opencl),
        "DOUBLES": int(_real(dtype) == np.float64),
        "ELEMENT": floats[size]
        if dtype.kind in "fc"
        else f"{'signed' if dtype.kind == 'i' else 'bits'}{size}",
        "DECODE(bits)": {"e": "from_half(bits)", "?": "((bits) != 0)"}.get(dtype.char, "(bits)"),
        "COMPLEX": int(dtype.kind == "c"),
        "CHANNELS": grid.channels,
        "BATCH_AXES": max(grid.axes.count("N"), 1),
        "PAINTING": int(painting),
    }
    texts = (files("crossbuf._arrays") / "dialects.h", files("crossbuf._viewer") / "shrink.c")
    definitions = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    return definitions + "".join(text.read_text("utf-8") for text in texts)


def _opencl_launcher(device: crossbuf.Device, source: str) -> Launcher:
    import pyopencl as cl

    from .._apis.opencl.binding import pyopencl_errors

    queue = device.native
    with pyopencl_errors():
        kernel = cl.Kernel(cl.Program(queue.context, source).build(["-w"], [queue.device]), "shrink")

    def launch(items: int, arrays: list[Any]) -> None:
        # The queue may run its commands out of order.
        with pyopencl_errors():
            cl.enqueue_barrier(queue)
            kernel(queue, (-(-items // _GROUP) * _GROUP,), None, *(array.base_data for array in arrays))
            cl.enqueue_barrier(queue)

    return launch


def _streamed_launcher(device: crossbuf.Device, source: str) -> Launcher:
    context: Any = device._context
    kernel = context.load_kernel(source, "shrink")

    def launch(items: int, arrays: list[Any]) -> None:
        pointers = [ffi.new("uintptr_t *", array.ptr) for array in arrays]
        context.launch(kernel, -(-items // _GROUP), _GROUP, device._queue, *pointers)

    return launch


class Shrinker:
    """One device's kernels, and their small buffers. Those are kept, since freeing one waits for the GPU."""

    def __init__(self, device: crossbuf.Device) -> None:
        self._device, self._opencl = device, device.api == "opencl"
        self._launchers: dict[object, list[Launcher]] = {}
        self._buffers: dict[object, crossbuf.Buffer] = {}

    def launchers(self, dtype: np.dtype[Any], grid: Grid) -> list[Launcher]:
        """Of the survey and of the painting. There are none if the device cannot compile them."""
        key = dtype, grid.channels, grid.axes.count("N")
        if key not in self._launchers:
            make, launchers = _opencl_launcher if self._opencl else _streamed_launcher, []
            if self._computes(dtype):
                with suppress(crossbuf.Unsupported):
                    sources = (source_code(self._opencl, dtype, grid, painting) for painting in (False, True))
                    launchers = [make(self._device, source) for source in sources]
            self._launchers[key] = launchers
        return self._launchers[key]

    def _computes(self, dtype: np.dtype[Any]) -> bool:
        doubles = not self._opencl or "cl_khr_fp64" in self._device.native.device.extensions.split()
        return dtype.char not in "gG" and (doubles or _real(dtype) == np.float32)

    def _buffer(self, role: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> crossbuf.Buffer:
        kept = self._buffers.get(role)
        if kept is None or (kept.shape, kept.dtype) != (shape, dtype):
            self._buffers[role] = crossbuf.buffer(shape, dtype, home=self._device)
            if kept is not None:
                kept.close()
        return self._buffers[role]

    def run(
        self, frame: Frame, grid: Grid, numbers: list[int], tables: list[NDArray[Any]], out: NDArray[Any]
    ) -> None:
        """Fill `out`, which has a row for each work item. Only the painting kernel takes `tables`."""
        painting = bool(tables)
        launch = self.launchers(frame.dtype, grid)[painting]
        with frame.access(self._device) as array:
            inputs = [np.array([len(out), array.offset if self._opencl else 0, *numbers], np.int64), *tables]
            buffers = [
                self._buffer((painting, place), data.shape, data.dtype)
                for place, data in enumerate([*inputs, out])
            ]
            for buffer, data in zip(buffers, inputs, strict=False):
                buffer.write(data)
            launch(len(out), [array, *(buffer.native for buffer in buffers)])
            buffers[-1].read(out)

    def close(self) -> None:
        while self._buffers:
            self._buffers.popitem()[1].close()


class DeviceValues(Values):
    def __init__(self, frame: Frame, axes: str | None, shrinker: Shrinker) -> None:
        dtype = _real(frame.dtype) if frame.dtype.kind == "c" else frame.dtype
        super().__init__(frame.shape, dtype, Grid.of(frame.shape, axes))
        self._frame, self._shrinker = frame, shrinker
        self._parts = max(min(_SURVEY_ITEMS // self.grid.tiles, self.grid.height * self.grid.width), 1)

    def _plan(self, block: tuple[int, int] = (1, 1), range_step: int = 0) -> list[int]:
        """The kernel's `Plan`, from its height on."""
        grid = self.grid
        axes = list(
            zip(grid.axes, self.shape, c_strides(self.shape, self._frame.dtype.itemsize), strict=True)
        )
        strides = {letter: stride for letter, _, stride in axes}
        batch = [(extent, stride) for letter, extent, stride in axes if letter == "N"] or [(1, 0)]
        return [
            *(grid.height, grid.width, *(strides.get(letter, 0) for letter in "HWC"), self._parts),
            *(grid.tiles, grid.columns, *grid.cell, *grid.size, *block, range_step),
            *(extent for extent, _ in batch),
            *(stride for _, stride in batch),
        ]

    @cached_property
    def survey(self) -> Survey:
        found = np.empty((self.grid.tiles * self._parts, 5), _real(self.dtype))
        self._shrinker.run(self._frame, self.grid, self._plan(), [], found)
        lows, highs, *counts = found.astype(np.float64).T.reshape(5, self.grid.tiles, -1)
        return Survey(lows.min(1), highs.max(1), Counts(*(int(count.sum()) for count in counts)))

    def paint(self, ranges: Ranges, colormap: str, block: tuple[int, int]) -> tuple[Bytes, Bytes | None]:
        width, height = (-(-side // step) for side, step in zip(self.grid.size, block, strict=True))
        pixels, real = np.empty((height, width, 4), np.uint8), _real(self.dtype)
        ends = ranges.clip(np.finfo(real).min, np.finfo(real).max).astype(real)
        tables = [ends, np.vstack([palette(colormap), BACKGROUND]).astype(np.uint8)]
        plan = self._plan(block, 2 * (len(ranges) > 1))
        self._shrinker.run(self._frame, self.grid, plan, tables, pixels.reshape(-1, 4))
        return pixels[..., :3], pixels[..., 3] if any(self.counts) else None
