"""The OpenCL stand-in's external memory and semaphores, against lavapipe and its test layer."""

import ctypes
import os
import time

import numpy as np
import pyopencl as cl
import pytest

from tests.foreign.user_vulkan import STANDIN_EXTENSIONS, Application
from tests.standins import vulkan
from tests.standins.opencl import client
from tests.standins.opencl.client import INVALID_PROPERTY, expect_violation, fill, read, refused

LAYER = vulkan.load()
standin = client.standin

HANDLE_TYPES = {"opaque-fd": 0x2060, "dma-buf": 0x2067}
DEVICE_UUID, DRIVER_UUID, IMPORT_TYPES = 0x106A, 0x106B, 0x204F
BINARY = [0x203D, 1]
SEMAPHORE_FD, EXPORT_TYPES = 0x2055, 0x203F


@pytest.fixture
def app():
    with LAYER.strict(additions=True), Application(STANDIN_EXTENSIONS) as application:
        yield application


@pytest.fixture
def queue(standin):
    standin.set("external", "both")
    standin.set("semaphores", True)
    return cl.CommandQueue(cl.Context([standin.device]))


@pytest.fixture
def source(app):
    return app.buffer(4, kind="opaque-fd")


@pytest.fixture
def semaphore(queue):
    """Create semaphores from further properties, and release them at the end."""
    made = []

    def create(*properties):
        made.append(create_semaphore(queue, *properties))
        return made[-1]

    yield create
    for handle in made:
        client.call("clReleaseSemaphoreKHR", handle)


def create_semaphore(queue, *properties):
    return client.create("clCreateSemaphoreWithPropertiesKHR", queue.context, [*BINARY, *properties, 0])


def import_fd(queue, fd, kind="opaque-fd", size=4):
    properties = [HANDLE_TYPES[kind], fd, 0]
    handle = client.create("clCreateBufferWithProperties", queue.context, properties, 1, size, None)
    return cl.Buffer.from_int_ptr(handle, retain=False)


def acquire(queue, buffer, **options):
    return client.enqueue("clEnqueueAcquireExternalMemObjectsKHR", queue, [buffer], **options)


def release(queue, buffer):
    return client.enqueue("clEnqueueReleaseExternalMemObjectsKHR", queue, [buffer])


def wait(queue, handle):
    return client.enqueue("clEnqueueWaitSemaphoresKHR", queue, [handle], None)


def signal(queue, handle):
    return client.enqueue("clEnqueueSignalSemaphoresKHR", queue, [handle], None)


def is_open(fd):
    return os.path.exists(f"/proc/self/fd/{fd}")


@pytest.mark.parametrize("option", ["opaque-fd", "dma-buf", "both"])
def test_the_device_says_what_it_imports(standin, option):
    standin.set("external", option)
    kinds = list(HANDLE_TYPES) if option == "both" else [option]
    types = np.frombuffer(client.query("clGetDeviceInfo", standin.device, IMPORT_TYPES), "u4")
    assert types.tolist() == [HANDLE_TYPES[kind] for kind in kinds]
    advertised = [name for name in standin.device.extensions.split() if "external_memory_" in name]
    assert advertised == ["cl_khr_external_memory_" + kind.replace("-", "_") for kind in kinds]


def test_the_uuids_are_lavapipes_unless_set(standin, app, queue):
    assert client.query("clGetDeviceInfo", standin.device, DEVICE_UUID) == app.device_uuid
    assert client.query("clGetDeviceInfo", standin.device, DRIVER_UUID) == app.driver_uuid
    standin.set("device_uuid", bytes(range(16)))
    assert client.query("clGetDeviceInfo", standin.device, DEVICE_UUID) == bytes(range(16))


@pytest.mark.parametrize("kind", HANDLE_TYPES)
def test_bytes_move_at_the_acquire_and_at_the_wait_for_the_release(app, queue, kind):
    source = app.buffer(4, kind=kind)
    buffer = import_fd(queue, source.export(), kind)
    for data in b"ping", b"pong":
        source.fill(data).wait()
        acquire(queue, buffer)
        assert read(queue, buffer) == data
        fill(queue, buffer, b"z").wait()
        released = release(queue, buffer)
        queue.flush()
        time.sleep(0.02)
        assert source.read() == data
        released.wait()
        assert source.read() == b"zzzz"


def test_a_missing_wait_for_the_exporter_shows(queue, source):
    buffer = import_fd(queue, source.export())
    source.fill(b"ping").wait()
    acquire(queue, buffer)
    source.fill(b"pong").wait()
    assert read(queue, buffer) == b"ping"
    release(queue, buffer).wait()
    expect_violation("the other API wrote")


def test_two_imports_are_ordered_by_an_event(queue, source):
    first, second = import_fd(queue, source.export()), import_fd(queue, source.export())
    other = cl.CommandQueue(queue.context)
    acquire(queue, first)
    fill(queue, first, b"z")
    released = release(queue, first)
    queue.flush()
    acquire(other, second, wait_for=[released])
    assert read(other, second) == b"zzzz"
    release(other, second).wait()


