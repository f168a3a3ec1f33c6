"""How a feed's other end fails."""

import crossbuf


class Disconnected(crossbuf.Error):
    """The feed has no publisher: it closed, it died, or there was none of that name."""


class Malformed(Exception):
    """The other end broke the protocol."""
