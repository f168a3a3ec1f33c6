"""Random sequences of the public calls, beside a NumPy model. Parties' work is left in flight."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass

import numpy as np
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

import crossbuf
from crossbuf._routes.planner import NAMES, forcing
from tests.conformance.checks import same
from tests.support.party import SHAPE, pattern
from tests.support.stage import CASES, MAIN_ROWS, Case, Stage
from tests.support.table import ROWS

# Rows that can be in one program.
CASTS = {
    "main": MAIN_ROWS,
    "queues": ["cpu", "opengl", "opencl", "opencl-unordered", "opencl-second-queue", "cuda", "cuda-stream"],
    "semaphores": ["cpu", "opengl-semaphores", "vulkan-semaphores", "opencl-semaphores", "cuda", "cuda-lazy"],
}
_CASES = set(CASES)
# An index into whatever there is to choose from at the time.
choices = st.integers(0, 59)
modes = st.sampled_from(["read", "readwrite", "overwrite"])
spans = st.tuples(st.integers(0, 3), st.integers(1, 7)).map(lambda span: slice(span[0], sum(span)))
regions = st.none() | st.tuples(spans) | st.tuples(spans, spans)
with_resources = precondition(lambda machine: machine.entries)


def _pick(options, choice):
    return options[choice % len(options)]


@dataclass(eq=False)
class Entry:
    resource: crossbuf.Buffer | crossbuf.Image
    home: str
    kind: str
    # Resources that share by a handle have one array between them.
    contents: np.ndarray
    exportable: bool = False
    by_handle: bool = False


class Machine(RuleBasedStateMachine):
    def __init__(self, request, names):
        super().__init__()
        self.cleanup = ExitStack()
        self.parties = dict(zip(names, Stage(request, self.cleanup).parties(*names), strict=True))
        self.entries: list[Entry] = []
        self.readings = []
        self.seed = 0

    def teardown(self):
        with self.cleanup:
            try:
                for entry in self.entries:
                    same(entry.resource.read(), entry.contents)
            finally:
                while self.entries:
                    self.entries.pop().resource.close()
                # Those that were dropped go before their streams do.
                crossbuf.stats()
            self.collect_readings()

    def _guests(self, home):
        return [name for name in self.parties if name == "cpu" or Case(home, name) in _CASES]

    def _fresh(self, shape):
        self.seed += 1
        return pattern(self.seed, shape)

    def _start_reading(self, party, native, entry):
        self.readings.append((party.start_reading(native, entry.contents.shape), entry.contents.copy()))

    def _fill(self, party, native, entry):
        entry.contents[...] = data = self._fresh(entry.contents.shape)
        party.fill(native, data)

    @initialize(home=choices, kind=choices, guest=choices, slowness=st.sampled_from([1, 10]))
    def begin(self, home, kind, guest, slowness):
        for party in self.parties.values():
            party.slowness = slowness
        self.create(home, kind, [guest], None, False)

    @rule(
        home=choices,
        kind=choices,
        guests=st.lists(choices, max_size=2),
        route=st.none() | st.sampled_from(NAMES),
        exportable=st.booleans(),
    )
    def create(self, home, kind, guests, route, exportable):
        home = _pick(list(self.parties), home)
        party, kind = self.parties[home], _pick(["buffer", "image", *ROWS[home].adopts], kind)
        specs = [self.parties[_pick(self._guests(home), guest)].spec for guest in guests]
        allocated = kind in ("buffer", "image")
        try:
            with forcing(route):
                if allocated:
                    make = getattr(crossbuf, kind)
                    made = make(SHAPE, "u1", home=party.spec, guests=specs, exportable=exportable)
                else:
                    shape = SHAPE if kind.endswith("buffer") else None
                    made = crossbuf.share(party.adoptable(kind), shape=shape, guests=specs)
        except crossbuf.Unsupported:
            assert route not in (None, "staged") or exportable
            return
        self.entries.append(Entry(made, home, kind, np.zeros(SHAPE, np.uint8), allocated and exportable))

    @with_resources
    @rule(which=choices, reads=st.booleans(), writes=st.booleans())
    def work_at_home(self, which, reads, writes):
        entry = _pick(self.entries, which)
        if reads and not entry.by_handle:
            self._start_reading(self.parties[entry.home], entry.resource.native, entry)
        if writes and not entry.by_handle:
            self._fill(self.parties[entry.home], entry.resource.native, entry)

    def _work(self, party, native, entry, mode):
        if mode != "overwrite":
            self._start_reading(party, native, entry)
        if mode != "read":
            self._fill(party, native, entry)

    @with_resources
    @rule(which=choices, guest=choices, mode=modes, raw=st.booleans(), raises=st.booleans())
    def access(self, which, guest, mode, raw, raises):
        entry = _pick(self.entries, which)
        guest = _pick(self._guests(entry.home), guest)
        raw = raw and Case(entry.home, guest, entry.kind, raw=True) in _CASES
        party = self.parties[guest]
        with suppress(ZeroDivisionError), entry.resource.access(party.spec, mode, raw=raw) as native:
            self._work(party, native, entry, mode)
            if raises:
                raise ZeroDivisionError

    @with_resources
    @rule(guest=choices, mode=modes)
    def access_together(self, guest, mode):
        guest = _pick(list(self.parties), guest)
        # Those that share by a handle take turns.
        entries = {id(entry.contents): entry for entry in self.entries if guest in self._guests(entry.home)}
        party = self.parties[guest]
        with crossbuf.access([entry.resource for entry in entries.values()], party.spec, mode) as natives:
            for entry, native in zip(entries.values(), natives, strict=True):
                self._work(party, native, entry, mode)

    def _array_party(self, entry, choice):
        names = [name for name in self._guests(entry.home) if not ROWS[name].graphics]
        return self.parties[_pick(names, choice)]

    @with_resources
    @rule(which=choices, source=choices, flip=st.booleans(), region=regions)
    def write(self, which, source, flip, region):
        entry = _pick(self.entries, which)
        party, part = self._array_party(entry, source), entry.contents[region or ...]
        data = self._fresh(part.shape)
        array = party.new(self._fresh(part.shape))
        party.fill(array, data)
        entry.resource.write(array, flip=flip, region=region)
        party.fill(array, self._fresh(part.shape))
        part[...] = data[::-1] if flip else data

    @with_resources
    @rule(which=choices, reader=choices, flip=st.booleans(), region=regions)
    def read(self, which, reader, flip, region):
        entry = _pick(self.entries, which)
        party, part = self._array_party(entry, reader), entry.contents[region or ...]
        out = party.new(self._fresh(part.shape))
        entry.resource.read(out, flip=flip, region=region)
        self.readings.append((party.start_reading(out, part.shape), (part[::-1] if flip else part).copy()))

    @with_resources
    @rule(which=choices, height=st.integers(4, 9), width=st.integers(4, 12))
    def resize(self, which, height, width):
        entry = _pick(self.entries, which)
        try:
            entry.resource.resize((height, width, 4))
        except crossbuf.StateError:
            assert entry.by_handle or entry.kind not in ("buffer", "image")
        else:
            entry.contents = np.zeros((height, width, 4), np.uint8)

    @precondition(lambda machine: any(entry.exportable for entry in machine.entries))
    @rule(which=choices, home=choices)
    def share_by_handle(self, which, home):
        entry = _pick([entry for entry in self.entries if entry.exportable], which)
        home, entry.by_handle = _pick(self._guests(entry.home), home), True
        with entry.resource.export() as handle, suppress(crossbuf.Unsupported):
            imported = crossbuf.from_handle(handle, home=self.parties[home].spec)
            self.entries.append(Entry(imported, home, entry.kind, entry.contents, by_handle=True))

    @precondition(lambda machine: len(machine.entries) > 1)
    @rule(which=choices, closes=st.booleans())
    def let_go(self, which, closes):
        entry = self.entries.pop(which % len(self.entries))
        # Users close a resource before its object goes.
        if closes or entry.kind not in ("buffer", "image"):
            entry.resource.close()

    @precondition(lambda machine: len(machine.readings) > 3)
    @rule()
    def collect_readings(self):
        while self.readings:
            result, expected = self.readings.pop()
            same(result(), expected)


def explore(request, cast: str, sequences: int, start: int = 1) -> int:
    """Returns how many sequences were run."""
    made = 0

    @seed(start)
    def machine():
        nonlocal made
        made += 1
        return Machine(request, CASTS[cast])

    options = settings(
        max_examples=sequences,
        stateful_step_count=25,
        deadline=None,
        database=None,
        # A race does not shrink.
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine, settings=options)
    return made
