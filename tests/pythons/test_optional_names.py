"""CPython leaves out of its standard library whatever the C library that it was built against lacks."""

from tests.support.processes import output_of

# All that CPython wraps only if glibc is newer than 2.17, which portable builds are made against.
WITHOUT_NEWER_NAMES = """
import fcntl, os, re, select, signal, socket
NEWER = r"memfd_|MFD_|pidfd_|PIDFD_|copy_file_range|getrandom|GRND_|[pP](read|write)v|RWF_|statx"
NEWER += r"|STATX_|O_TMPFILE|F_(OFD|SEAL|ADD_SEALS|GET_SEALS)|EPOLLEXCLUSIVE"
for module in (fcntl, os, select, signal, socket):
    for name in [name for name in vars(module) if re.match(NEWER, name)]:
        delattr(module, name)
"""


def test_feeds_show_and_host_handles_need_no_optional_name(tmp_path):
    source = """
import numpy as np, pytest, crossbuf
from crossbuf._viewer import showing
showing._Showing.open_window = lambda self: None
crossbuf.show(np.full((2, 2), 7, np.uint8), "shown")
with crossbuf.subscribe("shown") as viewer, viewer.next(60) as frame:
    print(frame.read().sum())
with crossbuf.buffer(4, "u1", home="cpu", exportable="host") as buffer, buffer.export() as handle:
    buffer.write(b"ping")
    print(os.pread(handle.value, 4, 0), os.get_inheritable(handle.value))
    with pytest.raises(PermissionError):
        os.ftruncate(handle.value, 0)
"""
    printed = output_of(WITHOUT_NEWER_NAMES + source, XDG_RUNTIME_DIR=str(tmp_path))
    assert printed.split() == ["28", "b'ping'", "False"]
