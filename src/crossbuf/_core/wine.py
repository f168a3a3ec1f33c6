"""Tells Wine from Windows, for the tables of known faults."""

from functools import cache

from .ffi import open_library, symbols_of
from .handles import WINDOWS


@cache
def under_wine() -> bool:
    return WINDOWS and bool(symbols_of(open_library(("ntdll.dll",), ""))("wine_get_version"))
