"""What each API package offers to the layers above. Only the type checker imports this module."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from .._core.adoption import Adoption
from .._core.context import Activation, Context
from . import cpu, cuda, d3d12, hip, opencl, opengl, vulkan, wgpu
from .d3d12.context import D3D12Context
from .opencl.context import CLContext
from .streamed.context import StreamedContext
from .vulkan.context import VulkanContext
from .vulkan.formats import Format


class Package(Protocol):
    """An API that users can name as a device. Both functions raise `Unsupported` if it is absent."""

    def contexts(self) -> Sequence[Context]:
        """Every context that exists now, in the order that names such as `"cuda:1"` count."""

    def choose(self, near: Context | None) -> Context:
        """The context that the API's bare name means, on `near`'s GPU if there is one."""


class Adopting(Protocol):
    """An API whose objects `share` takes."""

    ADOPTION: Adoption


class Streamed(Package, Protocol):
    """CUDA or HIP, where the array libraries speak of device numbers, pointers and streams."""

    def choose(self, near: Context | None) -> StreamedContext: ...

    def numbered(self, ordinal: int) -> StreamedContext: ...

    def context_of_pointer(self, pointer: int, *ends: int) -> StreamedContext: ...

    def context_of_stream(self, stream: object, ordinal: int | None = None) -> tuple[StreamedContext, int]:
        """The stream's context and handle. `ordinal` says whose default stream is meant."""


class OpenCL(Package, Protocol):
    def choose(self, near: Context | None) -> CLContext: ...

    def context_of_queue(self, queue: Any) -> CLContext: ...


class OpenGL(Package, Adopting, Protocol):
    def current_if_any(self) -> Context | None: ...

    def activation_for(self, toolkit_context: object) -> Activation: ...

    def watch_current(self, watch: Callable[[], Callable[[], bool] | None]) -> None:
        """`watch` may give a function that says whether the current context has since been destroyed."""

    def egl_index(self, gpu: Context) -> int: ...


class Vulkan(Package, Adopting, Protocol):
    def format_of_fourcc(self, fourcc: int) -> Format: ...

    def users_context(
        self,
        handles: tuple[int, int, int, int],
        family: int,
        extensions: Iterable[str],
        features: Iterable[str],
        version: int,
        lock: AbstractContextManager[Any] | None,
    ) -> VulkanContext: ...


class Direct3D12(Package, Adopting, Protocol):
    def users_context(self, device: int, queue: int) -> D3D12Context: ...


# `load` imports a package by its name, which mypy cannot follow. These lines make it check each one.
_CPU: Package = cpu
_CUDA: Streamed = cuda
_HIP: Streamed = hip
_OPENCL: OpenCL = opencl
_OPENGL: OpenGL = opengl
_VULKAN: Vulkan = vulkan
_D3D12: Direct3D12 = d3d12
_WGPU: Adopting = wgpu
