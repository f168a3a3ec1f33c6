"""A test's own Vulkan application, which reaches buffers and images by a path that is not crossbuf's."""

import ctypes
import math
import os
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

from tests.foreign.binding import TIMEOUT, Handles, LocalCalls, Recipe, Transfer, VulkanError

MEMORY_FD = "VK_KHR_external_memory_fd"
MEMORY_HOST = "VK_EXT_external_memory_host"
SEMAPHORE_FD = "VK_KHR_external_semaphore_fd"
DMA_BUF = "VK_EXT_external_memory_dma_buf"
DRM_MODIFIER = "VK_EXT_image_drm_format_modifier"
QUEUE_FOREIGN = "VK_EXT_queue_family_foreign"
STANDIN_EXTENSIONS = (MEMORY_FD, SEMAPHORE_FD, DMA_BUF, DRM_MODIFIER, QUEUE_FOREIGN)
# An application opens the first device with this in its name.
DEVICE_NAME = os.environ.get("TEST_VULKAN_DEVICE", "llvmpipe")
FEATURES = ("timelineSemaphore", "synchronization2", "bufferDeviceAddress")

UNDEFINED, GENERAL, COLOR_ATTACHMENT, SHADER_READ_ONLY, TRANSFER_SRC, TRANSFER_DST = 0, 1, 2, 5, 6, 7
IGNORED, EXTERNAL, FOREIGN = 0xFFFFFFFF, 0xFFFFFFFE, 0xFFFFFFFD

# Name: VkFormat, bytes in a texel.
FORMATS = {
    "r8": (9, 1),
    "rg8": (16, 2),
    "rgba8": (37, 4),
    "rgba8ui": (41, 4),
    "srgba8": (43, 4),
    "bgra8": (44, 4),
    "r16": (70, 2),
    "r16f": (76, 2),
    "rgba16": (91, 8),
    "rgba16f": (97, 8),
    "r32ui": (98, 4),
    "r32i": (99, 4),
    "r32f": (100, 4),
    "rg32f": (103, 8),
    "rgba32f": (109, 16),
    "d32f": (126, 4),
}
TILINGS = {"optimal": 0, "linear": 1, "drm": 1000158000}
HANDLE_TYPES = {None: 0, "opaque-fd": 0x1, "dma-buf": 0x200}

_NOTHING, _IN, _OUT = range(3)
_PATIENCE = 30.0

# A binary semaphore, or a timeline and a value.
Point: TypeAlias = "Semaphore | tuple[Semaphore, int] | None"


class Job:
    """Submitted work, which holds Vulkan objects until it is waited for."""

    def __init__(self, queue: "Queue", handle: int, nbytes: int) -> None:
        self._queue, self._handle, self._nbytes = queue, handle, nbytes
        self._data = b""

    def wait(self, timeout: float = _PATIENCE) -> bytes:
        """Return the bytes read, if any, or raise TimeoutError."""
        if self in self._queue.jobs:
            try:
                self._data = self._queue.calls.finish(self._handle, int(timeout * 1e9), self._nbytes)
            except VulkanError as error:
                if error.code == TIMEOUT:
                    raise TimeoutError(f"The queue did not finish in {timeout} s") from None
                self._queue.jobs.remove(self)
                raise
            self._queue.jobs.remove(self)
        return self._data


