"""Destroys crossbuf's own instance at exit, after its devices and all that is on them.

An `atexit` handler would come too soon: other handlers, finalizers and daemon threads may still use a
device, and arrays may still point into its memory. All of those refer to the instance, so it is destroyed
when the interpreter lets go of the last reference. If that never happens, it is left to the driver.

By then the interpreter may have emptied any module, so what runs at that time uses no global name.
"""

import os
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ..._core.ffi import Functions, ffi
from . import generated as c
from .binding import NULL, struct

_PATIENCE_NANOSECONDS = 1_000_000_000

# Objects on one device, oldest first. Each has the function that destroys it, its handle, and then
# whatever has to outlive it.
Children = dict[object, tuple[Any, ...]]

_anchors: WeakValueDictionary[int, Any] = WeakValueDictionary()


class _OwnDevice:
    def __init__(self, vk: Functions, handle: int, queue: int, children: list[Children]) -> None:
        self._handle, self._children = handle, children
        self._destroy, self._destroy_fence = vk.DestroyDevice, vk.DestroyFence
        self._fence = fence = ffi.new("uint64_t[1]")
        self._create_fence = partial(vk.CreateFence, handle, struct("VkFenceCreateInfo"), 0, fence)
        self._submit = partial(vk.QueueSubmit, queue, 0, NULL)
        self._wait = partial(vk.WaitForFences, handle, 1, fence, 1, _PATIENCE_NANOSECONDS)
        self._idle_codes = (c.SUCCESS, c.ERROR_DEVICE_LOST)

    def falls_idle(self) -> bool:
        """Like `vkDeviceWaitIdle`, but with a timeout."""
        return (self._create_fence() or self._submit(self._fence[0]) or self._wait()) in self._idle_codes

    def destroy(self) -> None:
        self._destroy_fence(self._handle, self._fence[0], 0)
        for children in self._children:
            for destroy, child, *_ in children.values():
                destroy(self._handle, child, 0)
        self._destroy(self._handle, 0)


class OwnInstance:
    """Whoever uses it holds its `anchor`."""

    def __init__(self, vk_instance: Functions, handle: int) -> None:
        self._handle, self._destroy = handle, vk_instance.DestroyInstance
        self._process, self._current_process = os.getpid(), os.getpid
        self._devices: list[_OwnDevice] = []
        # By device, one entry for each context on it. A user may wrap crossbuf's device as their own.
        self._children: dict[int, list[Children]] = {}

    def add_device(self, vk: Functions, handle: int, queue: int) -> None:
        self._devices.append(_OwnDevice(vk, handle, queue, self._children.setdefault(handle, [])))

    def add_children(self, device: int, children: Children) -> None:
        """These go with `device`, if that is one of crossbuf's."""
        if device in self._children:
            self._children[device].append(children)

    def anchor(self) -> Any:
        """A reference that the cycle collector cannot see through, since NumPy's arrays take no part in it.

        The collector runs the finalizers of a cycle in any order, and a user's may still need the device.
        """
        anchor = _anchors[self._handle] = np.array([self], object)
        return anchor

    def __del__(self) -> None:
        # A forked child has only a copy of its parent's driver.
        if self._current_process() != self._process:
            return
        # One device may be waiting for another, and nothing can be destroyed under work that hangs.
        for device in self._devices:
            if not device.falls_idle():
                return
        for device in self._devices:
            device.destroy()
        self._destroy(self._handle, 0)


def anchor_of(instance: int) -> Any:
    """An array that holds the `OwnInstance` with this handle, or `None` if the instance is a user's."""
    return _anchors.get(instance)
