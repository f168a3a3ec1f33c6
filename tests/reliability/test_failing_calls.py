"""Every driver call of every operation fails once: out of memory, device lost, or with a null handle."""

import pytest

import crossbuf
from tests.conformance.checks import any_route

from .operations import rehearsed, trial
from .sabotage import faults_of, planted, violations
from .samples import CHOSEN, holdings, leaked_since

pytestmark = [any_route, pytest.mark.slow, pytest.mark.filterwarnings("ignore::ResourceWarning")]


def _survives(request, case, operation, fault):
    with trial(request, case) as attempt:
        action, succeeded = getattr(attempt, operation)(), False
        try:
            with planted(fault, attempt.stage):
                action()
            succeeded = True
        except crossbuf.Error as error:
            if f"error {fault.code}" not in str(error):
                raise
        del action
        attempt.verify(succeeded)


@pytest.mark.parametrize("case", CHOSEN, ids=str)
def test_a_failed_call_is_a_clear_error_or_another_route(request, case):
    problems, tried = [], 0
    for operation in rehearsed(request, case):
        with trial(request, case) as survey:
            faults = faults_of(getattr(survey, operation)())
            survey.finish()
        del survey
        for fault in faults:
            before, tried = holdings(), tried + 1
            try:
                _survives(request, case, operation, fault)
                assert not (broken := violations()), broken
                assert not (leaked := leaked_since(before)), leaked
            except Exception as error:
                problems.append(f"{operation}, {fault}: {error!r}"[:500])
                violations()
    print(f"{tried} faults")
    assert tried and not problems, "\n".join(problems)
