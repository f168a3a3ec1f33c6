"""CUDA, through the driver API, in the primary contexts that torch and CuPy use."""

from .discovery import DEVICES, choose, context_of_stream

contexts, numbered, context_of_pointer = DEVICES.contexts, DEVICES.numbered, DEVICES.context_of_pointer

__all__ = ["choose", "context_of_pointer", "context_of_stream", "contexts", "numbered"]
