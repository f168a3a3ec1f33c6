"""The checks of a route. Each runs in the worker, and returns what it adds to its result, or raises."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

import crossbuf

from ..clients import client_for
from ..clients.base import HEIGHT, SHAPE, WIDTH, BaseClient, Host, pattern
from ..machine import Case, Record
from ..worker import Mismatch
from . import libraries
from .verdicts import hiding_no_error

Resource = crossbuf.Buffer | crossbuf.Image

_ORDERING_TURNS = 3


class Subject(NamedTuple):
    """A resource under test. `native` is the object through which the home's client reaches it."""

    resource: Resource
    native: Any
    home: BaseClient
    guest: BaseClient


def expect(found: Host, expected: Host, what: str, tolerance: float = 0) -> None:
    if np.array_equal(found, expected):
        return
    wrong = np.argwhere(~np.isclose(found, expected, rtol=0, atol=tolerance))
    if len(wrong):
        first = tuple(wrong[0].tolist())
        raise Mismatch(
            f"{what}: {len(wrong):,} of {expected.size:,} values differ; "
            f"at {first}, {found[first]} in place of {expected[first]}"
        )


def sees(client: BaseClient, native: Any, expected: Host, what: str) -> None:
    expect(client.fetch(native, expected), expected, what)


def aliasing(subject: Subject) -> Record:
    """Each side sees bytes that the other changed after the import."""
    resource, native, home, guest = subject
    for seed in (10, 20):
        home.upload(native, pattern(seed))
        home.finish()
        with resource.access(guest.device) as lent:
            sees(guest, lent, pattern(seed), "the guest missed the home's bytes")
            guest.upload(lent, pattern(seed + 1))
            guest.finish()
        sees(home, native, pattern(seed + 1), "the home missed the guest's bytes")
    if resource.route(guest.device).copies == 0:
        # Nothing is copied back after "read", so these bytes arrive only if the memory is one.
        with resource.access(guest.device, "read") as lent:
            guest.upload(lent, pattern(30))
            guest.finish()
        sees(home, native, pattern(30), "the route claims no copy, but the memory is not shared")
    return {}


def home_first(subject: Subject) -> Record:
    """The guest sees work that the home had yet to finish when the block began."""
    resource, native, home, guest = subject
    rounds, in_flight = home.slow_rounds, False
    for seed in range(1, _ORDERING_TURNS + 1):
        in_flight |= home.start_fill(native, seed, rounds)
        with resource.access(guest.device, "read") as lent:
            sees(guest, lent, pattern(seed), "the guest ran before the home's work was done")
    return {"in_flight": in_flight}


def guest_first(subject: Subject) -> Record:
    """The home sees work that the guest had yet to finish when the block ended."""
    resource, native, home, guest = subject
    rounds, in_flight = guest.slow_rounds, False
    for seed in range(1, _ORDERING_TURNS + 1):
        with resource.access(guest.device, "overwrite") as lent:
            in_flight |= guest.start_fill(lent, seed, rounds)
        sees(home, native, pattern(seed), "the home ran before the guest's work was done")
    return {"in_flight": in_flight}


def _conversion_case(resource: Resource, texels: Host) -> tuple[Host, Host, Record]:
    """An array to write, its values read back as float32, and the options. Updates `texels` to match."""
    if isinstance(resource, crossbuf.Buffer):
        source = pattern(50)[3:40, 5:].astype(np.int32)
        texels[3:40, 5:] = source
        return source, source.astype(np.float32), {"region": np.s_[3:40, 5:]}
    # Levels lie a quarter step off a whole one, so that no rounding is a tie.
    levels = np.random.default_rng(0).integers(-40, 300, (3, HEIGHT, WIDTH))
    source = ((levels - 0.25) / 255).astype(np.float32)
    source[0, 0, 0], levels[0, 0, 0] = np.nan, 0
    clamped = levels.clip(0, 255)
    texels[..., :3], texels[..., 3] = clamped.transpose(1, 2, 0)[::-1], 255
    return source, (clamped / 255).astype(np.float32), {"flip": True}


def conversion(subject: Subject) -> Record:
    """`write` and `read` convert as NumPy does: the guest's arrays, or else the home's or the host's."""
    resource, native, home, guest = subject
    texels = pattern(40)
    home.upload(native, texels)
    source, read_back, options = _conversion_case(resource, texels)
    candidates = (guest, home, client_for(crossbuf.device("cpu")))
    owner = next(client for client in candidates if client.has_arrays)
    with owner.array(source) as array:
        resource.write(array, **options)
        sees(home, native, texels, "the home found other bytes than `write` should give")
    with resource.access(guest.device, "read") as lent:
        sees(guest, lent, texels, "the guest found other bytes than `write` should give")
    with owner.array(np.full_like(read_back, -1)) as out:
        resource.read(out, **options)
        expect(owner.fetch(out, read_back), read_back, "`read` gave other values", tolerance=1e-6)
    return {}


def library_arrays(name: str, subject: Subject) -> Record:
    """A library's arrays work in place in a block, and go through `write` and `read` on its stream."""
    resource, native, home, guest = subject
    library = libraries.opened(name, guest.device)
    with library.stream_current():
        texels = _library_in_block(library, resource, home)
        source, read_back, options = _conversion_case(resource, texels)
        options |= library.options
        resource.write(library.array(source), **options)
        sees(home, native, texels, f"the home found other bytes than {name} should give")
        if library.mutable:
            out = resource.read(library.array(np.full_like(read_back, -1)), **options)
            expect(library.numpy(out), read_back, f"{name} read other values", tolerance=1e-6)
        if guest.device.api not in ("cuda", "hip") or not library.mutable:
            return {}
        array, on_stream = library.array(texels), client_for(crossbuf.device(library.spec))
        if (pointer := library.pointer(array)) is None:
            return {}
        in_flight = on_stream.start_fill(SimpleNamespace(ptr=pointer), 62, on_stream.slow_rounds)
        resource.write(array, **library.options)
        sees(home, native, pattern(62), f"`write` ran before the work on {name}'s stream")
    return {"in_flight": in_flight}


def _library_in_block(library: libraries.Library, resource: Resource, home: BaseClient) -> Host:
    """Returns what the resource holds afterwards."""
    before, after = pattern(60), pattern(61)
    home.upload(resource.native, before)
    replacement = library.array(after)
    with resource.access(library.spec) as lent:
        if (view := library.view(lent)) is None:
            return before
        expect(library.numpy(view), before, "the library missed the home's bytes")
        if not library.mutable:
            return before
        library.assign(view, replacement)
    sees(home, resource.native, after, "the home missed the library's work")
    return after


CHECKS: dict[str, Callable[[Subject], Record]] = {
    "aliasing": aliasing,
    "home-first": home_first,
    "guest-first": guest_first,
    "conversion": conversion,
    **{name: partial(library_arrays, name) for name in libraries.KINDS},
}


def run_check(case: Case, name: str) -> Record:
    home, guest = map(client_for, case.devices())
    with hiding_no_error(home.device, guest.device), case.resource(SHAPE) as resource:
        return CHECKS[name](Subject(resource, resource.native, home, guest))
