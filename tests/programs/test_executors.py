"""The two executors get the same random programs, and must make the same calls and stop at the same place."""

import _thread
import gc
import threading
import weakref
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossbuf import _native
from crossbuf._core import executor
from crossbuf._core.ffi import ffi
from crossbuf._core.operations import Call, Operation, new_cell, pointer_to, unchecked_call
from crossbuf._core.program import Section

INTEGERS = {
    "unsigned char": (0, 255),
    "int": (-(1 << 31), (1 << 31) - 1),
    "unsigned": (0, (1 << 32) - 1),
    "intptr_t": (-(1 << 63), (1 << 63) - 1),
    "uint64_t": (0, (1 << 64) - 1),
}
CELLS = 3
WORDS = st.sampled_from([0, 1, 2, 1 << 40, (1 << 64) - 1])


def integers(kind):
    return st.sampled_from([0, 1, *INTEGERS[kind]])


@st.composite
def arguments(draw):
    """A parameter's type, and a number or the index of a cell."""
    kind = draw(
        st.sampled_from(
            [*INTEGERS, "cell", "float"] if draw(st.integers(0, 20)) == 0 else [*INTEGERS, "cell"]
        )
    )
    return kind, draw(st.integers(0, CELLS - 1) if kind in ("cell", "float") else integers(kind))


@st.composite
def calls(draw):
    result = draw(st.sampled_from(["void", *INTEGERS]))
    answer = draw(st.sampled_from(["none", "returned", "kept", "written"]))
    if answer == "kept":
        result = "uint64_t"
    return {
        "language": draw(st.sampled_from(["c", "c", "python", "raising"])),
        "result": result,
        "returns": None if result == "void" else draw(integers(result)),
        "arguments": draw(st.lists(arguments(), max_size=17)),
        "answer": "none" if (result, answer) == ("void", "returned") else answer,
        "cell": draw(st.integers(0, CELLS - 1)),
        "preset": draw(WORDS),
        "writes": draw(st.none() | WORDS),
        "expected": draw(WORDS if answer == "written" or result == "void" else integers(result)),
        "equal": draw(st.booleans()),
        "fallback": draw(st.sampled_from(["mends", "mends", "skips", "cleans", "cleans badly", "raises"])),
    }


class Failed(BaseException):
    pass


def fail(what):
    raise Failed(what)


def realised(plan, name, following, cells, log):
    """A `Call` that does as `plan` says, and logs all that happens to it."""
    cell, written = cells[plan["cell"]], plan["answer"] == "written"

    def function(*values):
        log.append((name, [int(value) for value in values[written:]], [int(each) for each in cells]))
        if plan["language"] == "raising":
            fail(name)
        if written and plan["writes"] is not None:
            values[0][0] = plan["writes"]
        return plan["returns"]

    def fallback(returned):
        log.append((name, "fallback", returned))
        if plan["fallback"] == "raises":
            fail(name)
        cleanups = {
            "cleans": partial(log.append, (name, "cleanup")),
            "cleans badly": partial(fail, (name, "cleanup")),
        }
        return cleanups.get(plan["fallback"])

    kinds = ["uintptr_t *"] * written + [
        "uint64_t" if kind == "cell" else kind for kind, _ in plan["arguments"]
    ]
    values = [pointer_to(cell)] * written + [
        cells[n] if kind == "cell" else n for kind, n in plan["arguments"]
    ]
    if plan["language"] == "c":
        function = ffi.callback(f"{plan['result']}({', '.join(kinds) or 'void'})", function)
    return Call(
        function,
        tuple(values),
        cell if plan["answer"] in ("kept", "written") else None,
        plan["preset"] if written else None,
        plan["expected"],
        plan["equal"],
        None if plan["answer"] == "none" else fallback,
        following if plan["fallback"] == "skips" else 0,
    )


@pytest.fixture(autouse=True, scope="module")
def _compile_whichever_executor_is_in_use():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(executor, "extension", _native)
        yield


def outcome(kind, checks, operations):
    cells, log = [new_cell(index) for index in range(CELLS)], []

    def operation(title, plans, paired=False):
        made = [realised(plan, (title, n), len(plans) - n - 1, cells, log) for n, plan in enumerate(plans)]
        return Operation(None, "", made, undo=[Operation(None, "")] * paired)

    section = Section(
        [operation("check", checks)], [operation(n, *each) for n, each in enumerate(operations)]
    )
    section.stop_after = "finished"
    program = kind()
    program.stop, errors = "not begun", []
    try:
        program.run(section)
    except Failed as error:
        while error:
            errors.append(error.args)
            error = error.__context__
    stop = program.stop
    return log, errors, stop if isinstance(stop, str) else stop.position, [int(cell) for cell in cells]


OPERATIONS = st.lists(st.tuples(st.lists(calls(), max_size=3), st.booleans()), max_size=4)


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(st.lists(calls(), max_size=2), OPERATIONS)
def test_both_do_the_same(checks, operations):
    assert outcome(_native.Executor, checks, operations) == outcome(
        executor.PythonExecutor, checks, operations
    )


def test_a_c_function_is_called_by_its_address(monkeypatch):
    made, function = [], ffi.callback("void(int)", lambda number: made.append(number))
    signature = executor._signature_of(function)
    # Python could not call what the record now holds.
    monkeypatch.setattr(executor, "_signature_of", lambda _: signature)
    _native.Executor().run(Section([Operation(None, "", [unchecked_call(None, -7)])], []))
    assert made == [-7]


def test_other_threads_run_during_a_c_call():
    """The call returns only once another thread, which needs the GIL, has posted the semaphore."""
    library = type(ffi)()
    library.cdef("int sem_init(void *, int, unsigned); int sem_wait(void *); int sem_post(void *);")
    c, semaphore = library.dlopen(None), ffi.new("uint64_t[8]")
    c.sem_init(semaphore, 0, 0)
    poster = threading.Timer(0.02, c.sem_post, [semaphore])
    section = Section([Operation(None, "", [unchecked_call(c.sem_wait, semaphore)])], [])
    assert executor._signature_of(c.sem_wait)
    poster.start()
    _native.Executor().run(section)
    poster.join()


@pytest.mark.parametrize("kind", [_native.Executor, executor.PythonExecutor])
def test_ctrl_c_cuts_no_cleanup_off(kind):
    done = []
    cleanups = partial(done.append, "last"), _thread.interrupt_main
    calls = [Call(int, (1,), otherwise=lambda _, cleanup=cleanup: cleanup) for cleanup in cleanups]
    section = Section([Operation(None, "", calls)], [])
    with pytest.raises(KeyboardInterrupt):
        kind().run(section)
    assert done == ["last"]


def test_the_collector_sees_through_compiled_calls():
    class Owner:
        def work(self):
            pass

    owner = Owner()
    owner.section = Section([Operation(None, "", [Call(owner.work, ())])], [])
    alive = weakref.ref(owner)
    del owner
    gc.collect()
    assert alive() is None
