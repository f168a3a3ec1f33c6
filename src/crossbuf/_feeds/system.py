"""Connections, shared files and locks, as this operating system has them."""

import sys

if sys.platform == "win32":
    from .windows import Channel, Listener, SharedFile, connect, private_directory
else:
    from .linux import Channel, Listener, SharedFile, connect, private_directory

__all__ = ["Channel", "Listener", "SharedFile", "connect", "private_directory"]
