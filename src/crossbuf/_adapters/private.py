"""For adapters that need names which their library does not promise."""

from importlib.metadata import PackageNotFoundError, version
from typing import Any, NamedTuple

from .._core.errors import Unsupported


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
                raise Unsupported(
                    f"crossbuf needs `{path}`, which {self._installed()} lacks. "
                    f"It was tested with {self.package} {self.tested}."
                ) from None
        return obj

    def _installed(self) -> str:
        try:
            return f"{self.package} {version(self.package)}"
        except PackageNotFoundError:
            return f"this {self.package}"
