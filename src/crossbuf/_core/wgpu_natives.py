"""How an adapter hands one of wgpu's objects to `share`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .natives import Native


@dataclass(frozen=True)
class WgpuObject(Native):
    """A `GPUBuffer` or `GPUTexture`, and what to do after each change to a texture."""

    _api = "wgpu"

    resource: Any
    on_written: Callable[[], None] | None = None
