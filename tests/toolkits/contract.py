"""What every adapter promises, as tests that run with the real toolkit.

A file of cases joins by defining a class `Test...(Contract)`, which says how to open and destroy a window,
how to draw, and which kinds of object there are. A "window" is whatever owns a context: a canvas, a widget,
an offscreen renderer.
"""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, field

import numpy as np
import pytest

import crossbuf

from . import gl_state


def unchanged(values):
    return values


@dataclass
class Kind:
    """One kind of object that `share` takes. The toolkit's own API makes it, and is the oracle."""

    # (window, data) -> the object, filled by the toolkit. The window is current.
    make: Callable
    # seed -> data. Different seeds draw differently.
    data: Callable
    # data -> the array to write. For a rendered kind, the array that was read -> what `draw` gives.
    convert: Callable = unchanged
    # The object is something that the toolkit renders into, such as a window's frame. It is only read.
    rendered: bool = False
    # (window, object, data) -> None: gives the object new data by the toolkit's own API.
    update: Callable | None = None
    # (window, object) -> what the toolkit draws, in place of the class's `draw`.
    draw: Callable | None = None
    # The object cannot know its context, so `share` gets `context=window`.
    needs_context: bool = False
    # Other arguments of `share`, and of `write` or `read`.
    share: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    # A pattern for the `UserWarning` that `share` gives. Any other is an error.
    warns: str | None = None
    # False if that warning says that the picture will not be the toolkit's own.
    draws_alike: bool = True
    tolerance: float = 0


