"""Semaphores shared between Vulkan devices, processes and OpenGL, and OpenGL's memory imports."""

import contextlib
import ctypes
import os
import struct
from ctypes import byref, c_uint, c_uint64

import moderngl
import pytest

from tests.foreign.binding import VulkanError
from tests.foreign.peer import Peer
from tests.foreign.user_vulkan import STANDIN_EXTENSIONS, Application
from tests.standins import vulkan

LAYER = vulkan.load()
GL_OPAQUE_FD, GL_ARRAY_BUFFER = 0x9586, 0x8892


@pytest.fixture
def first():
    with LAYER.strict(additions=True), Application(STANDIN_EXTENSIONS) as application:
        yield application


@pytest.fixture(params=["device", "process"])
def second(first, request):
    with contextlib.ExitStack() as stack:
        if request.param == "device":
            yield stack.enter_context(Application(STANDIN_EXTENSIONS))
        else:
            yield stack.enter_context(
                Peer(STANDIN_EXTENSIONS, environment=vulkan.environment(additions=True))
            )


@contextlib.contextmanager
def given(fd, importer):
    yield fd
    if isinstance(importer, Peer):
        os.close(fd)


def share(first, second, **kind):
    source, ours = first.buffer(4, kind="opaque-fd"), first.semaphore(exportable=True, **kind)
    with given(source.export(), second) as memory, given(ours.export(), second) as semaphore:
        return source, ours, second.buffer(4, fd=memory), second.semaphore(fd=semaphore, **kind)


def test_a_timeline_may_be_waited_for_before_its_signal_is_submitted(first, second):
    source, ours, target, theirs = share(first, second, timeline=True)
    reading = target.start_read(wait=(theirs, 5), signal=(theirs, 6))
    with pytest.raises(TimeoutError):
        reading.wait(0.05)
    assert not ours.wait(5, timeout=0.01)
    source.fill(b"ping", signal=(ours, 5))
    assert ours.wait(6)
    assert reading.wait() == b"ping"
    assert ours.value == theirs.value == 6


def test_the_host_can_signal_a_timeline(first, second):
    source, ours, target, theirs = share(first, second, timeline=True)
    job = source.fill(b"ping", wait=(ours, 1))
    assert target.read() == bytes(4)
    theirs.signal(1)
    job.wait()
    assert target.read() == b"ping"


def test_a_binary_semaphore_orders_delayed_work_again_and_again(first, second):
    source, ours, target, theirs = share(first, second)
    LAYER.set("delay_ms", 30)
    for data in b"ping", b"pong", b"pang":
        job = source.fill(data, signal=ours)
        LAYER.set("delay_ms", 0)
        assert target.read(wait=theirs) == data
        LAYER.set("delay_ms", 30)
        job.wait()


def test_a_binary_semaphore_takes_one_wait_per_signal(first):
    with Application(STANDIN_EXTENSIONS) as second:
        _, ours, _, theirs = share(first, second)
        second.submit(wait=theirs).wait()
        assert "no signal issued" in LAYER.violations()[0]
        first.submit(signal=ours).wait()
        first.submit(signal=ours).wait()
        assert "signalled twice" in LAYER.violations()[0]
        second.submit(wait=theirs).wait()
        assert LAYER.violations() == []
        second.submit(wait=theirs).wait()
        assert "no signal issued" in LAYER.violations()[0]
    LAYER.validation_messages()


def test_a_timeline_must_rise(first):
    first.submit(signal=(first.semaphore(timeline=True, initial=3, exportable=True), 3)).wait()
    assert "already reached" in LAYER.violations()[0]
    LAYER.validation_messages()


def test_the_types_must_match_and_only_success_takes_the_descriptor(first):
    fd = first.semaphore(timeline=True, exportable=True).export()
    with pytest.raises(VulkanError):
        first.semaphore(fd=fd)
    assert "binary and the other a timeline" in LAYER.violations()[0]
    LAYER.validation_messages()
    imported = first.semaphore(timeline=True, fd=fd)
    os.close(fd)
    imported.close()
    assert "closed by the caller" in LAYER.violations()[0]


def test_binary_only_refuses_to_export_a_timeline(first):
    LAYER.set("binary_only", True)
    with Application(STANDIN_EXTENSIONS) as application:
        os.close(application.semaphore(exportable=True).export())
        with pytest.raises(VulkanError):
            application.semaphore(timeline=True, exportable=True)
    assert "cannot be exported" in LAYER.violations()[0]
    LAYER.validation_messages()


