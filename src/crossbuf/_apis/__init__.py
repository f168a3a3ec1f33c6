"""One package per API, imported on first use. `packages.py` says what each one offers.

No package imports another, except that `wgpu` stands on `vulkan`, so what involves several of them is here.
`streamed` is not an API, but the logic that CUDA and HIP share.
"""

import importlib
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, overload

from .._core.adoption import Adoption
from .._core.context import Context
from .._core.errors import Unsupported
from .._core.handles import WINDOWS
from .._core.identity import Identity

if TYPE_CHECKING:
    from . import packages
    from .tracking import Tracker

StreamedName = Literal["cuda", "hip"]

NAMES = ("cpu", "opengl", "vulkan", "d3d12", "cuda", "hip", "opencl")
STREAMED: tuple[StreamedName, ...] = ("cuda", "hip")
_BROKERS = ("vulkan", "d3d12") if WINDOWS else ("vulkan",)


@cache
def _imported(name: str) -> Any:
    return importlib.import_module(f"{__name__}.{name}")


if TYPE_CHECKING:

    @overload
    def load(name: StreamedName) -> packages.Streamed: ...
    @overload
    def load(name: Literal["opencl"]) -> packages.OpenCL: ...
    @overload
    def load(name: Literal["opengl"]) -> packages.OpenGL: ...
    @overload
    def load(name: Literal["vulkan"]) -> packages.Vulkan: ...
    @overload
    def load(name: Literal["d3d12"]) -> packages.Direct3D12: ...
    @overload
    def load(name: str) -> packages.Package: ...
    def load(name: str) -> packages.Package:
        """The package of one of `NAMES`. It raises `Unsupported` if the API's Python package is absent."""
else:
    # Adapters call this for every array, and a hit in the cache runs no Python.
    load = _imported


def adoption(name: str) -> Adoption:
    """How the API that a `Native` object names takes it on."""
    package: packages.Adopting = _imported(name)
    return package.ADOPTION


def new_tracker(context: Context) -> "Tracker | None":
    """`None` for the host, which has no queue."""
    if context.is_host:
        return None
    folder = "streamed" if context.api in STREAMED else context.api
    tracker: Tracker | None = _imported(f"{folder}.tracking").new_tracker(context)
    return tracker


def host() -> Context:
    return load("cpu").choose(None)


def present(name: str) -> list[Context]:
    """The API's contexts, or none if it is absent."""
    try:
        return list(load(name).contexts())
    except Unsupported:
        return []


def choose(name: str, near: Context | None) -> Context:
    """The context that an API's bare name means."""
    package = load(name)
    if name == "opencl" and (near is None or near.is_host):
        # An OpenCL context can share only with the OpenGL context that it was created for.
        with suppress(Unsupported):
            near = load("opengl").current_if_any()
    return package.choose(near)


def brokers(gpu: Identity, driver_uuid: bytes | None = None) -> list[Context]:
    """crossbuf's own Vulkan and Direct3D 12 devices, which export and import for APIs that cannot.

    An unknown GPU or driver matches any.
    """
    found = [broker for name in _BROKERS for broker in present(name)]
    on_gpu = [broker for broker in found if not gpu.known or gpu.matches(broker.identity)]
    matching = [broker for broker in on_gpu if not driver_uuid or broker.driver_uuid in (None, driver_uuid)]
    return sorted(matching, key=lambda broker: broker.software)
