"""The optional C extension, or why it is not in use."""

import os
from importlib import import_module
from typing import Any


def _load() -> tuple[Any, str]:
    if os.environ.get("CROSSBUF_NATIVE") == "0":
        return None, "CROSSBUF_NATIVE is 0"
    try:
        return import_module("crossbuf._native"), ""
    except ModuleNotFoundError:
        return None, "the C extension was not built when crossbuf was installed"
    except ImportError as error:
        return None, f"the C extension did not load: {error}"


# `_native.pyi` says what the extension offers.
extension, absence = _load()
