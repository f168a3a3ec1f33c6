"""Two Vulkan devices keep the rules with each other, on semaphores or without."""

import pytest

from tests.conformance.checks import any_route
from tests.support.stage import CASES, over
from tests.support.table import ROWS

from .test_rules import BATCH, take_turns

pytestmark = any_route


@over(case for case in CASES if ROWS[case.home].api == ROWS[case.guest].api == "vulkan")
@pytest.mark.parametrize("count", [1, BATCH])
def test_blocks_and_batches(watch, stage, case, count):
    for party in stage.parties(case.home, case.guest):
        # crossbuf's own devices keep a barrier from earlier tests, which this watcher never saw recorded.
        party.spec._context.submitter._barrier = 0
    take_turns(watch, stage, [stage.scene(case) for _ in range(count)])
