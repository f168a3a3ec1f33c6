"""Sets up parties and resources for one test, and lists the cases that the suite runs over."""

from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
import pytest

import crossbuf

from .party import SHAPE, Party
from .table import ROWS
from .vulkan import use_layer_options


class Case(NamedTuple):
    """`kind` is "buffer", "image" or one that the home adopts."""

    home: str
    guest: str
    kind: str = "buffer"
    raw: bool = False

    def __str__(self):
        return f"{self.home}>{self.guest}:{self.kind}{':raw' * self.raw}"


def _cases():
    for home, home_row in ROWS.items():
        for guest, guest_row in ROWS.items():
            if guest not in (home_row.only_with or ROWS) or home not in (guest_row.only_with or ROWS):
                continue
            for kind in ("buffer", "image", *home_row.adopts):
                # Between two compute APIs an image is a buffer, unless it is asked for raw.
                if kind != "image" or home_row.graphics or guest_row.graphics:
                    yield Case(home, guest, kind)
                if kind.endswith("image") and guest != "cpu" and not guest_row.graphics:
                    yield Case(home, guest, kind, raw=True)


CASES = list(_cases())
# One row of each API, and of each driver for it.
MAIN_ROWS = [name for name, row in ROWS.items() if not row.only_with]


# For what does not depend on a driver's variant.
MAIN_CASES = [case for case in CASES if {case.home, case.guest} <= set(MAIN_ROWS)]
_QUICK_CASES = {case for case in MAIN_CASES if case.kind in ("buffer", "image", "mutable-buffer")}


def over(cases, *, quick=False):
    """Run a test for each of `cases`, which it gets as `case`, or set up as `scene`.

    Unless `quick`, those with a variant, or with a rarer kind of adopted object, are slow tests.
    """
    marked = [
        case if quick or case in _QUICK_CASES else pytest.param(case, marks=pytest.mark.slow)
        for case in cases
    ]
    return pytest.mark.parametrize("case", marked, ids=str)


class Scene(NamedTuple):
    resource: crossbuf.Buffer | crossbuf.Image
    home: Party
    guest: Party
    raw: bool

    def access(self, mode="readwrite"):
        return self.resource.access(self.guest.spec, mode, raw=self.raw)

    def route(self):
        return self.resource.route(self.guest.spec, raw=self.raw)

    def fill_at_home(self, data):
        self.home.fill(self.resource.native, data)

    def read_at_home(self):
        return self.home.read(self.resource.native, self.resource.shape)


class Stage:
    """Everything made through this is closed, last first, when the test ends."""

    def __init__(self, request, cleanup: ExitStack):
        self.request = request
        self.cleanup = cleanup
        self.names: tuple[str, ...] = ()
        self._parties: dict[str, Party] = {}

    def parties(self, *names) -> list[Party]:
        """Ask for all of a test's parties at once, since one can change what another's name means."""
        self.names = tuple(name for name in ROWS if name in names or name in self.names)
        missing = {name: ROWS[name] for name in self.names if name not in self._parties}
        for row in missing.values():
            standin = row.standin and self.request.getfixturevalue(row.standin)
            for option, value in row.options.items():
                standin.set(option, value)
        if any(row.standin == "vulkan_standin" for row in missing.values()):
            self.use_vulkan(**self.vulkan_options)
        for name, row in missing.items():
            self._parties[name] = row.make(self)
        return [self._parties[name] for name in names]

    @property
    def vulkan_options(self) -> dict[str, object]:
        rows = [ROWS[name] for name in self.names if ROWS[name].standin == "vulkan_standin"]
        return {option: value for row in rows for option, value in row.options.items()}

    def use_vulkan(self, **options) -> None:
        """Give the test layer `options`, and crossbuf devices of its own that were made with them."""
        use_layer_options(self.request.getfixturevalue("monkeypatch"), options)

    def scene(self, case: Case, *, invited=True, **options) -> Scene:
        home, guest = self.parties(case.home, case.guest)
        options["guests"] = [guest.spec] if invited else []
        if case.kind in ("buffer", "image"):
            # This pair is here for `external`, and would otherwise register.
            if case[:2] == ("opengl-semaphores", "cuda"):
                options.setdefault("stable", True)
            resource = getattr(crossbuf, case.kind)(SHAPE, np.uint8, home=home.spec, **options)
        else:
            form = {"shape": SHAPE} if case.kind.endswith("buffer") else {}
            resource = crossbuf.share(home.adoptable(case.kind), **form, **options)
        return Scene(self.cleanup.enter_context(resource), home, guest, case.raw)
