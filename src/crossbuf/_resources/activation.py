"""`context=`: making a toolkit's OpenGL context current around crossbuf's calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from .. import _adapters, _apis
from .._core.context import Activation, Context
from .device import Device
from .devices import DeviceSpec, resolve


class _Adapted:
    """A context manager that asks a library's adapter to make that library's context current."""

    def __init__(self, context: object) -> None:
        self._context = context

    def __enter__(self) -> None:
        self._manager = _adapters.ask("activate", self._context)
        self._manager.__enter__()

    def __exit__(self, *error: object) -> None:
        self._manager.__exit__(*error)


class ForGuest(NamedTuple):
    """For an imported resource, whose memory may be another API's than that of the home which users see."""

    activation: Activation
    home: Context

    def enter(self, context: Context | None) -> Callable[[], None] | None:
        return self.activation.enter(self.home)


@contextmanager
def made_current(given: object) -> Iterator[Activation | None]:
    """Makes a user's `context=` current for the block, and gives what does so again. It may be `None`."""
    activation = None
    if given is not None:
        adapted = _adapters.ask("activate", given) is not None
        activation = _apis.load("opengl").activation_for(_Adapted(given) if adapted else given)
    deactivate = activation and activation.enter(None)
    try:
        if _adapters.offers("watch", given):
            _apis.load("opengl").watch_current(lambda: _adapters.ask("watch", given))
        yield activation
    finally:
        if deactivate:
            deactivate()


def resolve_home(spec: DeviceSpec, activation: Activation | None) -> Device:
    """A home that is ready for use. Call this inside `made_current`."""
    home = resolve(spec, None)
    if activation and not home._context.named_by_being_current:
        raise ValueError(f'context= goes with home="opengl", not with a home on {home.api}.')
    home._context.check()
    return home
