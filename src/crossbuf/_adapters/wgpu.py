"""wgpu's devices, buffers and textures."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import wgpu

from .._apis.wgpu import context_of
from .._core.context import Context
from .._core.wgpu_natives import WgpuObject
from .private import PrivateNames

_PRIVATE = PrivateNames("wgpu", "0.33")


def native(obj: Any) -> object:
    if isinstance(obj, wgpu.GPUTextureView):
        raise TypeError("A GPUTextureView cannot be shared. Share its texture.")
    return WgpuObject(obj) if isinstance(obj, (wgpu.GPUBuffer, wgpu.GPUTexture)) else None


@_PRIVATE.needed
def device(obj: Any) -> tuple[Context, None] | None:
    owner = obj._device if isinstance(obj, wgpu.GPUQueue) else obj
    return (context_of(owner), None) if isinstance(owner, wgpu.GPUDevice) else None


@_PRIVATE.needed
def around_instance_creation(block: Callable[[], AbstractContextManager[None]]) -> bool:
    """Have wgpu make its one instance inside `block`, or return `False` if it has made it already.

    It is not made now, since wgpu's `set_instance_extras` works only until then.
    """
    with _PRIVATE.importing():
        from wgpu.backends.wgpu_native import _helpers
    if _helpers._the_instance is not None:
        return False
    library = _helpers.lib

    class LibraryUntilThen:
        def __getattr__(self, name: str) -> Any:
            return self._create_instance if name == "wgpuCreateInstance" else getattr(library, name)

        def _create_instance(self, descriptor: Any) -> Any:
            with block():
                instance = library.wgpuCreateInstance(descriptor)
            _helpers.lib = library
            return instance

    _helpers.lib = LibraryUntilThen()
    return True
