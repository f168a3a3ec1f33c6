"""One package per API, imported on first use. None imports a sibling.

Each offers `contexts()`, every context that exists now, and `choose(near)`, the one that its bare
name means. Both raise `Unsupported` if the API is absent.
"""

import importlib
from functools import cache
from typing import Any

NAMES = ("cpu", "opengl", "cuda", "opencl")
# Valid names of APIs that have no package.
PLANNED = ("vulkan", "hip", "d3d12")


@cache
def load(name: str) -> Any:
    return importlib.import_module(f"{__name__}.{name}")
