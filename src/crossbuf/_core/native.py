"""The optional C extension, or why it is not in use."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_NAME = "crossbuf._native"


def _is_stale(binary: Path) -> bool:
    """Whether this is a clone in which some C source has changed since the binary was built."""
    package = Path(__file__).parents[1]
    own_sources = package.parent / "native"
    if not (own_sources / "executor.c").exists():
        return False
    sources = [*own_sources.glob("*.[ch]"), *package.glob("_arrays/*.[ch]")]
    return any(source.stat().st_mtime > binary.stat().st_mtime for source in sources)


def _load() -> tuple[Any, str]:
    if os.environ.get("CROSSBUF_NATIVE") == "0":
        return None, "CROSSBUF_NATIVE is 0"
    # It would load a binary that another Python had built in the same clone, and crash.
    if "free-threading" in sys.version:
        return None, "this Python is free-threaded"
    spec = find_spec(_NAME)
    if spec is None or spec.origin is None:
        return None, "the C extension was not built when crossbuf was installed"
    if _is_stale(Path(spec.origin)):
        return None, "the C extension is older than its source; run `make native`"
    try:
        return import_module(_NAME), ""
    except ImportError as error:
        return None, f"the C extension did not load: {error}"


# `_native.pyi` says what the extension offers.
extension, absence = _load()
