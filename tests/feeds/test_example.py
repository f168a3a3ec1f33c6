"""The example of workers, and the guide's code."""

import sys

import pytest

from tests.test_docs import ROOT, blocks_of


@pytest.mark.slow
def test_workers_fill_a_learners_batch(children):
    assert (
        children([sys.executable, ROOT / "examples" / "worker_batch.py"]).finish()
        == "learnt [ 2.  -1.   0.5]"
    )


@pytest.mark.slow
def test_the_guides_programs_run(children):
    trainer, reader, threads, waiter = (block for block in blocks_of("docs/feeds.md") if "import " in block)
    readers = [children(reader), children(waiter)]
    # The trainer stays until both have joined it.
    joined = "    while feed.subscribers < 2: time.sleep(0.01)\n    for step"
    assert children(trainer.replace("    for step", joined)).finish() == ""
    assert [child.finish().splitlines()[-1] for child in readers] == ["99 (100, 3)", "99"]
    assert children(threads).finish().splitlines()[-1] == "99 GLTexture"