class Queue:
    """Work on any device's queue, given raw handles. Call `finish` before that device is destroyed.

    The keywords of `fill`, `read` and `start_read` are those of `submit`.
    """

    def __init__(self, instance: int, physical_device: int, device: int, queue: int, queue_family: int):
        self._start(LocalCalls(Handles(instance, physical_device, device, queue, queue_family)))

    def _start(self, calls: Any) -> None:
        self.calls = calls
        self.jobs: list[Job] = []

    def fill(self, data: bytes, **target: Any) -> Job:
        """Submit a copy of `data` into the target, and return without waiting."""
        data = bytes(memoryview(data))
        return self.submit(direction=_IN, nbytes=len(data), data=data, **target)

    def start_read(self, nbytes: int, **target: Any) -> Job:
        return self.submit(direction=_OUT, nbytes=nbytes, **target)

    def read(self, nbytes: int, **target: Any) -> bytes:
        data = self.start_read(nbytes, **target).wait()
        self.finish()
        return data

    def submit(
        self,
        *,
        buffer: int = 0,
        offset: int = 0,
        image: int = 0,
        extent: Sequence[int] = (),
        holds_depth: bool = False,
        layout: int = GENERAL,
        new_layout: int | None = None,
        acquire: int = IGNORED,
        release: int = IGNORED,
        wait: Point = None,
        signal: Point = None,
        barrier: bool = True,
        hazard: bool = False,
        ballast: int = 0,
        ballast_fills: int = 0,
        direction: int = _NOTHING,
        nbytes: int = 0,
        data: bytes = b"",
    ) -> Job:
        """Submit one batch.

        The target is `buffer`, or an `image` with its `extent` (width, height, optionally depth),
        which is in `layout` and is left in it. `acquire` and `release` name the other queue family.
        With `barrier=False` nothing here orders the copy after earlier work. `hazard` copies twice with
        no barrier in between. The buffer `ballast` is first filled `ballast_fills` times, to take time.
        """
        if image and not extent:
            raise ValueError("An image needs its extent")
        if new_layout is None:
            new_layout = layout or GENERAL
        (wait, wait_value), (signal, signal_value) = _point(wait), _point(signal)
        transfer = Transfer(buffer, image, wait, signal, wait_value, signal_value, offset, nbytes)
        transfer.width, transfer.height, transfer.depth = (*extent, 1, 1, 1)[:3]
        transfer.layout_before, transfer.layout_after = layout, new_layout
        transfer.holds_depth, transfer.ballast, transfer.ballast_fills = holds_depth, ballast, ballast_fills
        transfer.acquire_from, transfer.release_to = acquire, release
        transfer.direction, transfer.repeats, transfer.barrier = direction, hazard, barrier
        self.jobs.append(Job(self, self.calls.submit(transfer, data), nbytes if direction == _OUT else 0))
        return self.jobs[-1]

    def finish(self) -> None:
        """Wait for every job."""
        for job in list(self.jobs):
            job.wait()

    def close(self) -> None:
        self.finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _point(point: Point) -> tuple[int, int]:
    semaphore, value = point if isinstance(point, tuple) else (point, 0)
    return (semaphore.handle if semaphore else 0), value


class Application(Queue):
    """An instance, a device and its queue. Closing destroys all that it made."""

    _calls_type: Any = LocalCalls

    def __init__(
        self,
        extensions: Sequence[str] = (MEMORY_FD,),
        features: Sequence[str] = ("timelineSemaphore",),
        *,
        api_version: tuple[int, int] = (1, 2),
        name: str = DEVICE_NAME,
        **more: Any,
    ) -> None:
        if unknown := set(features) - set(FEATURES):
            raise ValueError(f"Cannot enable {sorted(unknown)}; choose from {FEATURES}")
        self.extensions, self.features, self.api_version = tuple(extensions), tuple(features), api_version
        version = api_version[0] << 22 | api_version[1] << 12
        self._start(self._calls_type.open(version, name, " ".join(extensions), " ".join(features), **more))
        self.children: list[Resource | Semaphore] = []
        self.closed = False
        description = self.calls.describe()
        self.name = description.name.decode()
        self.device_uuid, self.driver_uuid = bytes(description.device_uuid), bytes(description.driver_uuid)

    @property
    def handles(self) -> tuple[int, int, int, int, int]:
        """The instance, physical device, device, queue and queue family."""
        raw = self.calls.handles
        return raw.instance, raw.physical_device, raw.device, raw.queue, raw.queue_family

    def buffer(self, nbytes: int, **memory: Any) -> "Resource":
        """Create a buffer. `memory` is as for `Resource`."""
        return Resource(self, Recipe(nbytes=nbytes), **memory)

    def image(
        self, extent: Sequence[int], format: str = "rgba8", *, tiling="optimal", row_pitch=0, **memory: Any
    ) -> "Resource":
        """Create an image of (width, height) or (width, height, depth). "drm" is the linear modifier."""
        code, texel = FORMATS[format]
        recipe = Recipe(math.prod(extent) * texel, format=code, tiling=TILINGS[tiling], row_pitch=row_pitch)
        recipe.width, recipe.height, recipe.depth = (*extent, 1)[:3]
        return Resource(self, recipe, **memory)

    def semaphore(self, *, timeline=False, initial=0, exportable=False, fd: int | None = None) -> "Semaphore":
        """Create a semaphore, importing `fd` if given."""
        semaphore = Semaphore(self, self.calls.create_semaphore(timeline, initial, exportable))
        if fd is not None:
            self.calls.import_semaphore(semaphore.handle, fd)
        return semaphore

    def close(self) -> None:
        if self.closed:
            return
        self.finish()
        for child in list(self.children):
            child.close()
        self.closed = True
        self.calls.close()


