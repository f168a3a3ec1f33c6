"""HIP 5.7, 6 and 7 on AMD's GPUs."""

from ..streamed.discovery import Devices
from .context import HipContext
from .driver import load

_DEVICES = Devices(load, HipContext)
choose, contexts, numbered = _DEVICES.choose, _DEVICES.contexts, _DEVICES.numbered
context_of_pointer, context_of_stream = _DEVICES.context_of_pointer, _DEVICES.context_of_stream

__all__ = ["choose", "context_of_pointer", "context_of_stream", "contexts", "numbered"]