def test_use_needs_exactly_one_acquire(queue, source):
    buffer = import_fd(queue, source.export())
    read(queue, buffer)
    expect_violation("not acquired")
    acquire(queue, buffer)
    acquire(queue, buffer)
    expect_violation("already acquired")
    release(queue, buffer).wait()


@pytest.mark.parametrize(
    ("fault", "code", "text"),
    [
        ("size", cl.status_code.INVALID_BUFFER_SIZE, "do not fit"),
        ("type", INVALID_PROPERTY, "another handle type"),
        ("option", INVALID_PROPERTY, "not advertised"),
        ("device", cl.status_code.INVALID_DEVICE, "another UUID"),
    ],
)
def test_a_refused_import_leaves_the_descriptor_with_the_caller(standin, queue, source, fault, code, text):
    fd = source.export()
    if fault == "option":
        standin.set("external", "dma-buf")
    if fault == "device":
        standin.set("device_uuid", bytes(range(16)))
    kind = "dma-buf" if fault == "type" else "opaque-fd"
    with refused(code):
        import_fd(queue, fd, kind, source.allocation_size + (fault == "size"))
    expect_violation(text)
    standin.set("external", "both")
    standin.set("device_uuid", None)
    assert import_fd(queue, fd).size == 4


def test_the_driver_owns_an_imported_descriptor(queue, source):
    fd = source.export()
    buffer = import_fd(queue, fd)
    with refused(INVALID_PROPERTY):
        import_fd(queue, fd)
    expect_violation("already belongs to the driver")
    buffer.release()
    assert not is_open(fd)


def test_closing_an_imported_descriptor_is_a_violation(queue, source):
    fd, innocent = source.export(), source.export()
    buffer = import_fd(queue, fd)
    os.dup2(innocent, fd)
    buffer.release()
    expect_violation("the application closed")
    assert is_open(fd)
    os.close(fd)
    os.close(innocent)


def test_semaphores_order_both_ways_without_a_host_wait(app, queue, source, semaphore):
    ready, done = app.semaphore(exportable=True), app.semaphore(exportable=True)
    our_ready, our_done = semaphore(SEMAPHORE_FD, ready.export()), semaphore(SEMAPHORE_FD, done.export())
    buffer = import_fd(queue, source.export())
    LAYER.set("delay_ms", 20)
    for data in b"ab..", b"cd..", b"ef..":
        source.fill(data, signal=ready)
        wait(queue, our_ready)
        acquire(queue, buffer)
        cl.enqueue_copy(queue, buffer, buffer, byte_count=2, dst_offset=2)
        release(queue, buffer)
        signal(queue, our_done)
        queue.flush()
        assert source.read(wait=done) == data[:2] * 2


def test_a_read_that_skips_the_semaphore_sees_old_bytes(app, queue, source, semaphore):
    ours, fd = semaphore(EXPORT_TYPES, SEMAPHORE_FD, 0), ctypes.c_int()
    client.call("clGetSemaphoreHandleForTypeKHR", ours, queue.device, SEMAPHORE_FD, 4, ctypes.byref(fd), None)
    theirs = app.semaphore(fd=fd.value)
    buffer = import_fd(queue, source.export())
    source.fill(b"ping").wait()
    acquire(queue, buffer)
    fill(queue, buffer, b"z")
    release(queue, buffer)
    signal(queue, ours)
    queue.flush()
    time.sleep(0.05)
    assert source.read() == b"ping"
    assert source.read(wait=theirs) == b"zzzz"


def test_a_signal_must_be_flushed(app, queue, semaphore):
    theirs = app.semaphore(exportable=True)
    signal(queue, semaphore(SEMAPHORE_FD, theirs.export()))
    app.submit(wait=theirs).wait()
    expect_violation("never flushed")


def test_each_wait_needs_its_own_earlier_signal(queue, semaphore):
    ours = semaphore()
    wait(queue, ours)
    expect_violation("no signal issued")
    signal(queue, ours)
    signal(queue, ours)
    expect_violation("signalled twice")
    wait(queue, ours).wait()
    wait(queue, ours).wait()
    expect_violation("no signal issued")


def test_unsuitable_semaphores_are_refused(standin, app, queue):
    with refused(INVALID_PROPERTY):
        create_semaphore(queue, 0x2051, queue.device, 0)  # The provisional device list.
    fd = app.semaphore(timeline=True, exportable=True).export()
    with refused(INVALID_PROPERTY):
        create_semaphore(queue, SEMAPHORE_FD, fd)
    expect_violation("timeline")
    os.close(fd)
    standin.set("semaphores", False)
    with refused(cl.status_code.INVALID_OPERATION):
        create_semaphore(queue)
    expect_violation("not advertised")


def test_releasing_a_semaphore_closes_its_descriptor(standin, app, queue):
    fd = app.semaphore(exportable=True).export()
    handle = create_semaphore(queue, 0x2053, queue.device, 0, SEMAPHORE_FD, fd)
    assert standin.live()["semaphores"] == 1
    client.call("clReleaseSemaphoreKHR", handle)
    assert (standin.live()["semaphores"], is_open(fd)) == (0, False)
    with refused(-1142):
        signal(queue, handle)
    expect_violation("not a live semaphore")
