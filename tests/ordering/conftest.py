"""Gives each test a watcher for each API, and fails it if any has seen a breach."""

import pyopencl as cl
import pytest

from tests.reliability.sabotage import prefix
from tests.support.interception import intercepted
from tests.support.opencl import CLParty
from tests.support.opengl import GLParty
from tests.support.vulkan import VulkanParty

from .opencl import CLWatcher
from .opengl import GLWatcher
from .vulkan import VulkanWatcher


class Watch:
    """Has `Watcher`'s methods, and passes each on to the party's own watcher, if it has one."""

    def __init__(self):
        self.opengl, self.opencl = GLWatcher(), CLWatcher()
        self._watchers = {GLParty: self.opengl, CLParty: self.opencl, VulkanParty: VulkanWatcher()}
        self._by_prefix = {watcher.prefix: watcher for watcher in self._watchers.values()}

    def relay(self, call, signature, function, arguments):
        result = function(*arguments)
        if watcher := self._by_prefix.get(prefix(call)):
            watcher.see(call.removeprefix(watcher.prefix), arguments, result)
        return result

    def __getattr__(self, method):
        def tell(party, *arguments):
            if watcher := self._watchers.get(type(party)):
                getattr(watcher, method)(party, *arguments)
            if method == "use" and isinstance(party, GLParty):
                self.opencl.use_in_opengl()
            self.check()

        return tell

    def check(self):
        breaches = [breach for watcher in self._watchers.values() for breach in watcher.breaches]
        for watcher in self._watchers.values():
            watcher.breaches.clear()
        if breaches:
            pytest.fail("; ".join(dict.fromkeys(breaches)))


@pytest.fixture
def watch(monkeypatch):
    watch, launch = Watch(), cl.enqueue_nd_range_kernel

    def launch_watched(queue, *arguments, **options):
        watch.opencl.enqueue("a kernel", queue.int_ptr, None)
        return launch(queue, *arguments, **options)

    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", launch_watched)
    with intercepted(watch.relay):
        yield watch
    watch.check()
