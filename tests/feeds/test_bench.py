from types import SimpleNamespace

import pytest

from crossbuf._cli.bench import feeds, measure
from crossbuf._cli.worker import Mismatch


@pytest.mark.slow
def test_the_benchmarks_run(monkeypatch):
    monkeypatch.setattr(feeds, "_CROWD", 2)
    pair = SimpleNamespace(guest="opencl:0")
    benchmarks = list(feeds.benchmarks(measure.Machine({}, [pair]), measure.QUICK))
    kinds = "size arrival crowd enqueue latest latest latest dropped dropped"
    assert [benchmark.name.split("/")[1] for benchmark in benchmarks] == kinds.split()
    for benchmark in benchmarks:
        ours, peer = benchmark.measure(measure.QUICK)["figures"].values()
        assert ours["median"] > 0 and peer["median"] > 0


def test_wrong_frames_give_no_figure(monkeypatch):
    monkeypatch.setattr("crossbuf.Frame.read", lambda frame: frame.native + 1)
    with pytest.raises(Mismatch):
        feeds._size(measure.QUICK)
