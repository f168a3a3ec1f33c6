"""Ctrl-C at each line, and at the start of each function, that an operation runs."""

import linecache
import re
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

import crossbuf
from tests.conformance.checks import any_route
from tests.standins.cuda.testing import gl as gl_call
from tests.support.table import ROWS

from .interrupt_gaps import GAPS
from .operations import rehearsed, trial
from .sabotage import violations
from .samples import CHOSEN, FEW, holdings, leaked_since

pytestmark = [any_route, pytest.mark.filterwarnings("ignore::ResourceWarning")]
PACKAGE = str(Path(crossbuf.__file__).parent)
PIXEL_BUFFERS, ROW_LENGTHS_AND_HEIGHTS = (0x88EB, 0x88EC), (0x0CF2, 0x0D02, 0x806C, 0x806E)
SWEEP = "hip" if "hip" in ROWS else "few" if CHOSEN is FEW else "sample"
_tried, _swept, _gaps_met = set(), set(), set()


class Place(NamedTuple):
    file: str
    function: str
    line: int
    # "call" for a function's start, or "line".
    event: str


def _excuse(place, complaints):
    """Fail on a driver's complaints, unless the interrupt struck in a gap that is known to cause them."""
    for complaint in complaints:
        gap = place and (place.file, place.function, re.match(r"\W*(\w+)", complaint)[1])
        assert any(gap in gaps for gaps in GAPS.values()), f"{gap}: {complaint}"
        _gaps_met.add(gap)


@contextmanager
def _tracing(visit):
    """Calls `visit` with each `Place` that is reached."""

    def trace(frame, event, _):
        code = frame.f_code
        if not code.co_filename.startswith(PACKAGE) or (event == "call" and _in_finalizer(frame)):
            return None
        # Python looks for no signal on these lines, and its own `with` is not protected there.
        text = linecache.getline(code.co_filename, frame.f_lineno or 0).lstrip()
        if event in ("call", "line") and not text.startswith(("with ", "try:")) and frame.f_lineno:
            visit(Place(code.co_filename[len(PACKAGE) + 1 :], code.co_qualname, frame.f_lineno, event))
        return trace

    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(None)


def _in_finalizer(frame):
    return frame is not None and (frame.f_code.co_name == "__del__" or _in_finalizer(frame.f_back))


def _interrupt(request, case, operation, place):
    struck = []
    # Python drops an exception that is raised in a callback of the collector's.
    request.getfixturevalue("monkeypatch").setattr(sys, "unraisablehook", lambda _: struck.clear())

    def strike(reached):
        if reached == place:
            struck.append(place)
            raise KeyboardInterrupt

    with trial(request, case) as attempt:
        action = getattr(attempt, operation)()
        try:
            with _tracing(strike):
                action()
            assert not struck, "the interrupt was swallowed"
        except KeyboardInterrupt:
            attempt.finish = lambda: None
        del action
        if "opengl" in str(case):
            # An interrupt while OpenGL's state is being put back leaves the rest of it changed.
            for target in PIXEL_BUFFERS:
                gl_call("BindBuffer", target, 0)
            for name in ROW_LENGTHS_AND_HEIGHTS:
                gl_call("PixelStorei", name, 0)
        if operation == "create":
            # With no resource to close, this is how to end a registration before its object.
            crossbuf.stats()
        try:
            attempt.verify(succeeded=not struck)
        except crossbuf.DriverError as error:
            _excuse(place, [str(error)])
        except AssertionError:
            if not (broken := violations()):
                raise
            _excuse(place, broken)
    _excuse(place, violations())


@pytest.mark.parametrize("case", CHOSEN, ids=str)
def test_an_interrupt_leaves_the_resource_usable(request, case):
    if CHOSEN is not FEW:
        _tried.clear()
    problems, tried = [], len(_tried)
    for operation in rehearsed(request, case):
        places = {}
        with trial(request, case) as survey:
            action = getattr(survey, operation)()
            with _tracing(places.setdefault):
                action()
            survey.finish()
        del survey, action
        for place in [place for place in places if place not in _tried]:
            _tried.add(place)
            before = holdings()
            try:
                _interrupt(request, case, operation, place)
                # A descriptor can be lost between the call that makes it and the line that keeps it.
                leaked = leaked_since(before, descriptors=False)
                if leaked:
                    # What may still have been in use is freed after the device's next wait.
                    _interrupt(request, case, operation, None)
                    leaked = leaked_since(before, descriptors=False)
                assert not leaked, leaked
                # Freeing what the interrupt left may break a contract only now.
                _excuse(place, violations())
            except Exception as error:
                problems.append(f"{operation}, {place}: {error!r}"[:400])
                violations()
    print(f"{len(_tried) - tried} places")
    _swept.add(case)
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize("sweep", [SWEEP])
def test_no_gap_is_listed_that_has_closed(sweep):
    assert _swept, "this test follows the sweep"
    assert not (closed := GAPS[sweep] - _gaps_met), closed
