"""The ways in which libraries show the handle of a CUDA or HIP stream."""

from typing import Any


def stream_handle(stream: Any) -> Any:
    """What `stream` gives as its handle, unchecked. An object that has none is returned as it is."""
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        return (protocol() if callable(protocol) else protocol)[1]
    handle = getattr(stream, "cuda_stream", None)
    return getattr(stream, "ptr", stream) if handle is None else handle
