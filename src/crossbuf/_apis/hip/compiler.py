"""Compiles HIP C++ with hipRTC."""

from functools import cache

from ..._core.errors import DriverError
from ..._core.ffi import Functions, ffi, symbols_of
from ..streamed.cache import compiled
from .declarations import COMPILER_SIGNATURES
from .driver import load
from .libraries import open_compiler


class Compiler:
    def __init__(self, library: object) -> None:
        self._rtc = Functions("hiprtc", COMPILER_SIGNATURES, symbols_of(library))

    def _failure(self, name: str, code: int, detail: str = "") -> DriverError:
        meaning = ffi.string(self._rtc.GetErrorString(code)).decode()
        return DriverError("hip", "hiprtc" + name, code, meaning + detail)

    def _call(self, name: str, *arguments: object) -> None:
        if code := getattr(self._rtc, name)(*arguments):
            raise self._failure(name, code)

    def _output(self, program: int, kind: str) -> bytes:
        size = ffi.new("size_t *")
        self._call(f"Get{kind}Size", program, size)
        output = ffi.new("char[]", size[0] + 1)
        self._call(f"Get{kind}", program, output)
        return bytes(ffi.buffer(output, size[0]))

    def version(self) -> tuple[int, ...]:
        version = ffi.new("int[2]")
        self._call("Version", version, version + 1)
        return tuple(version)

    def compile(self, source: str, options: list[bytes]) -> bytes:
        program, texts = ffi.new("uintptr_t *"), [ffi.new("char[]", option) for option in options]
        self._call("CreateProgram", program, source.encode(), b"crossbuf.hip", 0, ffi.NULL, ffi.NULL)
        try:
            if code := self._rtc.CompileProgram(program[0], len(texts), texts):
                log = self._output(program[0], "ProgramLog").rstrip(b"\0").decode(errors="replace")
                raise self._failure("CompileProgram", code, f": {log}")
            return self._output(program[0], "Code")
        finally:
            self._rtc.DestroyProgram(program)


def options_for(architecture: str) -> list[bytes]:
    return [f"--offload-arch={architecture}".encode(), b"-O3", b"-ffp-contract=off"]


@cache
def _compiler() -> Compiler:
    calls = load()
    return Compiler(open_compiler(calls.library, calls.major, calls.minor))


def code_for(source: str, architecture: str) -> bytes:
    """What `hipModuleLoadData` takes, from the cache if this compiler has made it before."""
    calls, compiler, options = load(), _compiler(), options_for(architecture)
    # hipRTC's own version stays the same from one release to the next.
    inputs = (calls.major, calls.minor, calls.patch), compiler.version(), options, source
    return compiled("hiprtc", inputs, lambda: compiler.compile(source, options))
