"""One package per API, imported on first use. None imports a sibling.

`streamed` is no API, but the logic that CUDA and HIP share.

Each offers `contexts()`, every context that exists now, and `choose(near)`, the one that its bare
name means. Both raise `Unsupported` if the API is absent.
"""

import importlib
from contextlib import suppress
from functools import cache
from typing import Any

from .._core.errors import Unsupported
from .._core.handles import WINDOWS
from .._core.identity import Identity
from .._core.protocol import Context

NAMES = ("cpu", "opengl", "vulkan", "d3d12", "cuda", "hip", "opencl")


@cache
def load(name: str) -> Any:
    return importlib.import_module(f"{__name__}.{name}")


def brokers(gpu: Identity, driver_uuid: bytes | None = None) -> list[Context]:
    """crossbuf's own Vulkan and Direct3D 12 devices, which export and import for APIs that cannot.

    An unknown GPU or driver matches any.
    """
    found: list[Context] = []
    for name in ("vulkan", "d3d12") if WINDOWS else ("vulkan",):
        with suppress(Unsupported):
            found += load(name).contexts()
    on_gpu = [broker for broker in found if not gpu.known or gpu.matches(broker.identity)]
    matching = [broker for broker in on_gpu if not driver_uuid or broker.driver_uuid in (None, driver_uuid)]
    return sorted(matching, key=lambda broker: broker.software)
