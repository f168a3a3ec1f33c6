"""A short, seeded run of the model."""

import pytest

from tests.conformance.checks import any_route

from .model import CASTS, explore


@any_route
@pytest.mark.parametrize("cast", CASTS)
def test_random_sequences_match_the_model(request, cast):
    assert explore(request, cast, sequences=5) >= 5
