"""A device on which every call fails from some moment on."""

import re
from contextlib import contextmanager

import pytest

import crossbuf
from tests.conformance.checks import any_route
from tests.support.interception import intercepted
from tests.support.table import ROWS

from .operations import rehearsed, trial
from .sabotage import (
    CODES,
    GL_ALREADY_SIGNALED,
    LOST,
    fail_in_table,
    prefix,
    standins,
    violations,
)
from .samples import CHOSEN, holdings, leaked_since

pytestmark = [any_route, pytest.mark.filterwarnings("ignore::ResourceWarning")]
PREFIXES = {"cuda": "cu", "hip": "hip", "opencl": "cl", "vulkan": "vk", "opengl": "gl"}
WORDS = {
    "cu": "must restart",
    "hip": "error 700",
    "cl": "error -5",
    "vk": "DEVICE_LOST",
    "gl": "CONTEXT_LOST",
}
FINISH = {
    "vulkan": lambda party: party.queue.submit().wait(),
    "opencl": lambda party: party.queue.finish(),
    "opengl": lambda party: party.context.finish(),
}
# These reach no device.
_UNAFFECTED = re.compile(
    "Ctx(Push|Pop|Get)|[GS]etDevice$|Error|ProcAddr|FunctionAddress|^cl(Release|SetUser)"
)


@contextmanager
def _lost_in_standin(key):
    standin, code = standins()[key], CODES[LOST][key]
    calls = [call for call in standin.calls() if prefix(call) == key and not _UNAFFECTED.search(call)]
    for call in calls:
        standin.fail(call, code, times=-1)
    try:
        yield
    finally:
        for call in calls:
            standin.fail(call, code, times=0)


def _lost_in_table(key):
    code, gl_errors = CODES[LOST][key], set()

    def handler(call, signature, function, arguments):
        if key == "gl" and call == "glGetError":
            return gl_errors.pop() if gl_errors else 0
        void = signature.startswith("void(") and key != "gl"
        if prefix(call) != key or call.startswith("glX") or void or _UNAFFECTED.search(call):
            return function(*arguments)
        gl_errors.add(code)
        return (
            GL_ALREADY_SIGNALED
            if call == "glClientWaitSync"
            else fail_in_table(call, signature, arguments, code)
        )

    return intercepted(handler)


@pytest.mark.parametrize(
    ("case", "api"),
    [
        (case, api)
        for case in CHOSEN
        for api in PREFIXES
        if api in (ROWS[case.home].api, ROWS[case.guest].api)
    ],
    ids=str,
)
def test_a_lost_device_is_reported_and_its_resources_close(request, case, api):
    key, reported = PREFIXES[api], []
    for operation in list(rehearsed(request, case)):
        before = holdings()
        with trial(request, case) as attempt:
            action = getattr(attempt, operation)()
            # A lost device runs nothing, whereas these would go on with what has been freed.
            for name, party in ((case.home, attempt.home), (case.guest, attempt.guest)):
                if ROWS[name].api == api and api in FINISH:
                    FINISH[api](party)
            with (_lost_in_standin if key in ("cu", "hip") else _lost_in_table)(key):
                try:
                    action()
                    if operation.startswith("enter"):
                        attempt.finish()
                except crossbuf.Error as error:
                    assert operation != "close" and WORDS[key] in str(error), operation
                    reported.append(operation)
                del action
                attempt.close_all()
        del attempt
        violations()
        assert not leaked_since(before, descriptors=False), operation
    assert reported
