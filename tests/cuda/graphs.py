"""Captures a party's stream into a graph, through the driver's own calls."""

import sys
from contextlib import contextmanager
from ctypes import byref, c_size_t

from cuda.bindings import driver as cu

from tests.standins.cuda.testing import ok

GLOBAL, THREAD_LOCAL, RELAXED = range(3)


class _Graph:
    """Its `size` is known once `capturing` has ended, which fails if the capture was spoilt."""

    size = None

    def __init__(self, party):
        self._party = party

    @contextmanager
    def capturing(self, mode=GLOBAL):
        self.thread_mode()
        self._begin(mode)
        try:
            yield self
        finally:
            self._end()
        assert self.thread_mode() == GLOBAL


class _CudaGraph(_Graph):
    def thread_mode(self):
        """The mode that the thread had. It is left in the default one."""
        return int(ok(cu.cuThreadExchangeStreamCaptureMode(cu.CUstreamCaptureMode(GLOBAL))))

    def blocking_stream(self):
        with self._party.current():
            return int(self._party._own(cu.cuStreamCreate(0), cu.cuStreamDestroy))

    def _begin(self, mode):
        with self._party.current():
            ok(cu.cuStreamBeginCapture(self._party.stream, cu.CUstreamCaptureMode(mode)))

    def _end(self):
        with self._party.current():
            self._graph = self._party._own(cu.cuStreamEndCapture(self._party.stream), cu.cuGraphDestroy)
            self.size = ok(cu.cuGraphGetNodes(self._graph))[1]

    def launch(self):
        with self._party.current():
            executable = self._party._own(cu.cuGraphInstantiate(self._graph, 0), cu.cuGraphExecDestroy)
            ok(cu.cuGraphLaunch(executable, self._party.stream))


class _HipGraph(_Graph):
    def __init__(self, party):
        super().__init__(party)
        self._hip = sys.modules["tests.hip.lane"].RUNTIME

    def thread_mode(self):
        return self._hip.make("ThreadExchangeStreamCaptureMode")

    def blocking_stream(self):
        return self._party._own("StreamCreateWithFlags", 0, "StreamDestroy")

    def _begin(self, mode):
        self._hip.StreamBeginCapture(self._party.stream, mode)

    def _end(self):
        graph, size = c_size_t(), c_size_t()
        self._hip.StreamEndCapture(self._party.stream, byref(graph))
        self._party._made.append(("GraphDestroy", graph.value))
        self._hip.GraphGetNodes(graph, None, byref(size))
        self._graph, self.size = graph.value, size.value

    def launch(self):
        executable = self._hip.make("GraphInstantiateWithFlags", self._graph, 0)
        self._party._made.append(("GraphExecDestroy", executable))
        self._hip.GraphLaunch(executable, self._party.stream)


def graph_of(api, party):
    return (_CudaGraph if api == "cuda" else _HipGraph)(party)
