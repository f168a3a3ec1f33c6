"""The new array that `read` makes when it is given no `out`."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import DTypeLike

from .. import _adapters
from .._arrays.options import Options
from .._arrays.plan import result_form
from .._core.context import Context, Queue
from .._core.errors import Unsupported
from .._core.layout import buffer_layout
from .devices import DeviceSpec
from .state import State


class Result(NamedTuple):
    """`read`'s arguments of the same names."""

    device: DeviceSpec
    dtype: DTypeLike | None
    like: Any

    def refuse_with_out(self) -> None:
        if self.device is not None or self.dtype is not None or self.like is not None:
            raise ValueError("device=, dtype= and like= describe a new array, so they do not go with out=.")

    def make(self, state: State, options: Options, stream: object) -> tuple[Any, Callable[[Any], Any] | None]:
        """An array to fill and, unless that is the result, what turns it into one of `like`'s library."""
        if options.resize:
            raise ValueError("resize= needs out=, whose shape gives the size.")
        shape, dtype = result_form(state.memory.layout, options)
        wanted = dtype if self.dtype is None else self.dtype
        if self.like is None:
            where = state.device("cpu" if self.device is None else self.device)
            return _empty(where._context, where._queue, stream, shape, wanted), None
        if self.device is not None:
            raise ValueError("like= gives the device, so it does not go with device=.")
        if (made := _adapters.ask("new_array", self.like, shape, wanted)) is not None:
            return made, None
        described = _adapters.describe(self.like, stream)
        if described is None:
            raise TypeError(f"like= takes an array, and this {type(self.like).__name__} is none.")
        if described.copied_from:
            raise Unsupported(f"crossbuf cannot make an array on {described.copied_from}. Pass one as out=.")
        made = _empty(described.context, described.queue, stream, shape, wanted)
        if isinstance(self.like, type(made)):
            return made, None
        if (importer := importer_of(self.like)) is None:
            raise TypeError(
                f"crossbuf cannot make a {type(self.like).__name__}, since its library has no from_dlpack. "
                "Make one yourself, and pass it as out=."
            )
        return made, importer


def _empty(context: Context, queue: Queue, stream: object, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
    if context.converter is None:
        raise ValueError(f"{context.api} has no arrays to read into. Use `access` instead.")
    context.check()
    queue = queue if stream is None or context.is_host else context.queue_for(stream)
    return context.converter.empty(buffer_layout(shape, dtype), queue)


def importer_of(like: Any) -> Callable[[Any], Any] | None:
    """The `from_dlpack` of the array's library, or of the library of a base of its class."""
    if hasattr(like, "__array_namespace__"):
        libraries = [like.__array_namespace__()]
    else:
        libraries = [sys.modules.get(base.__module__.partition(".")[0]) for base in type(like).__mro__]
    return next((library.from_dlpack for library in libraries if hasattr(library, "from_dlpack")), None)