def test_the_second_form_of_submit_waits_and_signals_too(first):
    with Application(features=["timelineSemaphore", "synchronization2"], api_version=(1, 3)) as application:
        timeline, all_commands = application.semaphore(timeline=True), 0x10000
        wait, signal = (
            ctypes.create_string_buffer(
                struct.pack("IP4Q", 1000314005, 0, timeline.handle, value, all_commands, 0)
            )
            for value in (1, 2)
        )
        batch = struct.pack(
            "IPIIPIPIP", 1000314004, 0, 0, 1, ctypes.addressof(wait), 0, 0, 1, ctypes.addressof(signal)
        )
        loader, queue = ctypes.CDLL("libvulkan.so.1"), ctypes.c_void_p(application.handles[3])
        assert loader.vkQueueSubmit2(queue, 1, batch, None) == 0
        assert not timeline.wait(2, timeout=0.05)
        timeline.signal(1)
        assert loader.vkQueueWaitIdle(queue) == 0
        assert timeline.value == 2
        assert LAYER.calls()["vkQueueSubmit"] == LAYER.calls()["idles"] == 1


class GL:
    """Functions by name, from eglGetProcAddress."""

    def __init__(self, context):
        self.context = context
        self._find = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
        self._find.restype = ctypes.c_void_p

    def __getattr__(self, name):
        return ctypes.CFUNCTYPE(None)(self._find(f"gl{name}".encode()))

    def new(self, function):
        getattr(self, function)(1, byref(name := c_uint()))
        return name.value

    def import_memory(self, fd, size):
        self.ImportMemoryFdEXT(memory := self.new("CreateMemoryObjectsEXT"), c_uint64(size), GL_OPAQUE_FD, fd)
        return memory

    @contextlib.contextmanager
    def semaphore(self, fd):
        self.ImportSemaphoreFdEXT(name := self.new("GenSemaphoresEXT"), GL_OPAQUE_FD, fd)
        yield name
        self.DeleteSemaphoresEXT(1, byref(c_uint(name)))


@pytest.fixture
def gl(first):
    LAYER.set("gl_semaphores", True)
    context = moderngl.create_standalone_context(backend="egl")
    yield GL(context)
    assert context.error == "GL_NO_ERROR"
    context.release()


def test_opengl_takes_turns_with_vulkan(first, gl):
    assert {"GL_EXT_semaphore", "GL_EXT_semaphore_fd"} <= gl.context.extensions
    source, turn = first.buffer(64, kind="opaque-fd"), first.semaphore(exportable=True)
    buffer = c_uint(gl.new("CreateBuffers"))
    gl.NamedBufferStorageMemEXT(buffer, c_uint64(4), gl.import_memory(source.export(), 64), c_uint64(0))
    LAYER.set("delay_ms", 50)
    with gl.semaphore(turn.export()) as semaphore:
        source.fill(b"ping", signal=turn)
        gl.WaitSemaphoreEXT(semaphore, 1, byref(buffer), 0, None, None)
        gl.GetNamedBufferSubData(buffer, c_uint64(0), c_uint64(4), seen := ctypes.create_string_buffer(4))
        assert seen.raw == b"ping"
        reply = gl.context.buffer(b"pong")
        gl.CopyNamedBufferSubData(reply.glo, buffer, c_uint64(0), c_uint64(0), c_uint64(4))
        gl.SignalSemaphoreEXT(semaphore, 1, byref(buffer), 0, None, None)
        assert source.read(wait=turn)[:4] == b"pong"
    gl.DeleteBuffers(1, byref(buffer))
    assert LAYER.live()["gl_semaphore"] == 0


def test_opengl_keeps_the_same_contracts(first, gl):
    with gl.semaphore(fd := first.semaphore(exportable=True).export()) as semaphore:
        gl.WaitSemaphoreEXT(semaphore, 0, None, 0, None, None)
        assert "no signal issued" in LAYER.violations()[0]
        os.close(fd)
    assert "closed by the caller" in LAYER.violations()[0]

    with gl.semaphore(fd := first.semaphore(timeline=True, exportable=True).export()):
        assert gl.context.error == "GL_INVALID_VALUE"
    assert "timeline" in LAYER.violations()[0]
    os.close(fd)


def test_opengl_memory_imports_must_match_the_export(first, gl):
    gl.import_memory(first.buffer(64, kind="opaque-fd", dedicated=True).export(), 64)
    assert "export is dedicated" in LAYER.violations()[0]
    gl.import_memory(first.buffer(64, kind="opaque-fd").export(), 24)
    assert "size is 24" in LAYER.violations()[0]
