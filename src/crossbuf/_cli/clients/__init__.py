"""What a user's own code does with each API, by driver calls that bypass crossbuf's.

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
