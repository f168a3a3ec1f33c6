"""One module per third-party library, imported once an object of that library is seen.

An adapter offers any of:

- `describe(obj, stream)`: an array as a `Strided`;
- `native(obj)`: a graphics object as one of crossbuf's names for it, such as a `GLBuffer`;
- `device(obj)`: a library's device or queue as a context and a queue.

Each returns `None` for an object that it does not know.
"""

import importlib
from functools import lru_cache
from typing import Any

_BY_PACKAGE = {
    "jax": "jax",
    "jaxlib": "jax",
    "moderngl": "moderngl",
    "pyopencl": "pyopencl",
    "torch": "torch",
}


@lru_cache(maxsize=256)
def _hooks(kind: type, name: str) -> tuple[Any, ...]:
    packages = (str(base.__module__).partition(".")[0] for base in kind.__mro__)
    adapters = dict.fromkeys(_BY_PACKAGE[package] for package in packages if package in _BY_PACKAGE)
    modules = [importlib.import_module(f"{__name__}.{adapter}") for adapter in adapters]
    return tuple(getattr(module, name) for module in modules if hasattr(module, name))


def ask(name: str, obj: object, *arguments: object) -> Any:
    """The answer of the first adapter for `obj`'s library that has one."""
    kind: type = type(obj)
    for hook in _hooks(kind, name):
        if (answer := hook(obj, *arguments)) is not None:
            return answer
    return None
