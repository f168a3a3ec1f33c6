"""Destroys crossbuf's own instance at exit, after its devices and all that is on them.

An `atexit` handler would come too soon: other handlers, finalizers and daemon threads may still use a
device, and arrays may still point into its memory. So the instance is held by `sys`, the last module that
the interpreter empties, and by each such array, and is destroyed when they have all let go of it.
What runs at that time can use no global name, and no builtin.
"""

import atexit
import os
import sys
import threading
import weakref
from functools import partial
from typing import Any

from ..._core.context import Context
from ..._core.ffi import Functions, ffi
from . import generated as c
from .binding import NULL, calling_threads, struct

_PATIENCE_NANOSECONDS = 1_000_000_000
_HELD_AS = "_crossbuf_vulkan_instances"

# Objects on one device, oldest first. Each has the function that destroys it, its handle, and then
# whatever has to outlive it.
Children = dict[object, tuple[Any, ...]]


class _OwnDevice:
    def __init__(self, vk: Functions, handle: int, queue: int) -> None:
        self._handle = handle
        # There can be several, since a user may wrap crossbuf's device as their own.
        self.contexts: list[tuple[weakref.ref[Context], Children]] = []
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
        for reference, children in self.contexts:
            if context := reference():
                context.lost = True
            for destroy, child, *_ in children.values():
                destroy(self._handle, child, 0)
        self._destroy(self._handle, 0)


class OwnInstance:
    def __init__(self, vk_instance: Functions, handle: int) -> None:
        self._handle, self._destroy = handle, vk_instance.DestroyInstance
        self._process, self._current_process = os.getpid(), os.getpid
        self._devices: dict[int, _OwnDevice] = {}
        self._calling_threads, self._current_thread = calling_threads, threading.get_ident
        self._running_threads: set[int] = set()
        # Whether the user has been given its handle or a device's, and so may have made objects on it.
        self.handed_out = False

    def keep_until_exit(self) -> None:
        vars(sys).setdefault(_HELD_AS, {})[self._handle] = self
        # If this is itself an exit handler's doing, no new handler will be called.
        self._note_running_threads()
        atexit.register(self._note_running_threads)

    def _note_running_threads(self) -> None:
        self._running_threads = set(sys._current_frames())

    def add_device(self, vk: Functions, handle: int, queue: int) -> None:
        self._devices[handle] = _OwnDevice(vk, handle, queue)

    def add_context(self, context: Context, device: int, children: Children) -> None:
        """Its `children` go with `device`, if that is one of crossbuf's."""
        if device in self._devices:
            self._devices[device].contexts.append((weakref.ref(context), children))

    def __del__(self) -> None:
        # A forked child has only a copy of its parent's driver.
        if self._current_process() != self._process:
            return
        if self.handed_out:
            return
        # A daemon thread is stopped only once it returns from the driver.
        if self._running_threads & self._calling_threads - {self._current_thread()}:
            return
        # One device may be waiting for another, and nothing can be destroyed under work that hangs.
        for device in self._devices.values():
            if not device.falls_idle():
                return
        for device in self._devices.values():
            device.destroy()
        self._destroy(self._handle, 0)


def own_instance(handle: int) -> OwnInstance | None:
    """`None` if the instance is a user's."""
    instances: dict[int, OwnInstance] = getattr(sys, _HELD_AS, {})
    return instances.get(handle)
