"""HIP."""

from .streamed import Client

__all__ = ["Client"]
