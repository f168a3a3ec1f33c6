"""Each public operation, set up so that a fault can be aimed at it alone and its aftermath checked."""

from contextlib import ExitStack, contextmanager, suppress

import numpy as np

import crossbuf
from tests.conformance.checks import same
from tests.support.party import SHAPE, pattern
from tests.support.stage import Scene, Stage
from tests.support.table import ROWS

from .samples import CHOSEN, FEW

OLD, NEW = pattern(1), pattern(2)
# Enough for OpenCL to hold a batch's commands back.
BATCH = 5


class NotApplicable(Exception):
    pass


class Trial:
    """An operation is a method that prepares, and returns the action under test."""

    def __init__(self, stage: Stage, case):
        self.stage, self.case = stage, case
        self.home, self.guest = stage.parties(case.home, case.guest)
        self.scenes: list[Scene] = []
        # What the resources hold if the action fails; and if it succeeds, or got far enough.
        self.before = self.after = OLD
        self.finish = lambda: None

    def _filled(self, **options) -> Scene:
        scene = self.stage.scene(self.case, **options)
        self.scenes.append(scene)
        # An earlier turn leaves other bytes in whatever lies between the two.
        if options.get("invited", True):
            with scene.access() as native:
                self.guest.fill(native, pattern(9))
        scene.fill_at_home(OLD)
        return scene

    def _keep(self, resource):
        self.scenes.append(Scene(resource, self.home, self.guest, self.case.raw))

    def _allocated_only(self):
        if self.case.kind not in ("buffer", "image"):
            raise NotApplicable

    def create(self):
        self.after = self.before = np.zeros(SHAPE, np.uint8)
        kind, guests = self.case.kind, [self.guest.spec]
        if kind in ("buffer", "image"):
            return lambda: self._keep(
                getattr(crossbuf, kind)(SHAPE, "u1", home=self.home.spec, guests=guests)
            )
        owned, shape = self.home.adoptable(kind), SHAPE if kind.endswith("buffer") else None
        return lambda: self._keep(crossbuf.share(owned, shape=shape, guests=guests))

    def plan(self):
        return self._filled(invited=False).route

    def enter(self):
        return self._entering(self._filled().access())

    def enter_batch(self):
        return self._entering(self._batch("readwrite"))

    def _batch(self, mode):
        resources = [self._filled().resource for _ in range(BATCH)]
        return crossbuf.access(resources, self.guest.spec, mode, raw=self.case.raw)

    def _entering(self, block):
        def enter():
            block.__enter__()
            self.finish = lambda: block.__exit__(None, None, None)

        return enter

    def leave(self):
        block = self._filled().access("overwrite")
        return self._leaving(block, [block.__enter__()])

    def leave_batch(self):
        block = self._batch("overwrite")
        return self._leaving(block, block.__enter__())

    def _leaving(self, block, natives):
        self.after = NEW
        for native in natives:
            self.guest.fill(native, NEW)
        return lambda: block.__exit__(None, None, None)

    def write(self):
        resource, self.after = self._filled().resource, NEW
        return lambda: resource.write(NEW)

    def read(self):
        resource = self._filled().resource
        return lambda: same(resource.read(flip=True), OLD[::-1])

    def _guest_array(self, data):
        if ROWS[self.case.guest].graphics or self.case.raw:
            raise NotApplicable
        return self.guest.new(data)

    def write_converting(self):
        array, resource, self.after = self._guest_array(NEW[::-1].copy()), self._filled().resource, NEW
        return lambda: resource.write(array, flip=True)

    def read_to_guest(self):
        array, resource = self._guest_array(NEW), self._filled().resource

        def read():
            resource.read(array)
            self.finish = lambda: same(self.guest.read(array), OLD)

        return read

    def write_batch(self):
        array, self.after = self._guest_array(np.stack([NEW[::-1]] * 2)), NEW
        resources = [self._filled().resource for _ in range(2)]
        return lambda: crossbuf.write(resources, array, flip=True)

    def read_batch(self):
        array, resources = self._guest_array(np.stack([NEW] * 2)), [self._filled().resource for _ in range(2)]

        def read():
            crossbuf.read(resources, array)
            self.finish = lambda: same(self.guest.read(array, (2, *SHAPE)), np.stack([OLD] * 2))

        return read

    def write_on_guest(self):
        self._guest_array(NEW)
        resource, self.after = self._filled().resource, NEW
        return lambda: resource.write(NEW, device=self.guest.spec)

    def write_resource(self):
        source, target = self._filled().resource, self._filled().resource
        source.write(NEW)
        self.after = NEW
        return lambda: target.write(source)

    def resize_keeping(self):
        self._allocated_only()
        resource = self._filled().resource
        return lambda: resource.resize(SHAPE, keep=True)

    def resize(self):
        self._allocated_only()
        resource, self.after = self._filled().resource, np.zeros(SHAPE, np.uint8)
        return lambda: resource.resize(SHAPE)

    def _exportable(self):
        self._allocated_only()
        try:
            return self._filled(exportable=True).resource
        except crossbuf.Unsupported:
            raise NotApplicable from None

    def export(self):
        resource = self._exportable()
        return lambda: resource.export().close()

    def from_handle(self):
        handle = self.stage.cleanup.enter_context(self._exportable().export())
        return lambda: self._keep(crossbuf.from_handle(handle, home=self.guest.spec))

    def close(self):
        return self._filled().resource.close

    def verify(self, succeeded: bool):
        """Every resource is whole, and still changes hands."""
        self.finish()
        still_open = [scene for scene in self.scenes if not scene.resource.closed]
        for scene in still_open:
            found = scene.resource.read()
            if succeeded or not np.array_equal(found, self.before):
                same(found, self.after)
        for scene in still_open[-1:]:
            scene.resource.write(pattern(3))
            with scene.access() as native:
                seen = self.guest.start_reading(native)
                self.guest.fill(native, pattern(4))
            same(scene.resource.read(), pattern(4))
            same(seen(), pattern(3))

    def close_all(self):
        self.finish = lambda: None
        while self.scenes:
            self.scenes.pop().resource.close()


OPERATIONS = (
    *("create", "plan", "enter", "leave", "enter_batch", "leave_batch", "write", "read"),
    *("write_converting", "read_to_guest", "resize", "export", "from_handle", "close"),
)
# These are put together from the others' driver calls, so only the soak run has time for them.
if CHOSEN is not FEW:
    OPERATIONS += ("write_batch", "read_batch", "write_on_guest", "write_resource", "resize_keeping")


@contextmanager
def trial(request, case):
    """With parties of its own, so that nothing piles up from one trial to the next."""
    with ExitStack() as cleanup:
        made = Trial(Stage(request, cleanup), case)
        try:
            yield made
        finally:
            made.close_all()


def rehearsed(request, case):
    """The operations that apply to `case`, each run once so that what devices keep for good exists."""
    for name in OPERATIONS:
        with suppress(NotApplicable):
            with trial(request, case) as rehearsal:
                getattr(rehearsal, name)()()
                rehearsal.verify(succeeded=True)
            del rehearsal
            yield name
