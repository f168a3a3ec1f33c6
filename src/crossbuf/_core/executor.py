"""The executor, which makes a section's calls. `src/native/executor.c` is the same in C, and is preferred."""

from collections.abc import Callable, Sequence
from functools import cache
from operator import call
from typing import TYPE_CHECKING, Any

from .cdata import address, plain_ffi
from .native import extension

if TYPE_CHECKING:
    from .program import Section, Stop


class PythonExecutor:
    stop: "Stop | None"

    def run(self, section: "Section") -> None:
        """Whether it returns or raises, `stop` says where the program stands."""
        position, calls = None, iter(section.calls)
        cleanups: list[Callable[[], object]] = []
        # This calls them all in one step, where a loop would let Ctrl-C in.
        cleaning_up = map(call, cleanups)
        try:
            for function, arguments, cell, preset, expected, equal, otherwise, skips, failed, after in calls:
                if preset is not None:
                    cell[()] = preset
                # Python sees Ctrl-C only after a C function has returned, and by then the position has moved.
                _, returned = (position := after), function(*arguments)
                if otherwise is None:
                    continue
                if preset is not None:
                    wrong = returned or (cell.item() == expected) is not equal
                else:
                    wrong = (returned == expected) is not equal
                    if cell is not None:
                        cell[()] = returned
                if wrong:
                    position = failed
                    if cleanup := otherwise(returned):
                        cleanups[:0] = [cleanup]
                    position = after
                    for _ in range(skips):
                        next(calls)
            self.stop = section.stop_after
        except BaseException:
            if position is not None:
                self.stop = section.stop_at(position)
            raise
        finally:
            if cleanups:
                list(cleaning_up)


if TYPE_CHECKING:
    Executor = PythonExecutor
else:
    Executor = extension.Executor if extension else PythonExecutor


def compile_calls(calls: Sequence[Any]) -> object:
    """The form of a section's calls that the extension runs."""
    return extension and extension.Calls(tuple(calls), _signature_of, _address_of)


def _signature_of(function: Any) -> tuple[int, int] | None:
    """A C function's address and the size of its result, if it takes and gives nothing but integers."""
    if not isinstance(function, plain_ffi.CData):
        return None
    size = _result_size(plain_ffi.typeof(function))
    return None if size is None else (address(function), size)


@cache
def _result_size(function_type: Any) -> int | None:
    """In bytes, and negative for a signed integer."""
    result = function_type.result
    parameters = (kind for kind in function_type.args if kind.kind != "pointer")
    if function_type.ellipsis or not all(map(_is_integer, parameters)):
        return None
    if result.kind == "void":
        return 0
    if not _is_integer(result):
        return None
    return (
        -int(plain_ffi.sizeof(result))
        if int(plain_ffi.cast(result, -1)) < 0
        else int(plain_ffi.sizeof(result))
    )


def _is_integer(kind: Any) -> bool:
    return kind.kind == "primitive" and kind.cname not in ("float", "double", "long double", "char")


def _address_of(argument: Any) -> int | None:
    """`None` for what only cffi can pass, such as a list."""
    return address(argument) if isinstance(argument, plain_ffi.CData) else None
