"""Each route's hand-over, beside the host round trip and beside the staged route."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import crossbuf

from ..._core.hostmem import zeroed_pages
from ..clients import client_for
from ..clients.base import BaseClient, Host, pattern
from ..machine import Case, Record, api_of
from .measure import KIB, UHD, Benchmark, Effort, Goal, Machine, Work, compare, expect, size_text


def slug(case: Case) -> str:
    return "/".join(filter(None, (case.home, case.guest, case.route)))


def title(case: Case) -> str:
    return f"{case.home} to {case.guest}" + (f", {case.route}" if case.route else "")


def benchmarks(machine: Machine, effort: Effort) -> Iterator[Benchmark]:
    for case, route in machine.routes.items():
        for size in effort.sizes:
            yield Benchmark(
                f"round-trip/{slug(case)}/{size}",
                "The staged route" if case.route == "staged" else "Hand-overs beside the host round trip",
                f"{title(case)}, {size_text(size)}",
                partial(_against_round_trip, case, size),
                _goal(case, size),
            )
        if route["copies"] == 0 and api_of(case.home) == "vulkan":
            size = effort.sizes[-1]
            yield Benchmark(
                f"against-staged/{slug(case)}",
                "Vulkan beside the staged route",
                f"{title(case)}, {size_text(size)}",
                partial(against_staged, case, size),
                Goal(30, faster=True),
            )


def _goal(case: Case, size: int) -> Goal | None:
    if case.route == "staged":
        return Goal(1) if size >= 64 * KIB else None
    if (api_of(case.home), api_of(case.guest), size) == ("opengl", "opencl", UHD.nbytes):
        return Goal(60, faster=True)
    return None


@contextmanager
def hand_over(case: Case, size: int) -> Iterator[Work]:
    """The guest's bytes reach the home through a block, timed until the home can use them."""
    home, guest = map(client_for, case.devices())
    with case.resource((size,)) as resource:

        def work() -> None:
            with resource.access(guest.device, "overwrite"):
                pass
            home.finish()

        def deliver(seed: int) -> None:
            data = pattern(seed, (size,))
            with resource.access(guest.device, "overwrite") as lent:
                guest.upload(lent, data)
            expect(home.fetch(resource.native, data), data, "the hand-over")

        deliver(1)
        yield work
        deliver(2)


def _staging(size: int, *clients: BaseClient) -> Host:
    offers = (client.staging(size) for client in clients)
    return next((offer for offer in offers if offer is not None), zeroed_pages(size))[:size]


@contextmanager
def _round_trip(case: Case, size: int) -> Iterator[Work]:
    """The same by hand: a download and an upload through one reused, pinned buffer."""
    home, guest = map(client_for, case.devices())
    with (
        crossbuf.buffer(size, "uint8", home=guest.device) as source,
        crossbuf.buffer(size, "uint8", home=home.device) as target,
    ):
        from_native, to_native = source.native, target.native
        on_host = guest.device.api == "cpu"
        staging = from_native if on_host else _staging(size, home, guest)

        def work() -> None:
            if not on_host:
                guest.download(from_native, staging)
            home.upload(to_native, staging)
            home.finish()

        # Pages that were never written would all be one, and would copy too fast.
        guest.upload(from_native, pattern(1, (size,)))
        yield work
        data = pattern(2, (size,))
        guest.upload(from_native, data)
        work()
        expect(home.fetch(to_native, data), data, "the round trip")


def _against_round_trip(case: Case, size: int, effort: Effort) -> Record:
    return compare(effort, {"crossbuf": hand_over(case, size), "round trip": _round_trip(case, size)})


def against_staged(case: Case, size: int, effort: Effort) -> Record:
    staged = case._replace(route="staged")
    return compare(effort, {"crossbuf": hand_over(case, size), "staged": hand_over(staged, size)})
