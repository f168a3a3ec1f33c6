"""The process that `show` starts."""

import os
import sys
from contextlib import suppress

import crossbuf

from .._feeds import Disconnected
from .showing import say_no_window
from .watching import Request, watch

# Where cores are short, the program that is being watched goes first.
if sys.platform != "win32":
    os.nice(5)
try:
    with suppress(Disconnected):
        watch(Request(sys.argv[1], {}), outlast_publisher=False)
except crossbuf.Unsupported as error:
    say_no_window(sys.argv[1], error)
