"""A device, as users see it."""

from typing import Any, NoReturn

from .._core.context import Context, Queue


class Device:
    """One queue of one API: an OpenGL context, a CUDA or HIP stream, another API's queue, or the CPU.

    Get one from `device` or `devices`.
    """

    __slots__ = ("_context", "_hash", "_queue", "_spec")

    def __init__(self, context: Context, queue: Queue, spec: object = None) -> None:
        self._context = context
        self._queue = queue
        self._hash = hash((context, queue))
        # A library's stream lives only as long as its object.
        self._spec = spec

    @property
    def api(self) -> str:
        """The API's name, as in a spec."""
        return self._context.api

    @property
    def name(self) -> str:
        """The driver's name for the hardware."""
        return self._context.name

    @property
    def uuid(self) -> bytes | None:
        """The 16 bytes by which every API knows one GPU, if the driver gives them."""
        return self._context.uuid

    @property
    def software(self) -> bool:
        """Whether the device runs on the CPU."""
        return self._context.software

    @property
    def native(self) -> Any:
        """The API's own queue.

        It is a `pyopencl.CommandQueue`, a wgpu queue, or the handle of a CUDA or HIP stream, a Vulkan or
        Direct3D 12 queue, or an OpenGL context.
        """
        return self._context.native(self._queue)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and self._context is other._context and self._queue == other._queue

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> NoReturn:
        raise TypeError('A crossbuf.Device cannot be copied or pickled. Use a spec, such as "cuda:1".')

    def __repr__(self) -> str:
        return f"<crossbuf.Device {self._context}>"
