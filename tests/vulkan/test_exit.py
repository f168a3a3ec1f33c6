"""crossbuf's own Vulkan objects are destroyed at exit, and never while something may still use them.

The validation layer reports a device or an instance that goes before its children, on standard error.
"""

import textwrap

import pytest

from tests.standins import vulkan
from tests.support.processes import output_of

NOTHING_LEFT, ALL_LEFT = "left: 0 instances, 0 devices", "left: 1 instances, 1 devices"


def printed_by(*parts, **options):
    program = "\n".join(map(textwrap.dedent, ("import crossbuf, numpy", *parts)))
    return output_of(program, **vulkan.environment(report_at_exit=True, **options)).splitlines()


OPEN = """
    kept = crossbuf.buffer(8 << 20, "u1", home="vulkan", guests=["cpu"])
    kept.write(numpy.full(8 << 20, 7, "u1"))
"""
PROGRAMS = {
    "no device": 'crossbuf.device("vulkan")',
    "closed": OPEN + "    kept.close()",
    "open": OPEN,
    "dropped": OPEN + "    del kept",
    "inside a block": OPEN + '    block = kept.access("cpu"); array = block.__enter__()',
    "work in flight": """
        image = crossbuf.image((4, 4, 4), "u1", home="vulkan", exportable=True)
        image.write(numpy.ones((4, 4, 4), "u1"))
    """,
    "host memory": """
        imported = crossbuf.buffer(8 << 20, "u1", home="cpu", guests=["vulkan"])
        assert imported.route("vulkan").name == "mapped"
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_everything_is_destroyed(name):
    assert printed_by(PROGRAMS[name], additions=True, delay_ms=20) == [NOTHING_LEFT]


def test_a_device_that_only_serves_opengl_is_destroyed():
    program = """
        import moderngl
        context = moderngl.create_standalone_context(backend="egl")
        kept = crossbuf.image((4, 4, 4), "u1", home="opengl", exportable="opaque-fd")
        assert crossbuf.stats()["vulkan image"] and crossbuf.stats()["vulkan semaphore"]
    """
    assert printed_by(program, additions=True, gl_semaphores=True) == [NOTHING_LEFT]


def test_a_device_behind_opengl_and_cuda_is_destroyed_though_an_array_is_never_freed(cuda_standin):
    program = """
        import ctypes, moderngl
        context = moderngl.create_standalone_context(backend="egl")
        kept = crossbuf.buffer(64, "u1", home="opengl", guests=["cuda"], exportable="opaque-fd")
        with kept.access("cuda") as array:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(array))
        assert crossbuf.stats()["vulkan buffer"]
    """
    assert printed_by(program, discrete=True) == [NOTHING_LEFT]


@pytest.mark.parametrize("handle", ["instance", "device"])
def test_nothing_is_destroyed_under_objects_that_the_user_may_have_made(handle):
    assert printed_by(OPEN + f"    kept.home.{handle}") == [ALL_LEFT]


def test_a_users_device_is_left_to_its_user():
    program = """
        from tests.foreign.user_vulkan import Application
        application = Application()
        theirs = crossbuf.VulkanDevice(*application.handles, extensions=application.extensions)
        kept = crossbuf.buffer(4, "u1", home=theirs, guests=["vulkan"])
    """
    assert printed_by(program) == [ALL_LEFT]


def test_an_exit_handler_that_runs_last_can_still_read():
    handler = "import atexit; atexit.register(lambda: print(kept.read()[-1]))"
    assert printed_by(handler, OPEN) == ["7", NOTHING_LEFT]


def test_a_device_that_an_exit_handler_opens_is_destroyed():
    program = """
        import atexit
        @atexit.register
        def use():
            with crossbuf.buffer(4, "u1", home="vulkan") as buffer:
                print(buffer.read())
    """
    assert printed_by(program) == ["[0 0 0 0]", NOTHING_LEFT]


@pytest.mark.parametrize(
    ("held", "use"),
    [("kept", "self.held.read()[-1]"), ("array", "self.held[-1]")],
    ids=["resource", "array"],
)
def test_a_finalizer_can_still_use_what_it_holds(held, use):
    program = f"""
        with kept.access("cpu") as array:
            pass
        class Owner:
            def __del__(self):
                print({use}, flush=True)
        owner = Owner()
        owner.held, owner.cycle = {held}, owner
        del kept, array
    """
    assert printed_by(OPEN, program) == ["7", NOTHING_LEFT]


@pytest.mark.parametrize("work", ["image.read()", "array.copy()"])
def test_nothing_is_destroyed_under_a_daemon_thread(work):
    program = f"""
        import threading
        with kept.access("cpu") as array:
            pass
        image, started = crossbuf.image((4, 4, 4), "u1", home="vulkan"), threading.Event()
        def spin(image, array):
            while True:
                {work}
                started.set()
        threading.Thread(target=spin, args=(image, array), daemon=True).start()
        started.wait()
    """
    assert printed_by(OPEN, program) == [ALL_LEFT]


@pytest.mark.parametrize(("work", "left"), [("None", NOTHING_LEFT), ("visit()", ALL_LEFT)])
def test_a_daemon_thread_counts_only_if_it_has_called_vulkan(work, left):
    """No memory is mapped here."""
    program = f"""
        import threading
        kept, started = crossbuf.buffer(4, "u1", home="vulkan", exportable=True), threading.Event()
        kept.export().close()
        def visit():
            with kept.access("vulkan"):
                pass
        def spin():
            while True:
                {work}
                started.set()
        threading.Thread(target=spin, daemon=True).start()
        started.wait()
    """
    assert printed_by(program, discrete=True) == [left]


def test_memory_is_not_freed_under_an_opencl_kernel():
    program = """
        import pyopencl as cl
        block = kept.access("opencl")
        array = block.__enter__()
        array.queue.finish()
        # The kernel never starts, so it is pending for as long as the process lasts.
        cl.enqueue_barrier(array.queue, [cl.UserEvent(array.context)])
        cl.enqueue_fill_buffer(array.queue, array.data, numpy.uint8(1), 0, array.nbytes)
    """
    assert printed_by(OPEN, program) == [ALL_LEFT]


def test_a_forked_child_destroys_nothing():
    program = """
        import os, sys
        if not (child := os.fork()):
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0 and kept.read()[-1] == 7
    """
    assert printed_by(OPEN, program) == [ALL_LEFT, NOTHING_LEFT]


def test_a_device_that_hangs_is_left_and_the_process_ends():
    program = """
        from types import SimpleNamespace
        from tests.foreign.user_vulkan import Queue
        own, context = kept.home, kept.home._context
        handles = context.physical.instance, own.physical_device, context.device, own.queue
        queue = Queue(*handles, own.queue_family)
        queue.submit(wait=(SimpleNamespace(handle=queue.calls.create_semaphore(True, 0, False)), 1))
    """
    assert printed_by(OPEN, program, additions=True) == [ALL_LEFT]
