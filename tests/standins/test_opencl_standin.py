"""The OpenCL stand-in as a plain device, and its harness."""

import gc
import os
import subprocess
import sys
import time

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

from tests.standins import opencl
from tests.standins.opencl import client
from tests.standins.opencl.client import expect_violation, fill, read, refused

standin = client.standin
FLAGS = cl.mem_flags
COMPLETE = cl.command_execution_status.COMPLETE


@pytest.fixture
def queue(standin):
    return cl.CommandQueue(cl.Context([standin.device]))


def test_it_follows_an_untouched_pocl(standin):
    pocl = next(each for each in cl.get_platforms() if each.name == "Portable Computing Language")
    assert cl.get_platforms()[-1] == standin.platform
    queue = cl.CommandQueue(cl.Context(pocl.get_devices()))
    standin.reset_counts()
    host = np.zeros(4096, "u1")
    fill(queue, cl.Buffer(queue.context, FLAGS.USE_HOST_PTR, hostbuf=host), b"\7").wait()
    assert queue.device.type & cl.device_type.CPU
    assert "cl_khr_gl_sharing" not in queue.device.extensions
    assert (host == 7).all()
    assert not standin.calls()


def test_it_is_a_discrete_gpu(standin, queue):
    device = standin.device
    assert "stand-in" in device.name
    assert (device.type, device.host_unified_memory) == (cl.device_type.GPU, 0)
    assert (queue.device, queue.context.devices, device.platform) == (device, [device], standin.platform)
    assert [each.name for each in device.extensions_with_version] == device.extensions.split()
    assert "cl_khr_gl_sharing" in device.extensions
    assert not any(word in device.extensions for word in ("gl_event", "external", "semaphore", "uuid"))


def test_hidden_leaves_the_platform_without_devices(standin):
    standin.set("hidden", True)
    assert standin.platform.get_devices() == []


def test_pyopencl_arrays_work(queue):
    array = cl.array.to_device(queue, np.arange(5, dtype="f4"))
    assert (array * 2 + 1).get().tolist() == [1, 3, 5, 7, 9]


def test_nothing_runs_until_a_flush(queue):
    buffer = cl.Buffer(queue.context, FLAGS.COPY_HOST_PTR, hostbuf=b"abcd")
    host = np.zeros(4, "u1")
    event = cl.enqueue_copy(queue, host, buffer, is_blocking=False)
    time.sleep(0.05)
    assert not host.any()
    queue.flush()
    while event.command_execution_status != COMPLETE:
        time.sleep(0.001)
    assert host.tobytes() == b"abcd"


def test_polling_without_a_flush_is_a_violation(queue):
    event = cl.enqueue_marker(queue)
    while event.command_execution_status != COMPLETE:
        time.sleep(0.001)
    expect_violation("never flushed")


def test_waiting_on_another_queue_without_a_flush_is_a_violation(queue):
    cl.enqueue_barrier(cl.CommandQueue(queue.context), wait_for=[cl.enqueue_marker(queue)]).wait()
    expect_violation("never flushed")


def test_host_memory_is_current_only_after_a_completed_map(queue):
    host = np.zeros(8, "u1")
    buffer = cl.Buffer(queue.context, FLAGS.READ_WRITE | FLAGS.USE_HOST_PTR, hostbuf=host)
    assert buffer.flags == FLAGS.READ_WRITE | FLAGS.USE_HOST_PTR
    fill(queue, buffer, b"\7").wait()
    both = cl.map_flags.READ | cl.map_flags.WRITE
    mapped, event = cl.enqueue_map_buffer(queue, buffer, both, 2, (4,), "u1", is_blocking=False)
    queue.flush()
    time.sleep(0.05)
    assert mapped.ctypes.data == host.ctypes.data + 2
    assert not host.any()
    event.wait()
    assert host.tolist() == [0, 0, 7, 7, 7, 7, 0, 0]
    host[:] = 9
    mapped.base.release(queue)
    assert list(read(queue, buffer)) == [7, 7, 9, 9, 9, 9, 7, 7]


@pytest.mark.parametrize("flag", [FLAGS.USE_HOST_PTR, FLAGS.COPY_HOST_PTR])
def test_use_while_mapped_is_a_violation(queue, flag):
    buffer = cl.Buffer(queue.context, flag, hostbuf=np.ones(8, "u1"))
    mapped, _ = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.WRITE, 0, (8,), "u1")
    fill(queue, buffer, b"\7")
    mapped.base.release(queue).wait()
    expect_violation("mapped for writing")


def test_stale_and_foreign_memory_is_refused(standin, queue):
    handle = client.create("clCreateBuffer", queue.context, 0, 4, None)
    other = cl.CommandQueue(cl.Context([standin.device]))
    with refused(cl.status_code.INVALID_CONTEXT):
        client.call("clEnqueueReadBuffer", other, handle, 1, 0, 4, np.zeros(4, "u1"), 0, None, None)
    expect_violation("another context")
    client.call("clReleaseMemObject", handle)
    with refused(cl.status_code.INVALID_MEM_OBJECT):
        client.call("clReleaseMemObject", handle)
    expect_violation("already released")


def test_planted_failures_come_on_cue(standin, queue):
    standin.reset_counts()
    standin.fail("clFlush", -5, after=1, times=2)
    client.call("clFlush", queue)
    for _ in range(2):
        with refused(-5):
            client.call("clFlush", queue)
    client.call("clFlush", queue)
    assert standin.calls() == {"clFlush": 4}
    standin.null_handle("clCreateBuffer")
    assert client.create("clCreateBuffer", queue.context, 0, 4, None) is None


def test_the_harness_refuses_what_it_would_ignore(standin):
    with pytest.raises(ValueError, match="clNothing"):
        standin.fail("clNothing", -5)
    with pytest.raises(ValueError, match="no handle"):
        standin.null_handle("clFinish")
    with pytest.raises(ValueError, match="external"):
        standin.set("external", "yes")


def test_live_counts_what_the_application_holds(standin):
    gc.collect()
    before = standin.live()
    queue = cl.CommandQueue(cl.Context([standin.device]))
    buffer = cl.Buffer(queue.context, 0, 4)
    grown = {kind: count - before[kind] for kind, count in standin.live().items() if count != before[kind]}
    assert grown.items() >= {"queues": 1, "memory": 1}.items()
    del queue, buffer
    assert standin.live() == before


def test_a_subprocess_takes_options_and_prints_violations():
    script = """
import pyopencl as cl
device = cl.get_platforms()[-1].get_devices()[0]
print(device.extensions)
queue = cl.CommandQueue(cl.Context([device]))
buffer = cl.Buffer(cl.Context([device]), 0, 4)
cl.enqueue_copy(queue, bytearray(4), buffer)
"""
    variables = os.environ | opencl.environment(gl_event=True, external="dma-buf")
    result = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True, text=True)
    assert {"cl_khr_gl_event", "cl_khr_external_memory_dma_buf"} <= set(result.stdout.split())
    assert "OpenCL stand-in violation: clEnqueueReadBuffer" in result.stderr