class Contract:
    kinds: dict[str, Kind]
    # False for a toolkit whose objects belong to no window, such as one on wgpu.
    has_contexts = True
    # What a call raises once the window has gone, and a pattern for its text.
    refusal = crossbuf.ContextError, "destroyed"
    # False if a resource that was shared in its own context needs that to be current for each call.
    switches_contexts = True
    pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore::crossbuf.FallbackWarning")

    def open(self):
        """A new window."""
        raise NotImplementedError

    def destroy(self, window):
        """End the window and its context, as a user would."""
        raise NotImplementedError

    def make_current(self, window):
        raise NotImplementedError

    def draw(self, window, obj):
        """An array of what the toolkit draws of this object alone. The window is current."""
        raise NotImplementedError

    def state(self):
        """The toolkit's own notes, such as its current window. OpenGL's state is compared anyway."""

    def drawing(self, window):
        """A context manager for the middle of a frame, with such things bound as the toolkit then has."""
        return nullcontext()

    # The rest is the same for every toolkit.

    def pytest_generate_tests(self, metafunc):
        if "kind" in metafunc.fixturenames:
            metafunc.parametrize("kind", self.kinds.values(), ids=self.kinds)

    @pytest.fixture(scope="class")
    @classmethod
    def windows(cls):
        toolkit = cls()
        pair = toolkit.open(), toolkit.open()
        yield pair
        for window in pair:
            toolkit.destroy(window)

    def made(self, window, kind, seed):
        self.make_current(window)
        obj = kind.make(window, kind.data(seed))
        if kind.rendered:
            self.drawn(window, kind, obj)
        return obj

    def drawn(self, window, kind, obj):
        self.make_current(window)
        return np.array((kind.draw or self.draw)(window, obj))

    def expected(self, window, kind, seed):
        return self.drawn(window, kind, self.made(window, kind, seed))

    def shared(self, window, kind, obj):
        with pytest.warns(UserWarning, match=kind.warns) if kind.warns else nullcontext() as caught:
            resource = crossbuf.share(obj, **kind.share, **{"context": window} if kind.needs_context else {})
        assert caught is None or caught[0].filename == __file__
        return resource

    def use(self, kind, resource, seed):
        """Write that seed's data, or read a rendered kind."""
        if kind.rendered:
            return kind.convert(resource.read(**kind.options))
        return resource.write(kind.convert(kind.data(seed)), **kind.options)

    def all_state(self):
        return gl_state.snapshot() | {"toolkit": self.state()}

    def changed_since(self, before):
        now = self.all_state()
        return {name: (value, now.get(name)) for name, value in before.items() if now.get(name) != value}

    def assert_alike(self, kind, found, expected):
        if kind.draws_alike:
            np.testing.assert_allclose(np.float64(found), np.float64(expected), rtol=0, atol=kind.tolerance)

    @pytest.mark.parametrize("drawn_before", [False, True], ids=["new", "drawn"])
    def test_the_picture_is_the_toolkits_own(self, windows, kind, drawn_before):
        window = windows[0]
        expected = [self.expected(window, kind, seed) for seed in range(2)]
        assert np.abs(np.float64(expected[0]) - expected[1]).max() > kind.tolerance
        obj = self.made(window, kind, 1 if kind.rendered else 0)
        if drawn_before:
            self.drawn(window, kind, obj)
        with self.shared(window, kind, obj) as resource:
            read = self.use(kind, resource, 1)
            self.assert_alike(kind, read if kind.rendered else self.drawn(window, kind, obj), expected[1])

    def test_an_object_resolves_in_its_own_context(self, windows, kind):
        own, other = windows
        expected, untouched = self.expected(own, kind, 1), self.expected(other, kind, 2)
        obj, bystander = self.made(own, kind, 1 if kind.rendered else 0), self.made(other, kind, 2)
        self.drawn(other, kind, bystander)
        with self.shared(own, kind, obj) as resource:
            read = self.use(kind, resource, 1)
        self.assert_alike(kind, read if kind.rendered else self.drawn(own, kind, obj), expected)
        np.testing.assert_array_equal(self.drawn(other, kind, bystander), untouched)

    @pytest.mark.parametrize("current", [0, 1], ids=["own window", "other window"])
    def test_the_toolkit_is_left_as_it_was(self, windows, kind, current):
        own = windows[0]
        expected = self.expected(own, kind, 2) if kind.update else None
        obj = self.made(own, kind, 0)
        self.make_current(windows[current])
        with self.drawing(windows[current]):
            before = self.all_state()
            with self.shared(own, kind, obj) as resource:
                assert self.changed_since(before) == {}, "share"
                self.use(kind, resource, 1)
                assert self.changed_since(before) == {}, "write"
                resource.read()
                assert self.changed_since(before) == {}, "read"
            assert self.changed_since(before) == {}, "close"
        if kind.update:
            self.make_current(own)
            kind.update(own, obj, kind.data(2))
            np.testing.assert_array_equal(self.drawn(own, kind, obj), expected)

    @pytest.mark.parametrize("moment", ["after share", "after use", "in a block"])
    def test_the_window_may_go_first(self, windows, moment):
        self.outlive(windows[0], moment, self.destroy)

    def outlive(self, survivor, moment, end):
        """`end(window)` ends a window's context. If that gives it a new one, `end` returns the window."""
        window, first = self.open(), next(iter(self.kinds.values()))
        resources = []
        for kind in self.kinds.values() if moment == "after use" else [first]:
            resources.append((kind, self.shared(window, kind, self.made(window, kind, 0))))
            if moment != "after share":
                self.use(*resources[-1], 1)
        with ExitStack() as block:
            if moment == "in a block":
                self.make_current(survivor if self.switches_contexts else window)
                block.enter_context(resources[0][1].access("cpu", "read"))
            replaced = end(window)
            with suppress(self.refusal[0]):
                block.close()

        # Drivers give a new context the handle and the names of the last one.
        successor = replaced or self.open()
        bystander = self.made(successor, first, 2)
        untouched = self.drawn(successor, first, bystander)
        error, text = self.refusal
        for kind, resource in resources:
            with pytest.raises(error, match=text) if self.has_contexts else nullcontext():
                self.use(kind, resource, 1)
            resource.close()
            assert resource.closed
        np.testing.assert_array_equal(self.drawn(successor, first, bystander), untouched)
        self.destroy(successor)
