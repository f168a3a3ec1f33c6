"""Who publishes under which name: one locked file for each, in the user's private directory."""

import hashlib
import json
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import crossbuf

from . import system
from .errors import needing_descriptors, raise_if_out_of_descriptors

MAX_NAME_BYTES = 255
# Past the file's text, since Windows does not let others read a locked byte.
_CLAIM_BYTE = 1 << 20
# A publisher that was just killed, or another that is clearing up, keeps a name for a moment.
_CLAIM_SECONDS = 0.5
_CLAIM_FILE = "[0-9a-f]" * 32 + ".feed"


def _stem(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A feed's name is a str, not {type(name).__name__}.")
    if not name.isprintable() or not 0 < len(name.encode()) <= MAX_NAME_BYTES:
        raise ValueError(f"A feed's name is 1 to {MAX_NAME_BYTES} bytes of printable text, not {name!r}.")
    return hashlib.sha256(name.encode()).hexdigest()[:32]


@contextmanager
def _directory() -> Iterator[Path]:
    try:
        yield system.private_directory()
    except OSError as error:
        raise_if_out_of_descriptors(error)
        raise crossbuf.Unsupported(
            f"Feeds cannot use their directory: {error}. XDG_RUNTIME_DIR chooses where it is."
        ) from None


def _try_claim(path: Path) -> system.SharedFile | None:
    try:
        file = system.SharedFile.at(path)
    except PermissionError:
        # This is Windows' answer for a file that another process is deleting.
        if sys.platform == "win32":
            return None
        raise
    if file.try_lock(_CLAIM_BYTE, exclusive=True) and not file.removed():
        path.with_suffix(".sock").unlink(missing_ok=True)
        return file
    file.close()
    return None


def _sweep(directory: Path) -> list[Path]:
    """Clear away what killed publishers left, and list the files of the rest."""
    live = []
    for path in directory.glob(_CLAIM_FILE):
        if file := _try_claim(path):
            file.remove(path)
        else:
            live.append(path)
    return live


def _entry(path: Path) -> tuple[str, str] | None:
    """The name and the address, unless the file is gone or not yet written."""
    with suppress(OSError, ValueError), needing_descriptors():
        match json.loads(path.read_bytes().partition(b"\n")[0]):
            case {"name": str() as name, "address": str() as address} if re.fullmatch(r"[\w.-]+", address):
                return (name, address) if _stem(name) == path.stem else None
    return None


class Claim:
    """A name, and the listener that it leads to."""

    def __init__(self, name: str) -> None:
        stem, deadline = _stem(name), time.monotonic() + _CLAIM_SECONDS
        with _directory() as directory, ExitStack() as undo:
            _sweep(directory)
            path = directory / f"{stem}.feed"
            while (file := _try_claim(path)) is None:
                if time.monotonic() > deadline:
                    raise crossbuf.StateError(
                        f"The feed name {name!r} is in use. Close its publisher, or choose another name."
                    )
                time.sleep(0.01)
            undo.callback(file.remove, path)
            undo.callback(path.with_suffix(".sock").unlink, missing_ok=True)
            self.listener = system.Listener(directory, stem)
            undo.callback(self.listener.close)
            self._file = file
            self._entry = json.dumps({"name": name, "address": self.listener.address}).encode() + b"\n"
            file.write(self._entry)
            self.close = undo.pop_all().close

    def set_note(self, line: bytes) -> None:
        """Put a second line in the name's file. A reader may catch it half written."""
        self._file.write(self._entry + line + b"\n")


def note(name: str) -> bytes:
    """What the publisher gave `set_note`, if anything. Reading it needs no answer from the publisher."""
    stem = _stem(name)
    with _directory() as directory, suppress(OSError, IndexError):
        return (directory / f"{stem}.feed").read_bytes().split(b"\n")[1]
    return b""


def dial(name: str) -> system.Channel | None:
    stem = _stem(name)
    with _directory() as directory:
        entry = _entry(directory / f"{stem}.feed")
        return entry and system.connect(directory, entry[1])


def published() -> list[str]:
    with _directory() as directory:
        return sorted(entry[0] for entry in map(_entry, _sweep(directory)) if entry)
