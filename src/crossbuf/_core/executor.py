"""The executor, which makes a section's calls. `src/native/executor.c` is the same in C, and is preferred."""

from collections.abc import Callable, Sequence
from operator import call
from typing import TYPE_CHECKING, Any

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
            for function, arguments, slot, preset, expected, equal, otherwise, skips, failed, after in calls:
                if preset is not None:
                    slot[()] = preset
                # Python sees Ctrl-C only after a C function has returned, and by then the position has moved.
                _, returned = (position := after), function(*arguments)
                if otherwise is None:
                    continue
                if preset is not None:
                    wrong = returned or (slot.item() == expected) is not equal
                else:
                    wrong = (returned == expected) is not equal
                    if slot is not None:
                        slot[()] = returned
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
    if not (extension and calls):
        return extension and extension.Calls((), None, None)
    from .ffi import address_if_c_data, signature_of

    return extension.Calls(tuple(calls), signature_of, address_if_c_data)
