"""The host: memory is NumPy's, and all work is done when a call returns."""

from ..._core.context import Context
from .context import HOST


def contexts() -> list[Context]:
    return [HOST]


def choose(near: Context | None) -> Context:
    return HOST
