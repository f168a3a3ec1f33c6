"""How an adapter hands one of wgpu's objects to `share`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class WgpuObject:
    """A `GPUBuffer` or `GPUTexture`, and what to do after each change to a texture."""

    resource: Any
    on_written: Callable[[], None] | None = None
