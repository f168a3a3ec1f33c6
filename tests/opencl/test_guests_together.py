"""Every order of guests on one OpenGL buffer. The stand-in objects if a mapped buffer is registered."""

import itertools

import pytest

import crossbuf
from tests.conformance.checks import any_route, same
from tests.support.party import SHAPE, pattern

pytestmark = any_route
GUESTS = ("cpu", "opencl-gpu", "opencl", "vulkan")
ORDERS = [
    order for count in (2, 3) for order in itertools.permutations(GUESTS, count) if "opencl-gpu" in order
]


@pytest.mark.parametrize("invited", [True, False], ids=["invited", "uninvited"])
@pytest.mark.parametrize("names", ORDERS, ids="+".join)
def test_each_guest_sees_the_last_ones_write(stage, opencl_standin, monkeypatch, names, invited):
    opencl_standin.set("moves_buffers", True)
    home, *guests = stage.parties("opengl", *names)
    registrar = crossbuf.device(guests[names.index("opencl-gpu")].spec)._context.registrar
    monkeypatch.setattr(registrar, "moves_buffers", True)
    invitations = [guest.spec for guest in guests] if invited else []
    with crossbuf.buffer(SHAPE, "uint8", home=home.spec, guests=invitations) as buffer:
        home.fill(buffer.native, pattern(0))
        for seed, guest in enumerate(guests * 2):
            with buffer.access(guest.spec) as native:
                same(guest.read(native), pattern(seed))
                guest.fill(native, pattern(seed + 1))
            same(home.read(buffer.native), pattern(seed + 1))
        assert buffer.route(guests[names.index("opencl-gpu")].spec).name == "registered"
