"""The process that `show` starts."""

import sys
from contextlib import suppress

import crossbuf

from .._feeds import Disconnected
from .showing import say_no_window
from .watching import Request, watch

try:
    with suppress(Disconnected):
        watch(Request(sys.argv[1], {}), outlast_publisher=False)
except crossbuf.Unsupported as error:
    say_no_window(sys.argv[1], error)
