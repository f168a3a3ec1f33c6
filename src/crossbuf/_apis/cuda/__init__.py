"""CUDA, through the driver API, in the primary contexts that torch and CuPy use."""

from .array import DeviceArray
from .discovery import choose, context_of_pointer, context_of_stream, contexts, numbered

__all__ = ["DeviceArray", "choose", "context_of_pointer", "context_of_stream", "contexts", "numbered"]
