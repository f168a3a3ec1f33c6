"""For adapters that need names which their library does not promise."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from importlib.metadata import PackageNotFoundError, version
from typing import Any, NamedTuple, ParamSpec, TypeVar

from .._core.errors import Unsupported

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")


class PrivateNames(NamedTuple):
    """`tested` lists the versions of the package that have them."""

    package: str
    tested: str

    def get(self, obj: object, path: str) -> Any:
        """The attribute at a dotted path."""
        for name in path.split("."):
            try:
                obj = getattr(obj, name)
            except AttributeError:
                raise self._lacking(path) from None
        return obj

    def needed(self, hook: Callable[_Arguments, _Answer]) -> Callable[_Arguments, _Answer]:
        """Decorates a hook that uses such names as plain attributes."""

        @wraps(hook)
        def guarded(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Answer:
            try:
                return hook(*arguments, **keywords)
            except AttributeError as error:
                if error.name is None or error.obj is None:
                    raise
                raise self._lacking(error.name) from error

        return guarded

    @contextmanager
    def importing(self) -> Iterator[None]:
        """For imports from the package's inner modules."""
        try:
            yield
        except ImportError as error:
            raise self._lacking(error.name or "an inner module") from error

    def _lacking(self, path: str) -> Unsupported:
        return Unsupported(
            f"crossbuf needs `{path}`, which {self._installed()} lacks. "
            f"It was tested with {self.package} {self.tested}."
        )

    def _installed(self) -> str:
        try:
            return f"{self.package} {version(self.package)}"
        except PackageNotFoundError:
            return f"this {self.package}"
