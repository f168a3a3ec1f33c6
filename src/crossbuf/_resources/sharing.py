"""`share`."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Literal

from numpy.typing import DTypeLike

from .. import _adapters, _apis
from .._arrays.plan import check_options
from .._core.layout import Box, Layout, ShapeLike
from .._core.natives import GLFramebuffer, Native
from .._core.protocol import Memory, closed_on_failure
from .._core.wgpu_natives import WgpuObject
from .create import Require, invited, resolve_guests
from .device import Device
from .devices import DeviceSpec, default_device, resolve
from .links import check_require
from .resource import Buffer, Image
from .state import State

_NATIVES = "GLBuffer, GLTexture, GLRenderbuffer, GLFramebuffer, VulkanBuffer, VulkanImage, D3D12Resource"
_DEFAULTS = ("shape", "dtype", "region", "mipmaps")
_MAX_ADAPTER_STEPS = 8


class _Adapted:
    """Makes current a context that only its library's adapter knows how to."""

    def __init__(self, context: object) -> None:
        self._context = context

    def __enter__(self) -> None:
        self._manager = _adapters.ask("activate", self._context)
        self._manager.__enter__()

    def __exit__(self, *error: object) -> None:
        self._manager.__exit__(*error)


def _activation(context: object) -> Any:
    adapted = _adapters.ask("activate", context) is not None
    return _apis.load("opengl").Activation(_Adapted(context) if adapted else context)


def _unrecognised(obj: object) -> TypeError:
    libraries = "".join(f"\n  {line}" for line in _adapters.shareable())
    hint = " Say what a name stands for, as in GLTexture(name)." if isinstance(obj, Integral) else ""
    return TypeError(
        f"This {type(obj).__name__} cannot be shared.{hint} `share` takes\n"
        f"  crossbuf: {_NATIVES}{libraries}\n"
        "Arrays go to `write` and `read`. `register_adapter` adds another library."
    )


def _unwrap(obj: object) -> tuple[Any, dict[str, Any], list[object]]:
    """The native object, the adapters' defaults, and the library objects on the way to it."""
    defaults: dict[str, Any] = {}
    wrappers: list[object] = []
    while not isinstance(obj, Native):
        answer = _adapters.ask("native", obj)
        if answer is None or len(wrappers) == _MAX_ADAPTER_STEPS:
            raise _unrecognised(obj)
        wrappers.append(obj)
        obj, offered = answer if isinstance(answer, tuple) else (answer, {})
        if unknown := offered.keys() - _DEFAULTS:
            raise TypeError(f"An adapter gives defaults for {', '.join(_DEFAULTS)}; not {unknown}.")
        defaults = offered | defaults
    return obj, defaults, wrappers


def _home(native: Any, api: str) -> Device:
    if isinstance(native, WgpuObject):
        return default_device(_apis.load(api).context_of(native.resource))
    return resolve(getattr(native, "device", api), None)


def _block(layout: Layout, region: Any) -> tuple[Layout, Box]:
    """An integer in place of the first slice picks one layer of a volume, as a 2D image."""
    layer = layout.volume and isinstance(region, tuple) and bool(region) and isinstance(region[0], Integral)
    slices = (slice(region[0], region[0] + 1 or None), *region[1:]) if layer else region
    given = check_options(layout, False, None, slices, None, None).region
    spans = given + tuple(map(range, layout.shape[len(given) :]))
    axes = 3 if layout.volume else 2
    whole_texels = spans[axes:] in ((), (range(layout.channels),))
    if not whole_texels or any(not span or span.step != 1 for span in spans):
        raise ValueError(f"A shared region is a block of whole texels of {layout.shape}; not {region}.")
    z, y, x = (range(1), *spans[:axes])[-3:]
    shape = [len(span) for span in spans]
    if layer:
        shape = shape[1:] if layout.channels > 1 else shape[1:3]
    return layout.with_shape(shape), Box(x.start, y.start, z.start, len(x), len(y), len(z))


