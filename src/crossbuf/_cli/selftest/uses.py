"""What users do first, between a graphics home and a compute guest, on the route that they get.

Each use runs in the worker, and returns that route or raises.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import crossbuf

from ..clients import client_for
from ..clients.base import BaseClient, pattern
from ..machine import Case, Record, route_record
from . import checks
from .checks import Subject, expect, sees
from .verdicts import check_semaphores, hiding_no_error

_FULL_HD = (1080, 1920, 4)


def _shared(native: Any, home: BaseClient, guest: BaseClient) -> crossbuf.Route:
    with crossbuf.share(native, guests=[guest.device]) as resource:
        for check in (checks.aliasing, checks.home_first, checks.guest_first, checks.conversion):
            check(Subject(resource, native, home, guest))
        return resource.route(guest.device)


def texture(home: BaseClient, guest: BaseClient) -> crossbuf.Route:
    """`share` of a texture that the program made passes the checks of a route."""
    with home.texture() as native:
        return _shared(native, home, guest)


def framebuffer(home: Any, guest: BaseClient) -> crossbuf.Route:
    """So does `share` of its framebuffer."""
    with home.framebuffer() as native:
        return _shared(native, home, guest)


def depth(home: Any, guest: BaseClient) -> crossbuf.Route:
    """`read` gives the depths that were just drawn, top row first."""
    with (
        home.framebuffer() as native,
        crossbuf.share(native, attachment="depth", guests=[guest.device]) as resource,
    ):
        for seed in (100, 900):
            expected = home.draw_depths(native, seed)[::-1].copy()
            with guest.array(np.zeros_like(expected)) as out:
                resource.read(out, flip=True)
                expect(guest.fetch(out, expected), expected, "`read` gave other depths", tolerance=1e-6)
        return resource.route(guest.device)


def full_hd(home: BaseClient, guest: BaseClient) -> crossbuf.Route:
    """Planes of floats go into a 1080p image, which then comes back as RGB bytes."""
    texels = pattern(70, _FULL_HD)
    texels[..., 3] = 255
    planes = texels[..., :3].transpose(2, 0, 1).astype(np.float32, order="C")
    planes /= 255
    with crossbuf.image(_FULL_HD, "uint8", home=home.device, guests=[guest.device]) as image:
        with guest.array(planes) as array:
            image.write(array)
            sees(home, image.native, texels, "the home found other bytes than `write` should give")
        texels = pattern(71, _FULL_HD)
        home.upload(image.native, texels)
        expected = texels[::-1, :, :3].copy()
        with guest.array(np.zeros_like(expected)) as out:
            image.read(out, flip=True)
            sees(guest, out, expected, "`read` gave other bytes")
        return image.route(guest.device)


USES: dict[str, Callable[[Any, BaseClient], crossbuf.Route]] = {
    "texture": texture,
    "framebuffer": framebuffer,
    "depth": depth,
    "1080p": full_hd,
}
OPENGL_ONLY = ("framebuffer", "depth")


def run_use(case: Case, name: str) -> Record:
    home, guest = case.devices()
    with (
        warnings.catch_warnings(action="ignore", category=crossbuf.FallbackWarning),
        hiding_no_error(home, guest),
    ):
        route = route_record(USES[name](client_for(home), client_for(guest)))
    check_semaphores(route, home, guest)
    return route
