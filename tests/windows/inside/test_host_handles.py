"""Host memory by handle, within a process and between processes."""

import _winapi
import msvcrt
import multiprocessing
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest

import crossbuf


def exported(size=16):
    resource = crossbuf.buffer(size, "uint8", home="cpu", exportable=True)
    return resource, resource.export()


def add_one(first, pipe):
    for handle in (first, pipe.recv()):
        with handle, crossbuf.from_handle(handle, home="cpu") as theirs:
            theirs.write(theirs.read() + 1)


def test_handles_cross_as_arguments_and_through_pipes():
    resource, handle = exported()
    with resource, handle:
        ours, theirs = multiprocessing.Pipe()
        child = multiprocessing.Process(target=add_one, args=(handle, theirs))
        resource.write(np.arange(16, dtype="uint8"))
        child.start()
        ours.send(handle)
        child.join(60)
        assert child.exitcode == 0 and resource.read().tolist() == list(range(2, 18))


def test_each_owner_is_independent():
    resource, handle = exported()
    received = ForkingPickler.loads(ForkingPickler.dumps(handle))
    resource.write(np.full(16, 7, "uint8"))
    assert received.value != handle.value
    handle.close()
    resource.close()
    with received:
        imported = crossbuf.from_handle(received, home="cpu")
    with imported, imported.access("cpu") as array:
        pass
    assert (array == 7).all()


def test_bad_handles_are_refused():
    resource, handle = exported()
    with resource, handle, pytest.raises(ValueError, match="past its allocation"):
        crossbuf.from_handle(crossbuf.Handle("host", handle.value, handle.size + 1), home="cpu")
    with pytest.raises(ValueError, match="not open"):
        crossbuf.from_handle(crossbuf.Handle("host", 1 << 20, 16), home="cpu")
    with open(__file__) as file, pytest.raises(ValueError, match="wrong kind"):
        crossbuf.from_handle(crossbuf.Handle("host", msvcrt.get_osfhandle(file.fileno()), 16), home="cpu")
    with pytest.raises(crossbuf.Unsupported, match="operating system"):
        crossbuf.from_handle(crossbuf.Handle("opaque-fd", 1, 16), home="cpu")


def test_memory_that_may_only_be_read_is_refused():
    resource, handle = exported()
    process = _winapi.GetCurrentProcess()
    limited = _winapi.DuplicateHandle(process, handle.value, process, _winapi.FILE_MAP_READ, False, 0)
    with resource, handle, pytest.raises(crossbuf.Unsupported, match="for writing"):
        crossbuf.from_handle(crossbuf.Handle("host", limited, 16), home="cpu")
    _winapi.CloseHandle(limited)
