"""The DLLs that `../libraries.py` built. This takes the place of `tests.standins.building`."""

import os
from pathlib import Path

BUILT = {path.stem: path for path in map(Path, os.environ["WINDOWS_LIBRARIES"].split(os.pathsep))}
# Whether this run is on the stand-ins, and not on Wine's own Direct3D 12.
STANDINS = bool(os.environ.get("WINDOWS_STANDINS"))


def system_of(name):
    return "windows"


def build_library(name, *_):
    return BUILT[Path(name).stem]
