"""The process that `show` starts."""

import sys
from contextlib import suppress

import crossbuf

from .._feeds import Disconnected
from .colours import Look
from .showing import say_no_window
from .watching import watch

try:
    with suppress(Disconnected):
        watch(sys.argv[1], Look(), outlast_publisher=False)
except crossbuf.Unsupported as error:
    say_no_window(sys.argv[1], error)
