"""The ways in which libraries show the handle of a CUDA or HIP stream."""

from typing import Any


def stream_handle(stream: Any) -> Any:
    """What `stream` gives as its handle, unchecked. An object that has none is returned as it is."""
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        handle = (protocol() if callable(protocol) else protocol)[1]
    elif (handle := getattr(stream, "cuda_stream", None)) is None:
        handle = getattr(stream, "ptr", None)
    return stream if handle is None else handle
