"""One module per third-party library, imported once an object of that library is seen.

`register_adapter` describes the hooks. Our own array adapters may also use private forms, which say
more than the public ones can: `describe(obj, stream)` gives a `Strided`, `device(obj)` may give a
context and a queue, `unshare(obj)` gives a copy-on-write `out` memory of its own, `new_array(like, shape,
dtype)` makes the result of `read(like=)`, and `colours(obj)` gives what to write to a colour image instead.
For `access(like=)`, `expire(array)` runs as the block ends, and `is_immutable(like)` allows only reading.
A renderer's adapter may have `attachment(obj, name)`, which gives a native object and defaults.
"""

import importlib
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from .._arrays.strided import Strided
from .._core.hostmem import check_mapped
from . import protocols

_HOOKS = ("native", "context", "activate", "watch", "prepare", "array", "device")

# Set while `crossbuf.read` fills a list of arrays. Adapters note in it the renderers that they have drawn.
read_together: ContextVar[set[object]] = ContextVar("read_together")


class _Entry(NamedTuple):
    adapter: object
    shares: str


_entries: dict[str, _Entry] = {}


def register_adapter(package: str, adapter: object, *, shares: str = "") -> None:
    """Teach crossbuf the objects of a library. A later call for the same package replaces this one.

    The adapter is asked about objects whose class, or a base of it, is defined in `package`. It has
    any of the functions below. Each returns `None` for an object that is not its concern.

    - `native(obj)`: something else that `share` takes, such as a `GLTexture`; or a pair of that and a
      dict of defaults for `shape`, `dtype`, `region` and `mipmaps`. The context is current.
    - `context(obj)`: the default for `share`'s `context`.
    - `activate(context)`: a context manager inside which `context` is current.
    - `watch(context)`: a function that says whether the context, which is current, has since been destroyed.
    - `prepare(obj, native)`: runs before each use of the shared object, with the context current.
    - `array(obj)`: something else that `write` and `read` take, such as the result of `from_pointer`.
    - `device(obj)`: a `Device`.

    Args:
        package: The library's import name, which may be dotted. It is not imported.
        adapter: An object or module with those functions; or a module's name, to import on first need.
        shares: What `share` now takes, for the error that lists such things.
    """
    if not isinstance(package, str) or not isinstance(shares, str):
        raise TypeError(f"package and shares are strings, not {package!r} and {shares!r}.")
    for name in (package, adapter):
        if isinstance(name, str) and not all(part.isidentifier() for part in name.split(".")):
            raise ValueError(f"{name!r} is not the name of a module.")
    if not isinstance(adapter, str) and not any(callable(getattr(adapter, name, None)) for name in _HOOKS):
        raise TypeError(f"An adapter has at least one of {', '.join(_HOOKS)}, and {adapter!r} has none.")
    _entries[package] = _Entry(adapter, shares)
    _hooks.cache_clear()


def shareable() -> list[str]:
    """What the adapters let `share` take."""
    return [f"{package}: {entry.shares}" for package, entry in _entries.items() if entry.shares]


def _adapters_of(kind: type) -> list[object]:
    """Those of the class before those of its bases, and a subpackage's before its parent's."""
    found: list[object] = []
    # A ctypes pointer, such as glfw's window, belongs with what it points to.
    pointee = getattr(kind, "_type_", None)
    for base in (*kind.__mro__, *([pointee] if isinstance(pointee, type) else [])):
        package = str(base.__module__)
        while package:
            if (entry := _entries.get(package)) and entry.adapter not in found:
                found.append(entry.adapter)
            package = package.rpartition(".")[0]
    return [importlib.import_module(adapter) if isinstance(adapter, str) else adapter for adapter in found]


@lru_cache(maxsize=256)
def _hooks(kind: type, name: str) -> tuple[Callable[..., Any], ...]:
    hooks = []
    for adapter in _adapters_of(kind):
        if hook := getattr(adapter, name, None):
            hooks.append(partial(_context_and_queue, hook) if name == "device" else hook)
        elif name == "describe" and (hook := getattr(adapter, "array", None)):
            hooks.append(partial(_described, hook))
    return tuple(hooks)