class Resource:
    """A buffer or an image, with memory of its own. Images rest in `layout`.

    `kind` makes the memory exportable, or says what `fd` is. Importing gives `fd` to the driver, as in
    Vulkan, and takes the exporter's `allocation_size`, `memory_type`, `dedicated` and `offset`.
    While `shared`, which importing and `export` set, it rests released to the external queue family.
    """

    def __init__(
        self,
        application: Application,
        recipe: Recipe,
        *,
        kind: str | None = None,
        fd: int | None = None,
        dedicated: bool = False,
        host_visible: bool = False,
        offset: int = 0,
        allocation_size: int = 0,
        memory_type: int = -1,
        usage: int = 0,
        layout: int = GENERAL,
    ) -> None:
        self._application = application
        self.shared = fd is not None
        self.kind = kind or ("opaque-fd" if self.shared else None)
        recipe.handle_type, recipe.fd = HANDLE_TYPES[self.kind], -1 if fd is None else fd
        recipe.dedicated, recipe.host_visible, recipe.usage = dedicated, host_visible, usage
        recipe.offset, recipe.allocation_size, recipe.memory_type = offset, allocation_size, memory_type
        self._created = created = application.calls.create(recipe)
        application.children.append(self)

        self.handle, self.memory = created.buffer or created.image, created.memory
        self.nbytes, self.format, self.tiling = recipe.nbytes, recipe.format, recipe.tiling
        self.extent = (recipe.width, recipe.height, recipe.depth) if created.image else ()
        self.allocation_size, self.memory_type = created.allocation_size, created.memory_type
        self.dedicated, self.offset, self.layout = dedicated, offset, layout
        self.row_pitch, self.usage = created.row_pitch, created.usage
        if created.image and not self.shared:
            application.submit(**self._target(layout=UNDEFINED, new_layout=layout)).wait()

    @property
    def description(self) -> dict[str, Any]:
        """The keywords that an importer passes along with `fd`."""
        names = "kind", "allocation_size", "memory_type", "dedicated", "offset"
        return {name: getattr(self, name) for name in names}

    @property
    def mapped(self) -> memoryview:
        """The whole allocation, if it is `host_visible` and in this process."""
        if not (self._created.mapped and isinstance(self._application.calls, LocalCalls)):
            raise ValueError("The memory is not mapped in this process")
        data = (ctypes.c_uint8 * self.allocation_size).from_address(self._created.mapped)
        return memoryview(data).cast("B")

    def export(self, *, share: bool = True) -> int:
        """Return a new descriptor, which is the caller's. `share=False` leaves ownership alone."""
        if share and not self.shared:
            self._application.submit(**self._target(release=self._outside)).wait()
            self.shared = True
        return self._application.calls.export(self.memory, HANDLE_TYPES[self.kind])

    def fill(self, data: bytes, **options: Any) -> Job:
        """Submit a copy of `data` into it, and return without waiting."""
        size = memoryview(data).nbytes
        if size > self.nbytes or (self.extent and size != self.nbytes):
            raise ValueError(f"Cannot fill {self.nbytes} bytes with {size}")
        return self._application.fill(data, **self._target(**options))

    def start_read(self, **options: Any) -> Job:
        return self._application.start_read(self.nbytes, **self._target(**options))

    def read(self, **options: Any) -> bytes:
        return self._application.read(self.nbytes, **self._target(**options))

    def close(self) -> None:
        if self in self._application.children:
            self._application.finish()
            self._application.children.remove(self)
            self._application.calls.destroy(self._created)

    @property
    def _outside(self) -> int:
        foreign = self.kind == "dma-buf" and QUEUE_FOREIGN in self._application.extensions
        return FOREIGN if foreign else EXTERNAL

    def _target(self, **options: Any) -> dict[str, Any]:
        target: dict[str, Any] = {"buffer": self.handle}
        if self.extent:
            target = {"image": self.handle, "extent": self.extent, "layout": self.layout}
            target["holds_depth"] = self.format == FORMATS["d32f"][0]
        if self.shared:
            target |= {"acquire": self._outside, "release": self._outside}
        return target | options


class Semaphore:
    """`signal`, `wait` and `value` act on the host, and need a timeline."""

    def __init__(self, application: Application, handle: int) -> None:
        self._application, self.handle = application, handle
        application.children.append(self)

    def export(self) -> int:
        return self._application.calls.export_semaphore(self.handle)

    def signal(self, value: int) -> None:
        self._application.calls.signal(self.handle, value)

    def wait(self, value: int, timeout: float = _PATIENCE) -> bool:
        """Say whether `value` was reached in time."""
        try:
            self._application.calls.wait(self.handle, value, int(timeout * 1e9))
        except VulkanError as error:
            if error.code != TIMEOUT:
                raise
            return False
        return True

    @property
    def value(self) -> int:
        return self._application.calls.value(self.handle)

    def close(self) -> None:
        if self in self._application.children:
            self._application.finish()
            self._application.children.remove(self)
            self._application.calls.destroy_semaphore(self.handle)
