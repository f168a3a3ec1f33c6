"""Runs a command that may crash, hang or outlast its time."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
_POLL_SECONDS = 0.1
_SECONDS_TO_DIE = 2


class Ending(NamedTuple):
    # "exited", "crashed", "hung" or "out of time".
    how: str
    code: int | None
    output: str
    errors: str

    def explanation(self) -> str:
        if self.how == "crashed":
            cause = signal.strsignal(-self.code)
        else:
            cause = f"exit status {self.code}" if self.how == "exited" else self.how
        # Python's account of a crash or a hang begins with the innermost frame.
        _, *stacks = re.split(r"(?=Fatal Python error|Timeout \(\d)", self.errors)
        return f"{cause}\n{stacks[-1][:2500] if stacks else (self.output + self.errors)[-2500:]}".strip()


def supervise(
    command: Sequence[str],
    environment: Mapping[str, str],
    deadline: float,
    *,
    progress: Path | None = None,
    patience: float = 0,
) -> Ending:
    """`deadline` is on the monotonic clock. The command is hung if the file `progress`, once it has begun to
    grow, stays the same for `patience` seconds. Before that it gets three times as long, to import libraries.
    """
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": errors}
        process = subprocess.Popen(command, env=environment, cwd=ROOT, **streams)
        try:
            how = _watch(process, deadline, progress, patience)
        finally:
            _end(process)
        texts = (os.pread(file.fileno(), 1 << 26, 0).decode(errors="replace") for file in (output, errors))
        return Ending(how, process.returncode, *texts)


def _watch(process, deadline, progress, patience) -> str:
    size, expected_by = progress and progress.stat().st_size, time.monotonic() + 3 * patience
    while process.poll() is None:
        now = time.monotonic()
        if now >= deadline:
            return "out of time"
        if progress and size != (size := progress.stat().st_size):
            expected_by = now + patience
        if progress and now > expected_by:
            return "hung"
        time.sleep(_POLL_SECONDS)
    return "crashed" if process.returncode < 0 else "exited"


def _end(process) -> None:
    if process.poll() is not None:
        return
    # crossbuf's workers have sessions of their own, so no signal to a group would reach them.
    descendants = _descendants(process.pid)
    process.kill()
    for descendant in descendants:
        with suppress(ProcessLookupError):
            os.kill(descendant, signal.SIGKILL)
    # A process that is stuck in a driver may outlive the signal.
    with suppress(subprocess.TimeoutExpired):
        process.wait(_SECONDS_TO_DIE)


def _descendants(ancestor: int) -> list[int]:
    parents = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(status.parent.name)] = int(status.read_text().rpartition(")")[2].split()[1])
    found = [ancestor]
    for known in found:
        found += [child for child, parent in parents.items() if parent == known]
    return found[1:]
