"""During a graph capture each call raises `StateError` or works, and the capture is unharmed."""

import os
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

import crossbuf
from tests.conformance.checks import any_route, same
from tests.support.party import SHAPE, pattern
from tests.support.stage import Case

from .graphs import GLOBAL, RELAXED, graph_of

pytestmark = any_route

HOMES = [
    ("opengl", "mutable-buffer"),
    ("opengl", "mutable-image"),
    ("vulkan-semaphores", "buffer"),
    ("vulkan", "buffer"),
    ("cpu", "buffer"),
]
over_homes = pytest.mark.parametrize(("home", "kind"), HOMES)


@contextmanager
def unharmed(api, party, mode=GLOBAL):
    """The party's stream captures for the block, and nothing gets into its graph."""
    with graph_of(api, party).capturing(mode) as graph:
        yield
    assert graph.size == 0


def refused():
    return pytest.raises(crossbuf.StateError, match="graph is being captured")


def block(resource, device, array):
    with resource.access(device):
        pass


def batch(resource, device, array):
    with crossbuf.access([resource], device):
        pass


CALLS = {
    "block": block,
    "batch": batch,
    "write": lambda resource, device, array: resource.write(array),
    "converting write": lambda resource, device, array: resource.write(array, flip=True),
    "read": lambda resource, device, array: resource.read(array),
    "read into a new array": lambda resource, device, array: resource.read(device=device),
}


def still_works(scene):
    with scene.access() as array:
        scene.guest.fill(array, pattern(5))
    same(scene.read_at_home(), pattern(5))


@over_homes
@pytest.mark.parametrize("mode", [GLOBAL, RELAXED])
def test_calls_on_the_capturing_stream_are_refused(stage, api, home, kind, mode):
    scene = stage.scene(Case(home, f"{api}-stream", kind), invited=False)
    resource, guest = scene.resource, scene.guest
    array = guest.new(pattern(1))
    with unharmed(api, guest, mode), refused():
        resource.route(guest.spec)
    # The first round would plan, and the second is warm.
    for _ in range(2):
        with unharmed(api, guest, mode):
            for call in CALLS.values():
                with refused():
                    call(resource, guest.spec, array)
        for call in CALLS.values():
            call(resource, guest.spec, array)
    still_works(scene)
    # Closing waits for the home alone.
    with unharmed(api, guest, mode):
        resource.close()


@over_homes
@pytest.mark.parametrize("enter", [lambda r, device: r.access(device), lambda r, d: crossbuf.access([r], d)])
def test_a_block_that_ends_inside_a_capture_is_finished_after_it(stage, api, home, kind, enter):
    scene = stage.scene(Case(home, f"{api}-stream", kind))
    with ExitStack() as entered:
        given = entered.enter_context(enter(scene.resource, scene.guest.spec))
        scene.guest.fill(given[0] if isinstance(given, list) else given, pattern(1))
        with unharmed(api, scene.guest):
            for call in (entered.close, scene.resource.read, scene.resource.close):
                with refused():
                    call()
    same(scene.resource.read(), pattern(1))


def check_home_that_captures(stage, api, exported):
    usual, home = stage.parties(api, f"{api}-stream")
    array = usual.new(pattern(2))
    with crossbuf.buffer(SHAPE, np.uint8, home=home.spec, exportable=exported) as buffer:
        if exported:
            buffer.export().close()
        buffer.write(pattern(1))
        calls = [
            lambda: crossbuf.buffer(SHAPE, np.uint8, home=home.spec, exportable=exported),
            lambda: buffer.write(pattern(2)),
            lambda: buffer.write(array),
            lambda: block(buffer, usual.spec, None),
            lambda: block(buffer, "cpu", None),
            (lambda: block(buffer, home.spec, None)) if exported else (lambda: buffer.resize(4)),
            buffer.read,
            buffer.close,
        ]
        with unharmed(api, home):
            for call in calls:
                with refused():
                    call()
        same(buffer.read(), pattern(1))


def test_a_resource_whose_home_is_capturing_is_refused_and_stays_open(stage, api):
    check_home_that_captures(stage, api, exported=False)


def test_so_is_one_that_cuda_has_exported(stage):
    check_home_that_captures(stage, "cuda", exported=True)


def test_a_capturing_stream_cannot_take_an_array_by_dlpack(stage, api):
    _, _, consumer = stage.parties("opengl", api, f"{api}-stream")
    with stage.scene(Case("opengl", api)).access() as array, unharmed(api, consumer), refused():
        array.__dlpack__(stream=consumer.stream)


@pytest.mark.parametrize(("home", "kind"), [*HOMES, ("vulkan", "image"), ("{}", "buffer"), ("{}", "image")])
def test_a_resources_whole_life_on_another_stream_does_no_harm(stage, api, home, kind):
    case = Case(home.format(api), api, kind)
    _, guest, capturer = stage.parties(case.home, api, f"{api}-stream")
    array, out = guest.new(pattern(1)), guest.new(pattern(0))
    with unharmed(api, capturer):
        resource = stage.scene(case).resource
        for call in CALLS.values():
            call(resource, guest.spec, array)
        resource.write(pattern(3))
        resource.read(out, flip=True)
        same(resource.read(), pattern(3))
        resource.close()
        crossbuf.stats()
    same(guest.read(out), pattern(3)[::-1])