def _narrowed(memory: Memory, region: object) -> Memory:
    if region is None:
        return memory
    with closed_on_failure(memory):
        if not memory.layout.image or memory.context.api != "opengl":
            raise ValueError("`share` takes a region of an OpenGL image only. `write` and `read` take any.")
        layout, box = _block(memory.layout, region)
        if layout.shape == memory.layout.shape:
            return memory
        from .._apis.opengl.parts import Part

        return Part(memory, layout, box)  # type: ignore[arg-type]


def share(
    obj: Any,
    *,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    guests: Iterable[DeviceSpec] = (),
    require: Require = None,
    context: Any = None,
    mipmaps: bool | None = None,
    region: slice | tuple[slice | int, ...] | None = None,
    attachment: Literal["color", "depth"] | int | None = None,
) -> Buffer | Image:
    """Adopt a graphics object that stays yours. Close the result before you delete or respecify it.

    Args:
        obj: A buffer, texture, framebuffer or drawable of moderngl, PySide6, PyQt6, pyglet, vispy,
            pyqtgraph, imgui-bundle, PyOpenGL, MuJoCo, slangpy, wgpu or pygfx; a `GLBuffer`, `GLTexture`,
            `GLRenderbuffer` or `GLFramebuffer` of the current context; a `VulkanBuffer`, `VulkanImage` or
            `D3D12Resource`.
        shape: How to see a buffer; one extent may be -1. An image's comes from the driver.
        dtype: A buffer's element type: what its library says, or else `uint8`.
        guests: Devices to plan routes for now.
        require: As for `buffer`.
        context: Made current around each call: a toolkit's window, widget or canvas, a context manager,
            or an object with `makeCurrent`, `make_current` or `switch_to`. By default, the object's own
            if it knows it.
        mipmaps: Regenerate a texture's mipmaps after each change. By default, only if its library
            says that it has them.
        region: Slices into an OpenGL image. The resource is that block alone. An integer in place of
            the first slice picks one layer of a 3D or array texture.
        attachment: Which image of a framebuffer or renderer: `"color"`, `"depth"` or a colour index.
    """
    check_require(require)
    with ExitStack() as scope:
        context = _adapters.ask("context", obj) if context is None else context
        activation = None if context is None else _activation(context)
        if activation and (deactivate := activation.enter(None)):
            scope.callback(deactivate)
        native, defaults, wrappers = _unwrap(obj)
        if attachment is not None:
            if not isinstance(native, GLFramebuffer):
                raise ValueError(f"attachment= applies to a framebuffer, not to a {type(obj).__name__}.")
            native = replace(native, attachment=attachment)
        api = native._api
        home = _home(native, api)
        if home.api != api or (activation and api != "opengl"):
            raise ValueError(f"This {type(obj).__name__} needs a device of {api}, and no context=.")
        home._context.check()
        visitors = resolve_guests(guests, home)

        if dtype is None:
            shape, dtype = defaults.get("shape") if shape is None else shape, defaults.get("dtype")
        mipmaps = defaults.get("mipmaps", False) if mipmaps is None else mipmaps
        if mipmaps and api != "opengl":
            raise ValueError("mipmaps=True applies to OpenGL textures only.")
        options = {"mipmaps": True} if mipmaps else {}
        memory = _apis.load(api).adopt(home._context, native, shape, dtype, **options)
        memory = _narrowed(_narrowed(memory, defaults.get("region")), region)

        memory.held_by_others = True
        state = State(home, memory, require)
        state.preparations = [
            partial(_adapters.ask, "prepare", wrapper, native)
            for wrapper in wrappers
            if _adapters.offers("prepare", wrapper)
        ]
        state.adopted, state.ownership.activation = wrappers or obj, activation
        state.exportable = True
        return (Image if memory.layout.image else Buffer)(invited(state, visitors))
