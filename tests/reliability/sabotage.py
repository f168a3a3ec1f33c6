"""Makes driver calls fail: in a stand-in where there is one, and else in crossbuf's table of functions."""

import re
import sys
from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple

from tests.support import drivers
from tests.support.interception import intercepted
from tests.support.table import ROWS

OUT_OF_MEMORY, LOST, NULL_HANDLE = "out of memory", "device lost", "null handle"
# By the prefix of a call's name. OpenCL has no code for a lost device: drivers give CL_OUT_OF_RESOURCES.
CODES = {
    OUT_OF_MEMORY: {"cu": 2, "hip": 2, "cl": -4, "vk": -2, "gl": 0x0505},
    LOST: {"cu": 700, "hip": 700, "cl": -5, "vk": -4, "gl": 0x0507},
}
GL_WAIT_FAILED, GL_ALREADY_SIGNALED = 0x911D, 0x911A
_CREATES = re.compile(
    r"Create|Alloc|Malloc|Reserve|GLRegister|ImportExternal|GetMapped|glGen[A-Z]|FenceSync|MapBuffer"
)
# These free, restore or look up something, and so have no memory to run out of.
_INFALLIBLE = re.compile(
    r"^clRe(lease|tain)|MemRelease|Free|Destroy|Delete|Unregister|cuMemUnmap|cuCtx|DeviceSynchronize|Info$|Error|[GS]etDevice$"
    r"|IsCapturing|CaptureMode|GetDescriptor|GetAddressRange"
    r"|^gl(X|Get(?!.*(Image|SubData))|Is|Bind|PixelStore|Enable|Disable|Flush|Finish|MemoryBarrier|Clamp|Check"
    r"|.*Parameter|Object.*Label)"
)


def prefix(call: str) -> str:
    return re.match("[a-z]*", call)[0]


class Fault(NamedTuple):
    kind: str
    call: str
    after: int = 0
    # Whether it is planted in the table of functions.
    in_table: bool = False

    @property
    def code(self) -> int:
        return 0 if self.kind == NULL_HANDLE else CODES[self.kind][prefix(self.call)]


def standins() -> dict:
    """By the prefix of their calls."""
    found = {"cu": drivers.CUDA_STANDIN, "cl": drivers.OPENCL_STANDIN, "vk": drivers.VULKAN_STANDIN}
    if lane := sys.modules.get("tests.hip.lane"):
        found["hip"] = lane.RUNTIME.standin
    return {key: standin for key, standin in found.items() if standin}


def violations() -> list[str]:
    found = [message for standin in standins().values() for message in standin.violations()]
    return found + drivers.VULKAN_STANDIN.validation_messages()


def fail_in_table(call, signature, arguments, code):
    if call == "glClientWaitSync":
        return GL_WAIT_FAILED
    if prefix(call) == "cl" and not signature.startswith("int("):
        arguments[-1][0] = code
        return 0
    return 0 if prefix(call) == "gl" else code


def faults_of(action) -> list[Fault]:
    """Run `action`, and list the ways in which its driver calls can fail."""
    in_tables = Counter()

    def count(call, signature, function, arguments):
        in_tables[call] += prefix(call) == "gl" or not signature.startswith("void(")
        return function(*arguments)

    for standin in standins().values():
        standin.reset_counts()
    with intercepted(count):
        action()
    in_standins = {
        call: times
        for key, standin in standins().items()
        for call, times in standin.calls().items()
        if prefix(call) == key
    }
    faults = []
    for call, times in (in_tables | Counter(in_standins)).items():
        if prefix(call) in CODES[LOST] and not _INFALLIBLE.search(call) and "ProcAddr" not in call:
            in_table = times > in_standins.get(call, 0)
            # The first and the last are the ones that differ.
            faults += [
                Fault(OUT_OF_MEMORY, call, after, in_table) for after in sorted({0, times // 2, times - 1})
            ]
            faults.append(Fault(LOST, call, 0, in_table))
            if _CREATES.search(call) and (call in in_tables or prefix(call) != "vk"):
                faults.append(Fault(NULL_HANDLE, call, 0, call in in_tables))
    return faults


@contextmanager
def _in_table(fault: Fault):
    seen, gl_errors = Counter(), []

    def handler(call, signature, function, arguments):
        seen[call] += 1
        if call == "glGetError" and gl_errors:
            return gl_errors.pop()
        if (call, seen[call] - 1) != (fault.call, fault.after):
            return function(*arguments)
        if prefix(call) == "gl" and fault.code:
            gl_errors.append(fault.code)
        return fail_in_table(call, signature, arguments, fault.code)

    with intercepted(handler):
        yield


@contextmanager
def planted(fault: Fault, stage):
    if fault.in_table:
        with _in_table(fault):
            yield
        return
    key = prefix(fault.call)
    standin = standins()[key]
    if fault.kind == NULL_HANDLE:
        standin.null_handle(fault.call)
    else:
        standin.fail(fault.call, fault.code, after=fault.after)
    try:
        yield
    finally:
        standin.fail(fault.call, CODES[LOST][key], times=0)
        if fault.kind == NULL_HANDLE and key != "cl":
            standin.reset()
            for row in (ROWS[name] for name in stage.names):
                for option, value in row.options.items():
                    if row.standin and stage.request.getfixturevalue(row.standin) is standin:
                        standin.set(option, value)