def test_another_thread_allocates_exports_and_frees_without_harm(stage, api):
    _, capturer = stage.parties(api, f"{api}-stream")

    def work():
        with crossbuf.buffer(SHAPE, np.uint8, home=api, exportable=True) as buffer:
            buffer.write(pattern(1))
            with buffer.export() as handle, crossbuf.from_handle(handle, home=api) as imported:
                return imported.read()

    with unharmed(api, capturer), ThreadPoolExecutor(1) as thread:
        same(thread.submit(work).result(), pattern(1))


def test_a_feed_on_another_stream_does_no_harm(stage, api):
    guest, capturer = stage.parties(api, f"{api}-stream")
    array, name = guest.new(pattern(1)), f"capture-{os.getpid()}"
    with (
        unharmed(api, capturer),
        crossbuf.publish(name, SHAPE, np.uint8, home=api) as feed,
        crossbuf.subscribe(name, home=api) as subscriber,
    ):
        feed.write(array)
        with subscriber.next(30) as frame:
            same(frame.read(), pattern(1))


@pytest.mark.parametrize("home_captures", [False, True])
def test_a_feed_refuses_a_capturing_stream_and_carries_on(stage, api, home_captures):
    usual, party = stage.parties(api, f"{api}-stream")
    array, name = party.new(pattern(1)), f"capture-{os.getpid()}"
    home = (party if home_captures else usual).spec
    with (
        crossbuf.publish(name, SHAPE, np.uint8, home=home) as feed,
        crossbuf.subscribe(name, home=home) as taker,
    ):
        for _ in range(2):
            with unharmed(api, party), refused():
                feed.write(array)
            feed.write(array)
            with taker.next(30) as frame:
                with unharmed(api, party), refused():
                    frame.read(array)
                same(frame.read(), pattern(1))


def test_what_was_dropped_or_held_before_a_capture_is_freed_by_its_end(stage, api):
    usual, party = stage.parties(api, f"{api}-stream")
    before = crossbuf.stats()
    dropped = [crossbuf.buffer(SHAPE, np.uint8, home=home.spec) for home in (usual, party)]
    array = party.new(pattern(1))
    dropped[1].write(array)
    held = weakref.ref(array)
    party.read(array)
    with unharmed(api, party):
        del array, dropped
        # The buffer whose home is capturing has to wait.
        assert crossbuf.stats()[f"{api} memory"] == before.get(f"{api} memory", 0) + 1
    assert crossbuf.stats().get(f"{api} memory", 0) == before.get(f"{api} memory", 0) and not held()


@pytest.mark.parametrize("home", ["opengl", "vulkan", "{}-stream"])
def test_a_graph_works_on_a_stable_array(stage, api, home):
    scene = stage.scene(Case(home.format(api), f"{api}-stream"), stable=True)
    source, graph = scene.guest.new(pattern(1)), graph_of(api, scene.guest)
    with scene.access() as array:
        pass
    with graph.capturing():
        scene.guest.copy(source, array, SHAPE)
    assert graph.size == 1 and not scene.read_at_home().any()
    with scene.access():
        graph.launch()
    same(scene.read_at_home(), pattern(1))


def test_a_block_on_the_homes_own_stream_has_nothing_to_refuse(stage, api):
    (party,) = stage.parties(f"{api}-stream")
    source, graph = party.new(pattern(1)), graph_of(api, party)
    with crossbuf.buffer(SHAPE, np.uint8, home=party.spec) as buffer:
        with graph.capturing(), buffer.access(party.spec) as array:
            party.copy(source, array, SHAPE)
        graph.launch()
        same(buffer.read(), pattern(1))


@pytest.mark.parametrize(("home", "kind"), HOMES[:4])
@pytest.mark.parametrize(("call", "queries"), [("block", 2), ("batch", 2), ("write", 1), ("read", 1)])
def test_a_warm_call_and_each_end_of_a_block_ask_once(stage, cuda_standin, home, kind, call, queries):
    scene = stage.scene(Case(home, "cuda-stream", kind))
    array = scene.guest.new(pattern(1))
    for _ in range(2):
        cuda_standin.reset_counts()
        if call in ("write", "read"):
            getattr(scene.resource, call)(array, stream=scene.guest.spec)
        else:
            CALLS[call](scene.resource, scene.guest.spec, array)
    assert cuda_standin.calls()["cuStreamIsCapturing"] == queries


def test_the_default_stream_is_refused_while_a_blocking_stream_captures(stage, api):
    scene = stage.scene(Case("opengl", api, "mutable-buffer"))
    (party,) = stage.parties(f"{api}-stream")
    party.stream = graph_of(api, party).blocking_stream()
    with unharmed(api, party), refused():
        block(scene.resource, api, None)
    still_works(scene)