def _context_and_queue(hook: Callable[[object], Any], obj: object) -> Any:
    found = hook(obj)
    if found is None or isinstance(found, tuple):
        return found
    if not hasattr(found, "_context"):
        raise TypeError(f"An adapter's `device` returns a crossbuf.Device, not a {type(found).__name__}.")
    return found._context, found._queue


def describe(array: Any, stream: object, *, adapted: bool = True) -> Strided | None:
    """Where any array's elements are, or `None` if it is no array. Adapters are asked if `adapted`."""
    if isinstance(array, np.ndarray):
        return protocols.describe_numpy(array)
    if hasattr(array, "_crossbuf_strided"):
        return array._crossbuf_strided()  # type: ignore[no-any-return]
    described: Strided | None = ask("describe", array, stream) if adapted else None
    if described is None:
        described = protocols.describe(array, stream)
        if described is not None and described.context.is_host:
            check_mapped(*described.extent())
    return described


def _described(hook: Callable[[object], Any], obj: object, stream: object) -> Any:
    array = hook(obj)
    if array is None:
        return None
    described = describe(array, stream, adapted=type(array) is not type(obj))
    if described is None:
        raise TypeError(f"An adapter's `array` returned a {type(array).__name__}, which is not an array.")
    described.owner, described.recogniser = (described.owner, obj), None
    return described


def offers(name: str, obj: object) -> bool:
    kind: type = obj.__class__
    return bool(_hooks(kind, name))


def ask(name: str, obj: object, *arguments: object) -> Any:
    """The answer of the first adapter for `obj`'s library that has one."""
    kind: type = obj.__class__
    for hook in _hooks(kind, name):
        if (answer := hook(obj, *arguments)) is not None:
            return answer
    return None


_QT = "QOpenGLTexture, QOpenGLBuffer, QOpenGLFramebufferObject, QOpenGLWidget, QOpenGLWindow"

for _package, _module, _shares in (
    ("moderngl", "moderngl", "buffers, textures, renderbuffers, framebuffers"),
    ("PySide6", "qt", _QT),
    ("PyQt6", "qt", _QT),
    ("pyglet", "pyglet", "textures, regions of them, sprites, buffers, framebuffers"),
    ("vispy", "vispy", "gloo objects; image, volume, marker, line and mesh visuals; canvases"),
    ("pyqtgraph", "pyqtgraph", "GL image, volume, scatter, line and mesh items"),
    ("imgui_bundle", "imgui_bundle", "ImTextureRef, ImTextureData, TextureGpu, GlTexture"),
    ("OpenGL", "pyopengl", "VBO"),
    ("glfw", "glfw", ""),
    ("mujoco", "mujoco", "Renderer"),
    ("vtkmodules", "vtk", "render windows, renderers, textures, actors"),
    ("pyvista", "vtk", "plotters, and all that VTK has"),
    ("napari", "napari", "image layers"),
    ("panda3d", "panda3d", "textures, windows, buffers"),
    ("pyrender", "pyrender", "OffscreenRenderer"),
    ("fastplotlib", "fastplotlib", "image, volume, line and scatter graphics"),
    ("slangpy", "slangpy", "buffers, textures and tensors of a Vulkan device"),
    ("wgpu", "wgpu", "buffers, textures"),
    ("pygfx", "pygfx", "buffers, textures"),
    ("arrayfire", "arrayfire", ""),
    ("av", "av", ""),
    ("crossbuf", "yuv", ""),
    ("cuda.core", "cuda_core", ""),
    ("cupy", "cupy", ""),
    ("jax", "jax", ""),
    ("jaxlib", "jax", ""),
    ("numba", "numba", ""),
    ("numba_cuda", "numba", ""),
    ("PIL", "pillow", ""),
    ("pyopencl", "pyopencl", ""),
    ("torch", "torch", ""),
    ("warp", "warp", ""),
):
    register_adapter(_package, f"{__name__}.{_module}", shares=_shares)
