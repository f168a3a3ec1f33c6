"""Makes each call of crossbuf a graph break for `torch.compile`, whose tracer cannot follow driver calls.

`torch.compiler.disable` would import torch, and wrap every call. This leaves the same two marks on the
functions themselves, once torch's tracer is imported: an attribute that stops it from inlining them, and
a setting that has their code, and all that it calls, run as it is.
"""

import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType

_TRACER = "torch._dynamo"
_PACKAGE = __name__.partition(".")[0]
_FOLDER = os.path.dirname(os.path.dirname(__file__))


def _functions() -> Iterator[FunctionType]:
    """The functions and methods of the loaded modules, with some that those import."""
    modules = [module for name, module in sys.modules.copy().items() if name.partition(".")[0] == _PACKAGE]
    for module in filter(None, modules):
        for value in list(vars(module).values()):
            members = list(vars(value).values()) if isinstance(value, type) else [value]
            yield from (member for member in members if type(member) is FunctionType)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    """The extension's blocks call closures from the user's own frame, with no marked function between."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _mark() -> None:
    # These names are torch's private ones. A release that lacks them must still import.
    with suppress(AttributeError, KeyError, TypeError):
        frames = sys.modules["torch"]._C._dynamo.eval_frame
        as_it_is = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
        for function in _functions():
            if (code := inspect.unwrap(function).__code__).co_filename.startswith(_FOLDER):
                vars(function)["_torchdynamo_disable"] = True
                for each in _with_nested(code):
                    frames.set_code_exec_strategy(each, as_it_is)


class _TracerWatch:
    """A finder of modules that finds none, and is there to learn when the tracer is imported."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == _TRACER:
            _mark()


def hide_from_tracer() -> None:
    """Call this after loading a module whose functions or objects reach the user's code."""
    if _TRACER in sys.modules:
        _mark()
    elif _TracerWatch not in sys.meta_path:
        sys.meta_path.insert(0, _TracerWatch)


def hide_new_modules() -> None:
    """`hide_from_tracer`, unless nothing has been imported since this last ran."""
    _hide_once(len(sys.modules))


@lru_cache(maxsize=1)
def _hide_once(module_count: int) -> None:
    hide_from_tracer()
