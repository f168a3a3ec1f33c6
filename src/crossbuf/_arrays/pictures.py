"""Works out which axis of an array is which axis of an image, and which channel is which.

Axes go by letters here: N counts a batch's resources, T an image's tiles and D its layers, and H, W and C are
rows, columns and channels. The axes before H are the *stack*.
"""

import math
from typing import NamedTuple

from .._core.layout import Layout
from .options import Options, picks_channels, select
from .passes import OPAQUE
from .views import Shape, View


def _own_letters(layout: Layout) -> str:
    return "DHWC" if layout.volume else "HWC"[: len(layout.shape)]


def _letters(layout: Layout, options: Options) -> tuple[str, str]:
    """An array's axes beside its channels: those that options add in front, and the image's own."""
    own = (letter for axis, letter in enumerate(_own_letters(layout)) if axis not in options.indexed)
    return "N" * (options.batch is not None) + "T" * bool(options.tiles), "".join(own).replace("C", "")


def _all_letters(layout: Layout, options: Options) -> str:
    return _letters(layout, options)[0] + "D" * (layout.volume and not options.tiles) + "HWC"


def resource_pictures(layout: Layout, options: Options) -> View:
    """The selected texels as (*stack, H, W, C). Tiles take two axes of the stack, for rows and columns."""
    view = select(layout, options).arranged(_own_letters(layout), "DHWC" if layout.volume else "HWC")
    if options.tiles:
        view = view.arranged("DHWC"[-len(view.shape) :], "HWC")
        view = view.split(1, options.tiles[1]).split(0, options.tiles[0]).arranged("yHxWC", "yxHWC")
    return view if options.batch is None else view.with_first_axis(options.batch, layout.nbytes)


def _extents(layout: Layout, options: Options) -> dict[str, int]:
    shape = resource_pictures(layout, options).shape
    if options.tiles:
        shape = (*shape[:-5], math.prod(options.tiles), *shape[-3:])
    return dict(zip(_all_letters(layout, options), shape, strict=True))


def stacked(view: View, layout: Layout, options: Options) -> View:
    """An array's (*stack, H, W, C), flipped if it is to be, and with its tiles as in `resource_pictures`."""
    if options.tiles:
        view = view.split(len(view.shape) - 4, options.tiles[0])
    return view.flipped(-3) if options.flip else view


def _named_letters(layout: Layout, options: Options) -> str:
    """`axes=` in this module's letters. One that the image has no axis for becomes lower case."""
    assert options.axes is not None
    front, own = _letters(layout, options)
    stack, given = front + "D" * ("D" in own), [letter for letter in "ND" if letter in options.axes]
    if len(given) < len(stack) or not set(own) - {"D"} <= set(options.axes):
        needed = "ND"[: len(stack)] + own.replace("D", "")
        raise ValueError(f'axes="{options.axes}" must name at least {", ".join(needed)} for this image.')
    meanings = dict(zip(reversed(given) if stack == "D" else given, stack, strict=False))
    return "".join(
        meanings.get(letter, letter.lower() if letter in given else letter) for letter in options.axes
    )


def natural_shape(layout: Layout, options: Options) -> Shape:
    """The shape of the array that `read` makes."""
    front, own = _letters(layout, options)
    if options.axes:
        letters = _named_letters(layout, options)
    elif options.channels == "first":
        letters = f"{front}C{own}"
    else:
        has_channels = len(layout.shape) > 2 and len(layout.shape) - 1 not in options.indexed
        letters = front + own + "C" * (has_channels or bool(options.order))
    extents = _extents(layout, options) | ({"C": len(options.order)} if options.order else {})
    return tuple(extents.get(letter, 1) for letter in letters)


def choose_lanes(layout: Layout, options: Options, writing: bool, count: int) -> tuple[int, ...] | None:
    """Which source channel each target channel takes, if an array of `count` channels can be matched."""
    if options.order:
        return _ordered_lanes(layout, options.order, writing) if count == len(options.order) else None
    own = resource_pictures(layout, options).shape[-1]
    source, target = (count, own) if writing else (own, count)
    if source == target:
        return tuple(range(target))
    if picks_channels(layout, options) or source == 2 or source > 4 or target not in (3, 4):
        return None
    return ((0, 0, 0, OPAQUE) if source == 1 else (0, 1, 2, OPAQUE))[:target] if source else None


def _ordered_lanes(layout: Layout, order: str, writing: bool) -> tuple[int, ...]:
    own = "rgba"[: layout.channels]
    if writing:
        fits = set(own) - {"a"} == set(order) - {"a", "x"}
        lanes = tuple(order.index(letter) if letter in order else OPAQUE for letter in own)
    else:
        # One channel is grey.
        places = dict.fromkeys("rgb", 0) if own == "r" else {letter: at for at, letter in enumerate(own)}
        lanes = tuple(places.get(letter, OPAQUE) for letter in order)
        fits = set(order) - {"a", "x"} <= set(places) and max(lanes) != OPAQUE
    if not fits:
        raise ValueError(
            f'order="{order}" does not match an image whose channels are "{own}". '
            "To copy some channels only, pick them with region=."
        )
    return lanes


