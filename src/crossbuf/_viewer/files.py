"""Where a PNG goes."""

import os
from pathlib import Path
from typing import Any


def write_png(file: Any, png: bytes) -> None:
    """`file` is a path, or a file that is open for bytes."""
    if hasattr(file, "write"):
        file.write(png)
    else:
        Path(os.fsdecode(file)).write_bytes(png)


def check_out(out: Any) -> None:
    if hasattr(out, "write"):
        return
    if not isinstance(out, str | bytes | os.PathLike):
        raise TypeError(f"out is the path of a .png file, or a binary file; not {type(out).__name__}.")
    if not os.fsdecode(out).lower().endswith(".png"):
        raise ValueError(f"out saves a PNG, so its name ends in .png; not {os.fsdecode(out)!r}.")
