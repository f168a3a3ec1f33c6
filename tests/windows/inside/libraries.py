"""The DLLs that `wine.py` built. This takes the place of `tests.standins.building`."""

import os
from pathlib import Path

HOME = Path(__file__).parents[3] / "build" / "windows"
# Whether this run is on the stand-ins, and not on Wine's own Direct3D 12.
STANDINS = bool(os.environ.get("WINDOWS_STANDINS"))


def build_library(name, *_):
    return HOME / Path(name).stem / f"{Path(name).stem}.dll"
