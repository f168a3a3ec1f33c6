"""Khronos validation and a test layer over lavapipe, switched on by the environment alone."""

import contextlib
import ctypes
import functools
import itertools
import json
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tests.standins.building import build_library

OPTIONS = (
    "additions",
    "binary_only",
    "dedicated_only",
    "discrete",
    "other_gpu",
    "portability",
    "delay_ms",
    "gl_semaphores",
    "report_at_exit",
)

_OPTIONS_VARIABLE = "STANDIN_VULKAN_OPTIONS"
_SYSTEM_EGL_VENDORS = Path("/usr/share/glvnd/egl_vendor.d")
# In the order of `Kind` in standin.h.
_KINDS = (
    "instance",
    "device",
    "memory",
    "buffer",
    "image",
    "semaphore",
    "fence",
    "command_pool",
    "command_buffer",
    "gl_semaphore",
)
_TOTALS = {
    "idles": ("vkQueueWaitIdle", "vkDeviceWaitIdle"),
    "host_waits": ("vkWaitForFences", "vkWaitSemaphores", "vkQueueWaitIdle", "vkDeviceWaitIdle"),
}


class Standin:
    """The layers' state in this process, across all instances."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        library.standin_call_name.restype = ctypes.c_char_p
        library.standin_call_count.restype = ctypes.c_uint64
        library.standin_take.restype = ctypes.c_bool
        library.standin_take.argtypes = [ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t]
        names = itertools.takewhile(bool, map(library.standin_call_name, itertools.count()))
        self._calls = [name.decode() for name in names]

    def violations(self) -> list[str]:
        """Return and clear the broken contracts that the test layer saw."""
        return self._take(0)

    def validation_messages(self) -> list[str]:
        """Return and clear the Khronos layer's warnings and errors."""
        return self._take(1)

    def calls(self) -> Counter[str]:
        """Count calls by name, plus the totals "host_waits" and "idles"."""
        counts = Counter({name: self._library.standin_call_count(i) for i, name in enumerate(self._calls)})
        counts.update({total: sum(counts[name] for name in names) for total, names in _TOTALS.items()})
        return +counts

    def reset_counts(self) -> None:
        self._library.standin_reset_counts()

    def live(self) -> Counter[str]:
        """Count the objects that exist now, by kind."""
        return +Counter({kind: self._library.standin_live(i) for i, kind in enumerate(_KINDS)})

    def fail(self, call: str, code: int, after: int = 0, times: int = 1) -> None:
        """Let `after` calls through, then make `times` calls return `code` and do nothing."""
        known = [name for name in self._calls if name.startswith("vk")] + ["glImportSemaphoreFdEXT"]
        if call not in known:
            raise ValueError(f"Cannot make {call} fail; choose from {', '.join(known)}")
        self._library.standin_fail(self._calls.index(call), code, after, times)

    def set(self, option: str, value: int) -> None:
        """Set one of `OPTIONS`. Those that shape a device apply to instances created afterwards."""
        _check_option(option)
        self._library.standin_set(option.encode(), int(value))

    def reset(self) -> None:
        """Clear options, planned failures, counts and both logs."""
        self._library.standin_reset_behaviour()
        self.reset_counts()
        self.violations()
        self.validation_messages()

    @contextlib.contextmanager
    def strict(self, **options: int) -> Iterator["Standin"]:
        """Start afresh with `options`, and fail on leaving if either log has entries left."""
        self.reset()
        try:
            for option, value in options.items():
                self.set(option, value)
            yield self
            problems = self.violations() + self.validation_messages()
            assert not problems, "\n".join(problems)
        finally:
            self.reset()

    def _take(self, log: int) -> list[str]:
        text = ctypes.create_string_buffer(4096)
        entries = []
        while self._library.standin_take(log, text, len(text)):
            entries.append(text.value.decode(errors="replace"))
        return entries


@functools.cache
def load() -> Standin:
    """Put the layers under this process and its children. Call it before using Vulkan or EGL."""
    variables = environment()
    del variables[_OPTIONS_VARIABLE]
    os.environ.update(variables)
    return Standin(ctypes.CDLL(str(_build())))


def environment(**options: int) -> dict[str, str]:
    """Return the variables to add to a subprocess's, which then reports on its standard error."""
    for option in options:
        _check_option(option)
    directory = _build().parent
    other_vendors = [path for path in sorted(_SYSTEM_EGL_VENDORS.glob("*.json")) if "mesa" not in path.name]
    return {
        "VK_ADD_LAYER_PATH": str(directory / "layers"),
        "VK_INSTANCE_LAYERS": "VK_LAYER_STANDIN_all",
        "VK_LAYER_DUPLICATE_MESSAGE_LIMIT": "0",
        "__EGL_VENDOR_LIBRARY_FILENAMES": os.pathsep.join(map(str, [*other_vendors, directory / "egl.json"])),
        _OPTIONS_VARIABLE: " ".join(f"{option}={int(value)}" for option, value in options.items()),
    }


def _check_option(option: str) -> None:
    if option not in OPTIONS:
        raise ValueError(f"There is no option {option!r}; choose from {', '.join(OPTIONS)}")


@functools.cache
def _build() -> Path:
    # The loader unloads layers with the last instance, which would lose the logs.
    flags = ["-fvisibility=hidden", "-Wl,-z,nodelete,-Bsymbolic", "-ldl"]
    library = build_library("libVkLayer_standin.so", sorted(Path(__file__).parent.glob("*.c")), flags)
    for role in ("listener", "driver"):
        functions = {"vkNegotiateLoaderLayerInterfaceVersion": f"standin_negotiate_{role}"}
        _write_layer(library.parent, role, library_path=str(library), functions=functions)
    # Some loaders ignore the order of VK_INSTANCE_LAYERS; all keep that of a meta-layer.
    order = ["VK_LAYER_STANDIN_listener", "VK_LAYER_KHRONOS_validation", "VK_LAYER_STANDIN_driver"]
    _write_layer(library.parent, "all", component_layers=order)
    vendor = {"file_format_version": "1.0.0", "ICD": {"library_path": str(library)}}
    _write_json(library.parent / "egl.json", vendor)
    return library


def _write_layer(directory: Path, role: str, **fields: object) -> None:
    layer = {
        "name": f"VK_LAYER_STANDIN_{role}",
        "type": "GLOBAL",
        "api_version": "1.3.0",
        "implementation_version": "1",
        "description": f"Test stand-in: {role}",
        **fields,
    }
    _write_json(directory / "layers" / f"{role}.json", {"file_format_version": "1.1.2", "layer": layer})


def _write_json(path: Path, content: object) -> None:
    path.parent.mkdir(exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_text(json.dumps(content, indent=2))
    partial.replace(path)
