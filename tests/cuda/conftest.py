import pytest

from tests.support.table import ROWS


@pytest.fixture(params=[api for api in ("cuda", "hip") if api in ROWS])
def api(request):
    """HIP's lane runs the tests that take this."""
    return request.param


@pytest.fixture
def standin(request, api):
    return request.getfixturevalue(f"{api}_standin")
