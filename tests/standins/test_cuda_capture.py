"""The stand-in's stream capture: what it records, and what invalidates it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from cuda.bindings import driver as cu

from tests.standins.cuda.testing import download, ok, open_gpu

GLOBAL, THREAD_LOCAL, RELAXED = map(cu.CUstreamCaptureMode, range(3))


@pytest.fixture
def gpu():
    with open_gpu() as opened:
        yield opened


def survives(gpu, stream, mode, action):
    """Whether a capture outlives the action, which is a violation if it does not."""
    ok(cu.cuStreamBeginCapture(stream, mode))
    (code,) = action()
    end, graph = cu.cuStreamEndCapture(stream)
    if end:
        assert end == 901 and code in (900, 906)
        gpu.caught("capture is invalid")
    else:
        ok(cu.cuGraphDestroy(graph))
    return not end


def test_captured_work_runs_only_at_the_launch(gpu):
    stream, pointer = gpu.stream(), gpu.memory(4)
    ok(cu.cuMemsetD8(pointer, 1, 4))
    ok(cu.cuCtxSynchronize())
    ok(cu.cuStreamBeginCapture(stream, GLOBAL))
    assert ok(cu.cuStreamIsCapturing(stream)) == 1
    ok(gpu.fill(pointer, 4, 7, stream))
    graph = gpu.own(cu.cuStreamEndCapture(stream), cu.cuGraphDestroy)
    ok(cu.cuCtxSynchronize())
    assert (download(pointer, 4) == 1).all()
    ok(cu.cuGraphLaunch(gpu.own(cu.cuGraphInstantiate(graph, 0), cu.cuGraphExecDestroy), stream))
    ok(cu.cuCtxSynchronize())
    assert (download(pointer, 4) == 7).all()


@pytest.mark.parametrize(
    ("capture", "thread", "elsewhere", "allowed"),
    [
        (GLOBAL, GLOBAL, False, False),
        (GLOBAL, GLOBAL, True, False),
        (GLOBAL, THREAD_LOCAL, True, True),
        (GLOBAL, RELAXED, False, True),
        (THREAD_LOCAL, GLOBAL, False, False),
        (THREAD_LOCAL, GLOBAL, True, True),
        (RELAXED, GLOBAL, False, True),
    ],
)
def test_the_modes_decide_about_an_event_query(gpu, capture, thread, elsewhere, allowed):
    event = gpu.event(gpu.stream())

    def query():
        previous = ok(cu.cuThreadExchangeStreamCaptureMode(thread))
        result = cu.cuEventQuery(event)
        ok(cu.cuThreadExchangeStreamCaptureMode(previous))
        return result

    with ThreadPoolExecutor(1) as other:
        action = (lambda: other.submit(query).result()) if elsewhere else query
        assert survives(gpu, gpu.stream(), capture, action) == allowed


def test_no_mode_allows_a_wait_for_the_stream_or_the_device(gpu):
    stream = gpu.stream()
    assert not survives(gpu, stream, RELAXED, lambda: cu.cuStreamQuery(stream))
    assert not survives(gpu, stream, RELAXED, cu.cuCtxSynchronize)


def test_the_legacy_stream_is_unusable_while_a_blocking_stream_captures(gpu):
    pointer, blocking = gpu.memory(4), gpu.stream(blocking=True)
    assert survives(gpu, gpu.stream(), GLOBAL, lambda: gpu.fill(pointer, 4, 1))
    assert survives(gpu, blocking, GLOBAL, lambda: cu.cuStreamIsCapturing(0)[:1])
    assert not survives(gpu, blocking, RELAXED, lambda: gpu.fill(pointer, 4, 1))