class _Matcher(NamedTuple):
    layout: Layout
    options: Options
    writing: bool

    def fitting(self, array: View, readings: list[str], *, drops_alpha: bool) -> dict[str, View]:
        """Those readings of the array's axes under which it fits, each with the array rearranged."""
        layout, options, writing = self
        extents, found = _extents(layout, options), {}
        free = "HWC" if options.resize else "C"
        for letters in (letters for letters in readings if len(letters) == len(array.shape)):
            given = dict.fromkeys(extents, 1) | dict(zip(letters, array.shape, strict=True))
            if (
                all(given[letter] == extents.get(letter, 1) for letter in given if letter not in free)
                and choose_lanes(layout, options, writing, given["C"]) is not None
                and (drops_alpha or not writing or given["C"] <= extents["C"] or options.order)
            ):
                found[letters] = array.arranged(letters, "".join(extents))
        return found

    def match(self, array: View) -> tuple[View, str | None] | None:
        layout, options, _ = self
        front, own = _letters(layout, options)
        last, first = f"{front}{own}C", f"{front}C{own}"
        layered = [f"{front}DC{own[1:]}"] if "D" in own and options.channels != "last" else []
        # An array is read as (D, C, H, W), or loses its alpha, only if it fits in no other way.
        for last_resort in (False, True):
            for view in array.without_leading_ones():
                if options.axes:
                    readings = [_named_letters(layout, options)]
                elif options.channels == "first":
                    readings = [front + own, first]
                elif options.channels or view.shape == natural_shape(layout, options):
                    readings = [front + own, last]
                else:
                    readings = [front + own, last, first]
                found = self.fitting(view, readings, drops_alpha=last_resort)
                as_layers = {} if options.axes else self.fitting(view, layered, drops_alpha=last_resort)
                # A single value is the same in either reading.
                if len(found) == 2 and math.prod(view.shape[len(front) :]) > 1:
                    raise ValueError(
                        f"An array of shape {array.shape} fits shape {_plain_shape(layout, options)} with "
                        'its channels first or last. Say which: channels="first" or channels="last".'
                    )
                if first in found and as_layers and view.shape[len(front)] > 1:
                    return found[first], _ambiguity(array.shape, front)
                if found or (last_resort and as_layers):
                    return next(iter((found or as_layers).values())), None
        return None


def _ambiguity(shape: Shape, front: str) -> str:
    return (
        f"An array of shape {shape} fits this image with its channels before its layers, or after them. "
        f'It is taken as axes="{front}CDHW". Pass that, or axes="{front}DCHW" for one picture a layer.'
    )


def _plain_shape(layout: Layout, options: Options) -> Shape:
    return natural_shape(layout, options._replace(channels=None, axes=None, order=None))


def find_pictures(
    array: View, layout: Layout, options: Options, writing: bool
) -> tuple[View, str | None] | None:
    """As `array_pictures`, but `None` if the array does not fit."""
    matched = _Matcher(layout, options, writing).match(array)
    return matched and (stacked(matched[0], layout, options), matched[1])


def array_pictures(array: View, layout: Layout, options: Options, writing: bool) -> tuple[View, str | None]:
    """The array with the axes of `resource_pictures`, and a warning if it could have been meant otherwise."""
    if found := find_pictures(array, layout, options, writing):
        return found
    how = f" with its channels {options.channels}" if options.channels else ""
    how += "".join(
        f' with {name}="{given}"' for name in ("axes", "order") if (given := getattr(options, name))
    )
    raise ValueError(
        f"An array of shape {array.shape} does not fit shape {_plain_shape(layout, options)}{how}. "
        + _advice(array, layout, options, writing)
    )


def _advice(array: View, layout: Layout, options: Options, writing: bool) -> str:
    """The shapes that would fit, and the option that would make this array fit, if there is one."""

    def would_fit(**changes: object) -> bool:
        try:
            return bool(find_pictures(array, layout, options._replace(**changes), writing))  # type: ignore[arg-type]
        except ValueError:
            return True

    orders = [options.channels] if options.channels or options.axes else [None, "first"]
    shapes = dict.fromkeys(natural_shape(layout, options._replace(channels=order)) for order in orders)
    counts = [str(count) for count in range(1, 5) if choose_lanes(layout, options, writing, count)]
    advice = f"It could be {' or '.join(map(str, shapes))}"
    advice += f", with {' or '.join(counts)} channels." if len(counts) > 1 else "."
    extents = _extents(layout, options)
    if not options.axes and array.shape[:2] == (extents["W"], extents["H"]) != (extents["H"], extents["W"]):
        return f'{advice} If its columns come before its rows, pass axes="{"WHC"[: len(array.shape)]}".'
    if would_fit(resize="nearest"):
        return f'{advice} To scale it, pass resize="bilinear" or "nearest"; for a part of the image, region=.'
    if (layout.channels, layout.dtype.itemsize, array.dtype.itemsize) == (
        4,
        1,
        4,
    ) and array.dtype.kind in "iu":
        return f"{advice} {PACKED_PIXELS}"
    return advice


PACKED_PIXELS = (
    'If each integer is a packed pixel, pass its bytes, as array[..., None].view("uint8"), with their order, '
    'such as order="bgra".'
)
