"""How a feed fails."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

import crossbuf


class Disconnected(crossbuf.Error):
    """The feed has no publisher: it closed, it died, or there was none of that name."""


class Closed(Disconnected, crossbuf.StateError):
    """The subscriber was closed. Its reader may have been waiting then, or about to, so it is both errors."""


class Malformed(Exception):
    """The other end broke the protocol."""


def raise_if_out_of_descriptors(error: OSError) -> None:
    if error.errno in (errno.EMFILE, errno.ENFILE):
        raise crossbuf.Unsupported(
            f"The feed cannot get a file descriptor: {error.strerror}. Close the feeds and files that this "
            "process no longer uses, or raise its limit with `ulimit -n`."
        ) from None


@contextmanager
def needing_descriptors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise_if_out_of_descriptors(error)
        raise
