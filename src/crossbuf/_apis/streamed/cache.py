"""Keeps a compiler's output on disk for later processes."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

# An entry is the SHA-256 of its name and code, and then the code. Another format takes another folder.
_FORMAT = 1
_DIGEST_SIZE = hashlib.sha256().digest_size


def _digest(entry: Path, code: bytes) -> bytes:
    return hashlib.sha256(entry.name.encode() + code).digest()


def _recall(entry: Path) -> bytes | None:
    try:
        content = entry.read_bytes()
    except OSError:
        return None
    code = content[_DIGEST_SIZE:]
    return code if content[:_DIGEST_SIZE] == _digest(entry, code) else None


def _remember(entry: Path, code: bytes) -> None:
    with suppress(OSError):
        entry.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent) as folder:
            draft = Path(folder, entry.name)
            draft.write_bytes(_digest(entry, code) + code)
            os.replace(draft, entry)


def compiled(compiler: str, inputs: tuple[object, ...], build: Callable[[], bytes]) -> bytes:
    """What `build` returns, or once returned for these `inputs`, which include the compiler's version."""
    key = hashlib.sha256(repr(inputs).encode()).hexdigest()
    entry = user_cache_path("crossbuf", appauthor=False) / f"{compiler}-{_FORMAT}" / key
    code = _recall(entry)
    if code is None:
        code = build()
        _remember(entry, code)
    return code
