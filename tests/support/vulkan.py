"""Vulkan's party, on the foreign application's queue code, and devices made with the test layer's options."""

import functools
import math
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

import crossbuf
from crossbuf._apis import vulkan as package
from crossbuf._apis.vulkan import discovery
from tests.foreign.binding import Recipe
from tests.foreign.user_vulkan import MEMORY_FD, MEMORY_HOST, SHADER_READ_ONLY, Application, Queue

from .drivers import VULKAN_STANDIN
from .party import SHAPE, Party

USUAL_EXTENSIONS = (MEMORY_FD, MEMORY_HOST)
ADOPTED = ("private-buffer", "exportable-buffer", "private-image", "exportable-image")
_BALLAST_BYTES = 4 << 20


@functools.cache
def _own_contexts(key):
    return discovery.discover()


def use_layer_options(monkeypatch, options):
    """Devices last until exit, so each set of options gets one."""
    for option, value in options.items():
        VULKAN_STANDIN.set(option, value)
    key = frozenset(options) - {"delay_ms", "gl_semaphores"}
    for module in (package, discovery):
        monkeypatch.setattr(module, "contexts", functools.partial(_own_contexts, key))


def device_of(application):
    return crossbuf.VulkanDevice(
        *application.handles,
        extensions=application.extensions,
        features=application.features,
        api_version=application.api_version,
    )


@functools.cache
def lasting_application(extensions, key):
    application = Application(extensions)
    return device_of(application), application


def as_native(device, made, **changes):
    """One of the application's buffers or images, described to crossbuf."""
    details = {"usage": made.usage}
    if made.kind:
        details |= made.description | {"memory": made.memory}
        details["exportable"] = details.pop("kind")
    if not made.extent:
        return crossbuf.VulkanBuffer(device, made.handle, **{"size": made.nbytes} | details | changes)
    extent = made.extent if made.extent[2] > 1 else made.extent[:2]
    details |= {"layout": made.layout, "tiling": "linear" if made.tiling else "optimal"}
    return crossbuf.VulkanImage(
        device, made.handle, **{"extent": extent, "format": made.format} | details | changes
    )


def _target(native):
    if isinstance(native, crossbuf.VulkanBuffer):
        return {"buffer": native.handle}
    return {"image": native.handle, "extent": native.extent, "layout": native.layout}


class VulkanParty(Party):
    """Its own objects are on the host: bytes to copy in, or a job that copies out.

    A `slow` party does a millisecond or so of other work before each copy, times its `slowness`.
    """

    def __init__(self, cleanup, device, application=None, slow=False):
        super().__init__(cleanup)
        self.spec = device
        self.application = application
        handles = device.instance, device.physical_device, device.device, device.queue, device.queue_family
        self.queue = cleanup.enter_context(Queue(*handles))
        self._ballast = 0
        if slow:
            made = self.queue.calls.create(Recipe(nbytes=_BALLAST_BYTES, memory_type=-1, fd=-1))
            cleanup.callback(self.queue.calls.destroy, made)
            cleanup.callback(self.queue.finish)
            self._ballast = made.buffer

    def new(self, data, like=None):
        return SimpleNamespace(result=data.tobytes)

    def copy(self, source, target, shape):
        delay = {"ballast": self._ballast, "ballast_fills": self.slowness if self._ballast else 0}
        if isinstance(source, SimpleNamespace):
            self.queue.fill(source.result(), **_target(target), **delay)
        else:
            target.result = self.queue.start_read(math.prod(shape), **_target(source), **delay).wait

    def download(self, own, shape):
        return np.frombuffer(own.result(), np.uint8).reshape(shape)

    def adoptable(self, kind):
        memory = {"kind": "opaque-fd"} if kind.startswith("exportable") else {}
        if kind.endswith("buffer"):
            # With the spare bytes that llvmpipe needs.
            made = self.application.buffer(math.prod(SHAPE) + 16, **memory)
        else:
            made = self.application.image(SHAPE[1::-1], layout=SHADER_READ_ONLY, dedicated=True, **memory)
        self.cleanup.callback(made.close)
        self.cleanup.callback(self.queue.finish)
        made.fill(bytes(made.nbytes))
        return as_native(self.spec, made)

    @contextmanager
    def stalled(self):
        calls = self.queue.calls
        gate = SimpleNamespace(handle=calls.create_semaphore(True, 0, False))
        self.cleanup.callback(calls.destroy_semaphore, gate.handle)
        self.cleanup.callback(self.queue.submit(wait=(gate, 1)).wait)
        try:
            yield
        finally:
            calls.signal(gate.handle, 1)
