"""Direct3D 12's objects, as `share` takes them and `native` gives them."""

from dataclasses import dataclass
from typing import Any

from .natives import Native, as_raw_handle


@dataclass(frozen=True)
class D3D12Resource(Native):
    """A buffer, or the first level and layer of a single-sampled 2D or 3D texture.

    It is in `D3D12_RESOURCE_STATE_COMMON` whenever crossbuf is called, and is left so. Other APIs
    import it if it is committed with `D3D12_HEAP_FLAG_SHARED`.

    Attributes:
        device: Its `D3D12Device`.
        handle: The address of its `ID3D12Resource`. This object holds no reference of its own.
    """

    _api = "d3d12"

    device: Any
    handle: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "handle", as_raw_handle(self.handle, "D3D12Resource's handle"))
        if not self.handle:
            raise ValueError("D3D12Resource's handle is null.")
