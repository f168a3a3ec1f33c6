"""A Vulkan queue, crossbuf's or the user's."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, ClassVar, Self

from .. import _apis
from .._core.natives import as_raw_handle
from .._core.vulkan_natives import WANTED_EXTENSIONS
from .device import Device

if TYPE_CHECKING:
    from .._apis.vulkan.context import VulkanContext


def _names(names: Iterable[str | bytes], what: str) -> list[str]:
    if isinstance(names, str | bytes):
        raise TypeError(f"{what} is a list of names, not one name.")
    return [name.decode() if isinstance(name, bytes) else name for name in names]


class VulkanDevice(Device):
    """Your own Vulkan queue, from raw handles. `device("vulkan")` gives one of crossbuf's.

    Enable those of `EXTENSIONS` and `FEATURES` that the driver has. Without them sharing takes a
    lesser route, which names what is missing. Close its resources, or this, before you destroy it.

    Args:
        instance: A `VkInstance` of version 1.1 or later.
        physical_device: The `VkPhysicalDevice`.
        device: The `VkDevice`.
        queue: The `VkQueue` that crossbuf submits to, and only during its own calls.
        queue_family: Its family's index.
        extensions: The device extensions that were enabled.
        features: The names of the features that were enabled.
        api_version: The instance's `apiVersion`, packed or as `(major, minor)`.
        lock: Held around each submission, if other threads use the queue.
    """

    EXTENSIONS: ClassVar[tuple[str, ...]] = WANTED_EXTENSIONS
    FEATURES: ClassVar[tuple[str, ...]] = ("timelineSemaphore",)

    __slots__ = ()
    _context: "VulkanContext"

    def __init__(
        self,
        instance: Any,
        physical_device: Any,
        device: Any,
        queue: Any,
        queue_family: int,
        *,
        extensions: Iterable[str | bytes] = (),
        features: Iterable[str | bytes] = (),
        api_version: int | tuple[int, ...] = (1, 1),
        lock: AbstractContextManager[Any] | None = None,
    ) -> None:
        given = {"instance": instance, "physical_device": physical_device, "device": device, "queue": queue}
        handles = tuple(as_raw_handle(value, name) for name, value in given.items())
        assert len(handles) == 4
        if not all(handles):
            raise ValueError(f"{list(given)[handles.index(0)]} is null.")
        if lock is not None and not isinstance(lock, AbstractContextManager):
            raise TypeError(f"lock is a context manager, such as a threading.RLock, not {lock!r}.")
        version = (
            api_version[0] << 22 | api_version[1] << 12 if isinstance(api_version, tuple) else api_version
        )
        family = as_raw_handle(queue_family, "queue_family")
        enabled = _names(extensions, "extensions"), _names(features, "features")
        super().__init__(_apis.load("vulkan").users_context(handles, family, *enabled, version, lock), None)
        self._context.default_device = self

    @property
    def instance(self) -> int:
        self._context.hand_out()
        return int(self._context.physical.instance)

    @property
    def physical_device(self) -> int:
        return int(self._context.physical.handle)

    @property
    def device(self) -> int:
        self._context.hand_out()
        return int(self._context.device)

    @property
    def queue(self) -> int:
        return int(self._context.handles[1])

    @property
    def queue_family(self) -> int:
        return int(self._context.family)

    @property
    def extensions(self) -> frozenset[str]:
        return frozenset(self._context.extensions)

    @property
    def lock(self) -> AbstractContextManager[Any]:
        """Hold this while you submit to `queue`, if other threads use crossbuf."""
        return self._context.lock

    def close(self) -> None:
        """Wait, and free all that crossbuf has on the device. Its resources can then only be closed.

        crossbuf's own devices stay open.
        """
        context = self._context
        if not context.own and not context.lost:
            context.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
