from tests.arrays.conftest import rig  # noqa: F401
