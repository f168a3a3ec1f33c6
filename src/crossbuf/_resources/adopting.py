"""`share`, which makes a resource of a graphics object that the user made."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Literal

from numpy.typing import DTypeLike

from .. import _adapters, _apis
from .._arrays.options import check_options, ranges_of
from .._core.adoption import Adoption
from .._core.layout import Box, Layout, ShapeLike
from .._core.memory import Memory, closed_on_failure
from .._core.natives import GLFramebuffer, Native
from .activation import made_current
from .create import Require, resolve_guests, with_guests_planned
from .device import Device
from .devices import DeviceSpec, default_device, resolve
from .links import check_require
from .resource import Buffer, Image
from .state import State

_NATIVES = "GLBuffer, GLTexture, GLRenderbuffer, GLFramebuffer, VulkanBuffer, VulkanImage, D3D12Resource"
_DEFAULTS = ("shape", "dtype", "region", "mipmaps")
_OBSERVATIONS = {
    "linear-depth": "a renderer of MuJoCo, VTK, PyVista, Panda3D or pyrender, whose projection is known",
    "segmentation": "a renderer of MuJoCo",
}
_MAX_ADAPTER_STEPS = 8


def _unrecognised(obj: object) -> TypeError:
    libraries = "".join(f"\n  {line}" for line in _adapters.shareable())
    hint = " Say what a name stands for, as in GLTexture(name)." if isinstance(obj, Integral) else ""
    return TypeError(
        f"This {type(obj).__name__} cannot be shared.{hint} `share` takes\n"
        f"  crossbuf: {_NATIVES}{libraries}\n"
        "Arrays go to `write` and `read`. `register_adapter` adds another library."
    )


def _unwrap(obj: object) -> tuple[Native, dict[str, Any], list[object]]:
    """Ask adapters what `obj` wraps, and what that wraps, until one gives a native object.

    The result is that object, the defaults that the adapters gave for `share`'s arguments, and the
    wrappers, outermost first.
    """
    defaults: dict[str, Any] = {}
    wrappers: list[object] = []
    while not isinstance(obj, Native):
        answer = _adapters.ask("native", obj)
        if answer is None or len(wrappers) == _MAX_ADAPTER_STEPS:
            raise _unrecognised(obj)
        wrappers.append(obj)
        obj, offered = answer if isinstance(answer, tuple) else (answer, {})
        if unknown := offered.keys() - {*_DEFAULTS, "drawn_unscaled"}:
            raise TypeError(f"An adapter gives defaults for {', '.join(_DEFAULTS)}; not {unknown}.")
        defaults = offered | defaults
    return obj, defaults, wrappers


def _unwrap_attachment(obj: object, attachment: Any) -> tuple[Native, dict[str, Any], list[object]]:
    """`_unwrap` for the image that `attachment=` names."""
    if answer := _adapters.ask("attachment", obj, attachment):
        return answer[0], answer[1], [obj]
    native, defaults, wrappers = _unwrap(obj)
    if not isinstance(native, GLFramebuffer):
        raise ValueError(f"attachment= applies to a framebuffer, not to a {type(obj).__name__}.")
    if attachment in _OBSERVATIONS:
        raise ValueError(
            f"attachment={attachment!r} needs {_OBSERVATIONS[attachment]}, not a {type(obj).__name__}."
        )
    return replace(native, attachment=attachment), defaults, wrappers


def _home(native: Native, adoption: Adoption) -> Device:
    if adoption.context_of is not None:
        return default_device(adoption.context_of(native))
    return resolve(getattr(native, "device", native._api), None)


def _region_box(layout: Layout, region: Any) -> tuple[Layout, Box]:
    """The layout of the image that `region` cuts out, and where it lies.

    An integer in place of the first slice picks one layer of a volume, which becomes a 2D image.
    """
    try:
        options = check_options(layout, region=region)
    except IndexError as error:
        raise ValueError(str(error)) from None
    spans, layer = ranges_of(layout, options), layout.volume and options.indexed == (0,)
    if options.indexed and not layer:
        raise TypeError(f"A shared region is a tuple of slices, or starts with one layer; not {region}.")
    axes = 3 if layout.volume else 2
    whole_texels = spans[axes:] in ((), (range(layout.channels),))
    if not whole_texels or any(not span or span.step != 1 for span in spans):
        raise ValueError(f"A shared region is a block of whole texels of {layout.shape}; not {region}.")
    z, y, x = (range(1), *spans[:axes])[-3:]
    shape = [len(span) for span in spans]
    if layer:
        shape = shape[1:] if layout.channels > 1 else shape[1:3]
    return layout.with_shape(shape), Box(x.start, y.start, z.start, len(x), len(y), len(z))


def _cropped(memory: Memory, region: object, adoption: Adoption) -> Memory:
    if region is None:
        return memory
    with closed_on_failure(memory):
        if not memory.layout.image or adoption.crop is None:
            raise ValueError("`share` takes a region of an OpenGL image only. `write` and `read` take any.")
        layout, box = _region_box(memory.layout, region)
        return memory if layout.shape == memory.layout.shape else adoption.crop(memory, layout, box)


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
    attachment: Literal["color", "depth", "linear-depth", "segmentation"] | int | None = None,
) -> Buffer | Image:
    """Make a resource of a graphics object that you own.

    Close the resource before you delete the object or give it new storage.

    Args:
        obj: A buffer, texture, framebuffer or drawable of moderngl, PySide6, PyQt6, pyglet, vispy,
            pyqtgraph, imgui-bundle, PyOpenGL, MuJoCo, VTK, PyVista, napari, Panda3D, pyrender, fastplotlib,
            slangpy, wgpu or pygfx; a `GLBuffer`, `GLTexture`, `GLRenderbuffer` or `GLFramebuffer` of the
            current context; a `VulkanBuffer`, `VulkanImage` or `D3D12Resource`.
        shape: The shape to give a buffer; one extent may be -1. An image's shape comes from the driver.
        dtype: A buffer's element type: what its library says, or else `uint8`.
        guests: Devices whose routes are planned now, and not at their first use.
        require: As for `buffer`.
        context: Made current around each call: a toolkit's window, widget or canvas, a context manager,
            or an object with `makeCurrent`, `make_current` or `switch_to`. By default, the object's own
            if it knows it.
        mipmaps: Regenerate a texture's mipmaps after each change. By default, only if its library
            says that it has them.
        region: Slices into an OpenGL image. The resource is only that part. An integer in place of
            the first slice picks one layer of a 3D or array texture.
        attachment: Which image of a framebuffer or renderer: `"color"`, `"depth"` or a colour index.
            Some renderers also have [`"linear-depth"` and `"segmentation"`](observations.md).
    """
    check_require(require)
    with made_current(_adapters.ask("context", obj) if context is None else context) as activation:
        native, defaults, wrappers = (
            _unwrap(obj) if attachment is None else _unwrap_attachment(obj, attachment)
        )
        if require == "zero-copy":
            native = native._in_place()
        api, adoption = native._api, _apis.adoption(native._api)
        home = _home(native, adoption)
        if home.api != api or (activation and not home._context.named_by_being_current):
            raise ValueError(f"This {type(obj).__name__} needs a device of {api}, and no context=.")
        home._context.check()
        guest_devices = resolve_guests(guests, home)

        if dtype is None:
            shape, dtype = defaults.get("shape") if shape is None else shape, defaults.get("dtype")
        mipmaps = defaults.get("mipmaps", False) if mipmaps is None else mipmaps
        if mipmaps and adoption.keep_mipmaps is None:
            raise ValueError("mipmaps=True applies to OpenGL textures only.")
        memory = adoption.adopt(home._context, native, shape, dtype)
        if mipmaps and adoption.keep_mipmaps:
            with closed_on_failure(memory):
                adoption.keep_mipmaps(memory)
        # An adapter's region places the object in its atlas, and the caller's lies within that.
        memory = _cropped(_cropped(memory, defaults.get("region"), adoption), region, adoption)

        memory.held_by_others = True
        state = State(home, memory, require)
        state.preparations = [
            partial(_adapters.ask, "prepare", wrapper, native)
            for wrapper in wrappers
            if _adapters.offers("prepare", wrapper)
        ]
        state.adopted, state.ownership.activation = wrappers or obj, activation
        state.exportable, state.drawn_unscaled = True, defaults.get("drawn_unscaled", False)
        return (Image if memory.layout.image else Buffer)(with_guests_planned(state, guest_devices))
