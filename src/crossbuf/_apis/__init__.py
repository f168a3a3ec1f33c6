"""One package per API, imported on first use. None imports a sibling.

Each offers `contexts()`, every context that exists now, and `choose(near)`, the one that its bare
name means. Both raise `Unsupported` if the API is absent.
"""

import importlib
from functools import cache
from typing import Any

from .._core.errors import Unsupported
from .._core.identity import Identity
from .._core.protocol import Context

NAMES = ("cpu", "opengl", "vulkan", "cuda", "hip", "opencl")
# Valid names of APIs that have no package.
PLANNED = ("d3d12",)


@cache
def load(name: str) -> Any:
    return importlib.import_module(f"{__name__}.{name}")


def brokers(gpu: Identity, driver_uuid: bytes | None = None) -> list[Context]:
    """crossbuf's own Vulkan devices, which export and import for APIs that cannot.

    An unknown GPU or driver matches any.
    """
    try:
        found: list[Context] = load("vulkan").contexts()
    except Unsupported:
        return []
    on_gpu = [broker for broker in found if not gpu.known or gpu.matches(broker.identity)]
    matching = [broker for broker in on_gpu if driver_uuid in (None, broker.driver_uuid)]
    return sorted(matching, key=lambda broker: broker.software)
