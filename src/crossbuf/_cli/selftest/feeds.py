"""A feed from a compute device in one worker to a graphics device in another."""

import secrets

import crossbuf

from ..clients import client_for
from ..clients.base import SHAPE, pattern
from ..machine import Case, Record, route_record
from ..worker import Worker
from .checks import sees
from .verdicts import hiding_no_error

# More frames than the publisher has memory for, so that it reuses some.
_SEEDS = (80, 81, 82, 83)
_PATIENCE = 60

# In each worker: its open end of a feed, by the feed's name.
_publishers: dict[str, "crossbuf.Publisher"] = {}
_subscribers: dict[str, "crossbuf.Subscriber"] = {}


def run_feed(subscribing: Worker, publishing: Worker, case: Case) -> Record:
    """The subscriber's `Route`, once it has seen every frame. The case's guest publishes."""
    name = f"selftest {secrets.token_hex(8)}"
    try:
        for seed in _SEEDS:
            publishing.call(_publish, name, case.guest, seed)
            route = subscribing.call(_receive, name, case, seed)
        subscribing.call(_close, name)
        publishing.call(_close, name)
    except BaseException:
        subscribing.stop()
        publishing.stop()
        raise
    return route


def _publish(name: str, spec: str, seed: int) -> None:
    client = client_for(crossbuf.device(spec))
    with hiding_no_error(client.device, client.device), client.array(pattern(seed)) as array:
        if name not in _publishers:
            _publishers[name] = crossbuf.publish(name, SHAPE, "uint8", home=client.device)
        _publishers[name].write(array)


def _receive(name: str, case: Case, seed: int) -> Record:
    home, guest = case.devices()
    client = client_for(home)
    with hiding_no_error(home, guest):
        if name not in _subscribers:
            _subscribers[name] = crossbuf.subscribe(name, home=client.device)
        with _subscribers[name].next(timeout=_PATIENCE) as frame:
            sees(client, frame.native, pattern(seed), "the subscriber found other bytes than were published")
    return route_record(_subscribers[name].route)


def _close(name: str) -> None:
    (_publishers.pop(name) if name in _publishers else _subscribers.pop(name)).close()
