"""Threads that are the first to use a device, a context or a queue all get the same one."""

from tests.support.processes import output_of

RACES = """
import threading, time
from concurrent.futures import ThreadPoolExecutor
import pyopencl as cl
import crossbuf
from crossbuf._apis.opencl.context import CLContext, context_of
from crossbuf._apis.opencl.queues import Queue

def let_others_in(made):
    make = made.__init__
    made.__init__ = lambda *arguments: time.sleep(0.05) or make(*arguments)

def distinct(use):
    together = threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: (together.wait(), use())[1], range(4)))
    return len(set(map(id, found)))

let_others_in(CLContext), let_others_in(Queue)
print(distinct(lambda: crossbuf.buffer(16, "u1", home="opencl").native.queue))
device = crossbuf.device("opencl").native.device
own = cl.Context([device])
queue = cl.CommandQueue(own)
print(distinct(lambda: context_of(own, device)))
print(distinct(lambda: context_of(own, device).default_queue))
print(distinct(lambda: context_of(own, device).wrap_queue(queue)))
"""


def test_racing_threads_make_one_of_each():
    assert output_of(RACES).split() == ["1"] * 4
