"""OpenCL's rules.

- Of two commands on one memory object, the later follows the earlier: by an in-order queue, a barrier,
  a wait list, the host having seen it complete, or a turn of another API in between.
- Before another party gets the memory the host has seen its commands complete or, on a route that does
  not block, they are flushed.

The stand-in checks that an event is flushed before another queue waits for it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import pyopencl as cl

from .watcher import Watcher

_OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
_WAIT, _ACQUIRE = "clEnqueueWaitSemaphoresKHR", "clEnqueueAcquireGLObjects"
# No size or flag in these tests is as large as a handle or an address.
_LEAST_HANDLE = 1 << 20


@dataclass
class _Queue:
    native: cl.CommandQueue
    # Sets of commands, as bit masks: what a marker follows, what any command follows, and what is flushed.
    enqueued: int = 0
    behind_barrier: int = 0
    flushed: int = 0


class _Command(NamedTuple):
    name: str
    bit: int
    queue: _Queue
    # `None` stands for all of its context's. A marker or barrier has none.
    memory: set[int] | None

    def meets(self, other) -> bool:
        if set() in (self.memory, other.memory):
            return False
        if None in (self.memory, other.memory):
            return self.queue.native.context == other.queue.native.context
        return bool(self.memory & other.memory)


def _handles(arguments):
    flat = [each for given in arguments for each in (given if isinstance(given, list | tuple) else [given])]
    return {each for each in flat if isinstance(each, int) and each > _LEAST_HANDLE}


def _memory(native):
    return {(native if isinstance(native, cl.Image) else native.base_data).int_ptr}


class CLWatcher(Watcher):
    prefix = "cl"

    def __init__(self):
        super().__init__()
        self.commands: list[_Command] = []
        self._queues: dict[int, _Queue] = {}
        # By event, its command and all that this follows.
        self._events: dict[int, int] = {}
        self._complete = 0
        # What precedes a semaphore's signal, a release to OpenGL, and OpenGL's last use of an object.
        self._signalled = self._released = self._before_opengl = 0

    def _queue(self, handle):
        if handle not in self._queues:
            self._queues[handle] = _Queue(cl.CommandQueue.from_int_ptr(handle))
        return self._queues[handle]

    def enqueue(self, name, handle, memory, waits=()) -> int:
        queue = self._queue(handle)
        follows = self._complete | queue.behind_barrier
        for event in waits:
            follows |= self._events.get(event, 0)
        follows |= {_WAIT: self._signalled, _ACQUIRE: self._before_opengl}.get(name, 0)
        if not queue.native.properties & _OUT_OF_ORDER or (memory == set() and not waits):
            follows |= queue.enqueued
        command = _Command(name, 1 << len(self.commands), queue, memory)
        for earlier in self.commands:
            if not follows & earlier.bit and command.meets(earlier):
                self.breaches.append(f"nothing orders {name} after {earlier.name}")
        self.commands.append(command)
        follows |= command.bit
        queue.enqueued |= follows
        if "Barrier" in name:
            queue.behind_barrier |= follows
        elif name == "clEnqueueSignalSemaphoresKHR":
            self._signalled |= follows
        elif name == "clEnqueueReleaseGLObjects":
            self._released |= follows
        return follows

    def see(self, call, arguments, result):
        if call.startswith("Enqueue"):
            handle, *middle, count, waits, event = arguments[:-1] if "EnqueueMap" in call else arguments
            memory = None if "Semaphores" in call or "Kernel" in call else _handles(middle)
            follows = self.enqueue(f"cl{call}", handle, memory, [waits[index] for index in range(count)])
            if event:
                self._events[event[0]] = follows
            if call.startswith(("EnqueueMap", "EnqueueRead", "EnqueueWrite")) and middle[1]:
                self._complete |= follows
        elif call in ("Flush", "Finish"):
            queue = self._queue(arguments[0])
            queue.flushed = queue.enqueued
            self._complete |= queue.enqueued * (call == "Finish")
        elif call == "GetEventInfo" and arguments[3][0] == cl.command_execution_status.COMPLETE:
            self._complete |= self._events.get(arguments[0], 0)
        elif call == "WaitForEvents":
            for index in range(arguments[0]):
                self._complete |= self._events.get(arguments[1][index], 0)
        elif call == "ReleaseEvent":
            self._events.pop(arguments[0], None)

    def use(self, party, native):
        self.enqueue("the application's kernel", party.queue.int_ptr, _memory(native))

    def use_in_opengl(self):
        """cl_khr_gl_event orders a release and an acquire only with GL commands that use the object."""
        self._before_opengl = self._released

    def _running(self):
        return [each for each in self.commands if each.memory != set() and not self._complete & each.bit]

    def give_away(self, party, native, route):
        if route.name == "direct":
            return
        for command in self._running():
            if command.queue.native.context == party.queue.context:
                self.require(not route.blocks, f"{command.name} may still be running")
                self.require(command.queue.flushed & command.bit, f"{command.name} is not flushed")

    def free(self, party):
        self.breaches += [f"{command.name} may still be running" for command in self._running()]
