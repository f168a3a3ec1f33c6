"""Finds the waits and barriers in crossbuf's source, and gives each a switch in a copy of it."""

import ast
import re
from pathlib import Path
from typing import NamedTuple

# What each driver function returns when it is left out.
_DRIVER_FUNCTIONS = {
    **dict.fromkeys(("MemoryBarrier", "Flush", "Finish", "WaitSemaphoreEXT", "CmdPipelineBarrier"), 0),
    **dict.fromkeys(("EnqueueBarrierWithWaitList", "WaitForEvents", "WaitForFences", "WaitSemaphores"), 0),
    "ClientWaitSync": 0x911A,
}
_SWITCHED_KEYWORDS = ("host_waits", "waitSemaphoreCount", "signalSemaphoreCount")
# Its wait runs after the interpreter has emptied this module. tests/vulkan/test_exit.py covers it.
_AT_EXIT = "_apis/vulkan/lifetime.py"
# What gives a program its waits and barriers. Left out, it gives none.
_EMITTERS = re.compile(r"emit_(wait|finish|order|barrier)")
_OURS = re.compile(
    r"_?a?wait(_.+)?|drain|finish|flush|(keep_)?order|(record_)?barrier|join_events|synchronize.*"
    r"|_start_a_batch"
)
# By file, the names of crossbuf's own that are waits there. HIP and Direct3D 12 run in other processes.
_APIS = ("opengl", "opencl", "vulkan", "cuda", "streamed")
_FILES = {
    **dict.fromkeys(("_core/*.py", "_routes/*.py", "_resources/*.py", "_feeds/brokered_tracker.py"), _OURS),
    **dict.fromkeys((f"_apis/{api}/*.py" for api in _APIS), _OURS),
    "_feeds/holds.py": re.compile("_leave_home"),
}

# The number of the site that is left out; those that have run; and those that turned out to be no function.
removed: int | None = None
reached: set[int] = set()
data: set[int] = set()


class Site(NamedTuple):
    file: str
    function: str
    name: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line} {self.name} in {self.function}"


def kept(number: int) -> bool:
    reached.add(number)
    return number != removed


def switched(number: int, function, instead):
    if not callable(function):
        data.add(number)
        return function
    return lambda *arguments, **options: function(*arguments, **options) if kept(number) else instead


class _Switches(ast.NodeTransformer):
    """A site is a call made for its effect, a function that is kept for later, a keyword that turns on a
    Vulkan wait or signal, or a Vulkan barrier in a list of command buffers.
    """

    def __init__(self, file: str, names: re.Pattern, sites: list[Site]) -> None:
        self._file, self._names, self._sites = file, names, sites
        self._above: list[ast.AST] = []

    def visit(self, node):
        self._above.append(node)
        self.generic_visit(node)
        self._above.pop()
        if isinstance(node, ast.keyword) and node.arg in _SWITCHED_KEYWORDS:
            node.value = self._fill("VALUE and SITES.kept(NUMBER)", node.value, node.arg)
        elif isinstance(node, ast.Call) and isinstance(self._above[-1], ast.List):
            if getattr(node.func, "attr", "") == "barrier":
                return ast.Starred(self._fill("[VALUE] * SITES.kept(NUMBER)", node, "barrier"))
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            name = node.id if isinstance(node, ast.Name) else node.attr
            if _EMITTERS.fullmatch(name):
                return self._fill("SITES.switched(NUMBER, VALUE, [])", node, name)
            if name in _DRIVER_FUNCTIONS or (self._names.fullmatch(name) and self._is_site(node)):
                return self._fill(f"SITES.switched(NUMBER, VALUE, {_DRIVER_FUNCTIONS.get(name)})", node, name)
        return node

    def _is_site(self, node) -> bool:
        outer, parent = self._above[-2:]
        if isinstance(parent, ast.Call) and parent.func is node:
            return isinstance(outer, ast.Expr | ast.Return | ast.Lambda)
        return isinstance(node, ast.Attribute) and isinstance(parent, ast.Call | ast.List | ast.Tuple)

    def _fill(self, template: str, node, name: str):
        scopes = [above.name for above in self._above if isinstance(above, ast.ClassDef | ast.FunctionDef)]
        self._sites.append(Site(self._file, ".".join(scopes), name, node.lineno))
        parts = {
            "SITES": f"__import__({__name__!r}, fromlist=['kept'])",
            "NUMBER": str(len(self._sites) - 1),
            "VALUE": f"({ast.unparse(node)})",
        }
        return ast.parse(re.sub("|".join(parts), lambda found: parts[found[0]], template), mode="eval").body


def add_switches(package: Path) -> list[Site]:
    """Rewrite a copy of the package. A site's number is its place in the result."""
    sites: list[Site] = []
    for pattern, names in _FILES.items():
        for path in sorted(package.glob(pattern)):
            if path == package / _AT_EXIT:
                continue
            before = len(sites)
            tree = _Switches(path.relative_to(package).as_posix(), names, sites).visit(
                ast.parse(path.read_text())
            )
            if len(sites) > before:
                path.write_text(ast.unparse(tree))
    return sites
