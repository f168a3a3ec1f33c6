import pytest

from tests.fixtures import left_out_unless

from . import wine

collect_ignore = ["inside"]


@pytest.fixture
def lane():
    reason = wine.obstacle()
    left_out_unless(not reason, f"The Windows lane was left out: {reason}.")
