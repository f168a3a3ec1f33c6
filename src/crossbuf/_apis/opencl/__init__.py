"""OpenCL, on the contexts and queues of `pyopencl`."""

from ..._core.errors import missing_extra

try:
    import pyopencl  # noqa: F401
except ImportError as error:
    raise missing_extra("pyopencl", "opencl", "OpenCL") from error

from .context import context_of, context_of_queue
from .discovery import choose, contexts, plain_context

__all__ = ["choose", "context_of", "context_of_queue", "contexts", "plain_context"]
