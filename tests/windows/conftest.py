import os

import pytest

from . import wine

collect_ignore = ["inside"]


@pytest.fixture
def lane():
    if reason := wine.obstacle():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"The Windows lane was left out: {reason}.")
