"""Puts the Vulkan layer of `src/native/wgpu_layer.c` under wgpu's instance, and makes requests of it."""

import ctypes
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from ..._core import native
from ..._core.errors import Unsupported
from ..._core.ffi import Functions, ffi, symbols_of

ffi.cdef("""
typedef struct {
    uintptr_t instance, physical_device, device;
    uintptr_t (*get_instance_proc_addr)(uintptr_t, const char *);
    uint32_t api_version, queue_family, timeline_semaphores;
    const char *extensions[5];
    uint64_t copies;
} LayerFacts;
typedef struct {
    int kind, seen;
    LayerFacts *device;
    uint64_t ours, placeholder, size;
    const void *region;
} LayerRequest;
""")
WATCH, LEND, COPY, COPY_IMAGE, BLIT_IMAGE = range(1, 6)
SAW_CREATE, SAW_REQUIREMENTS, SAW_BIND, SAW_FILL, SAW_COPY = (1 << bit for bit in range(5))
SAW_LOAN = SAW_CREATE | SAW_REQUIREMENTS | SAW_BIND | SAW_FILL
_SIGNATURES = {
    "exchange_request": "void(LayerRequest *)",
    "open_loan": "uint64_t(uint64_t, uint64_t, uint64_t, uint64_t)",
    "hold": "int(uint64_t, uint64_t, uint64_t, unsigned)",
    "destroy_buffer": "void(uint64_t, uint64_t, uintptr_t)",
    "free_memory": "void(uint64_t, uint64_t, uintptr_t)",
}
# The loader looks here for implicit layers. Its variables for explicit ones would hide the user's own.
_SEARCH_PATH, _DEFAULT_SEARCH_PATH = "XDG_CONFIG_DIRS", "/etc/xdg"
_Result = TypeVar("_Result")

_connecting = threading.Lock()
# Why wgpu's instance does not have the layer. It is empty once `connect` has succeeded.
_obstacle = "call crossbuf.connect_wgpu() before wgpu's first adapter request"


def connect(around_instance_creation: Callable[[Callable[[], AbstractContextManager[None]]], bool]) -> str:
    """Returns why wgpu's instance cannot have the layer, if it cannot."""
    global _obstacle
    with _connecting:
        if not _obstacle:
            return ""
        if sys.platform != "linux":
            _obstacle = "connect_wgpu() works on Linux only"
        elif native.extension is None:
            _obstacle = f"connect_wgpu() needs crossbuf's C extension, and {native.absence}"
        elif around_instance_creation(_offered_to_the_loader):
            _obstacle = ""
        else:
            _obstacle = (
                "connect_wgpu() came after wgpu's first adapter request; call it sooner, "
                "and before importing fastplotlib"
            )
        return _obstacle


@contextmanager
def _offered_to_the_loader() -> Iterator[None]:
    global _obstacle
    with ExitStack() as undo:
        try:
            folder = undo.enter_context(TemporaryDirectory(prefix="crossbuf-"))
            _write_manifest(Path(folder, "vulkan", "implicit_layer.d"))
        except OSError as error:
            _obstacle = f"connect_wgpu() could not write its layer's manifest ({error})"
        else:
            if (former := os.environ.get(_SEARCH_PATH)) is None:
                undo.callback(os.environ.pop, _SEARCH_PATH, None)
            else:
                undo.callback(os.environ.update, {_SEARCH_PATH: former})
            os.environ[_SEARCH_PATH] = f"{folder}:{former or _DEFAULT_SEARCH_PATH}"
        yield


def _write_manifest(folder: Path) -> None:
    layer = {
        "name": "VK_LAYER_CROSSBUF_wgpu",
        "type": "GLOBAL",
        "library_path": native.extension.__file__,
        "api_version": "1.4.0",
        "implementation_version": "1",
        "description": "Shares wgpu's memory with other APIs",
        "functions": {"vkNegotiateLoaderLayerInterfaceVersion": "crossbuf_layer_negotiate"},
        # The loader insists on such a variable.
        "disable_environment": {"CROSSBUF_NO_WGPU_LAYER": "1"},
    }
    folder.mkdir(parents=True)
    manifest = json.dumps({"file_format_version": "1.1.2", "layer": layer}, ensure_ascii=False)
    (folder / "crossbuf.json").write_bytes(os.fsencode(manifest))


@cache
def functions() -> Functions:
    return Functions("crossbuf_layer_", _SIGNATURES, symbols_of(ctypes.CDLL(native.extension.__file__)))


def under_request(use_wgpu: Callable[[], _Result], **members: Any) -> tuple[_Result, Any]:
    """The result of `use_wgpu`, and the request as the layer left it."""
    exchange = functions().exchange_request
    asked, answered = ffi.new("LayerRequest *", members), ffi.new("LayerRequest *")
    try:
        exchange(asked)
        return use_wgpu(), answered
    finally:
        exchange(answered)


def try_out(gpu_device: Any) -> tuple[Any, Any]:
    """See that this wgpu makes the calls that the layer hooks.

    Returns the device's `LayerFacts`, and the trial's commands. wgpu frees those only if they are submitted.
    """
    if (backend := gpu_device.adapter.info["backend_type"]) != "Vulkan":
        raise Unsupported(
            f"connect_wgpu() works with its Vulkan back end only, and this device's is {backend}"
        )
    if _obstacle:
        raise Unsupported(_obstacle)

    def trial() -> Any:
        buffer = gpu_device.create_buffer(size=4, usage="COPY_DST")
        encoder = gpu_device.create_command_encoder()
        encoder.clear_buffer(buffer)
        gpu_device.queue.write_buffer(buffer, 0, bytes(4))
        return encoder.finish()

    commands, request = under_request(trial, kind=WATCH)
    if not request.device:
        raise Unsupported("Vulkan's loader left out connect_wgpu()'s layer; VK_LOADER_DEBUG=layer shows why")
    if request.seen != SAW_LOAN | SAW_COPY:
        raise Unsupported("this version does not call Vulkan as connect_wgpu() expects, which 0.33 does")
    return request.device, commands
