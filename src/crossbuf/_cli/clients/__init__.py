"""What a user's own code does with each API, by driver calls that bypass crossbuf's.

A client makes its own objects, copies and waits, so that a mistake in crossbuf's cannot hide itself.
It takes from crossbuf only the declarations of the driver's functions, and the compiling of kernels.
`selftest` and `bench` know an API only through the class `Client` in the module of its name.
"""

import importlib
from functools import cache

import crossbuf

from .base import BaseClient


@cache
def client_for(device: crossbuf.Device) -> BaseClient:
    client: BaseClient = importlib.import_module(f"{__name__}.{device.api}").Client(device)
    return client
