"""What this machine has: versions, drivers and devices, and the pairs that those make."""

import ctypes
import os
import platform
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from itertools import permutations
from typing import Any, NamedTuple

import crossbuf

from .. import _apis
from .._apis.opengl.headless import headless_context
from .._core import native
from .._core.context import Context
from .._routes import planner
from .clients.base import SHAPE
from .glx import glx_context
from .worker import Setback, Worker

Record = dict[str, Any]

FORMAT = 1
KINDS = ("buffer", "image")
BROKEN = ("failed", "crashed", "hung")
TITLES = {
    "cpu": "CPU",
    "opengl": "OpenGL",
    "vulkan": "Vulkan",
    "d3d12": "Direct3D 12",
    "cuda": "CUDA",
    "hip": "HIP",
    "opencl": "OpenCL",
    "wgpu": "wgpu",
}
# wgpu has no spec, so the commands open one device of it, and call it this. They try it only as a home.
WGPU = "wgpu:0"
_PACKAGES = (
    "numpy",
    "cffi",
    "cuda-bindings",
    "nvidia-cuda-nvrtc",
    "nvidia-cuda-nvrtc-cu12",
    "pyopencl",
    "torch",
    "cupy-cuda12x",
    "cupy-cuda13x",
    "jax",
    "warp-lang",
    "numba-cuda",
    "cuda-core",
    "arrayfire",
    "wgpu",
)
# Why an API is absent on macOS, where its own message has advice for other systems.
_ON_MACOS = {
    "cuda": "macOS has no CUDA.",
    "hip": "macOS has no HIP.",
    "vulkan": "Vulkan needs MoltenVK and the Vulkan loader, which the Vulkan SDK has.",
}
_until_exit = ExitStack()
# In the worker: the compute device on whose GPU the OpenGL context goes.
_gl_near: str | None = None


class Case(NamedTuple):
    """A resource to try. `home` and `guest` are numbered specs; with no `route` the planner chooses."""

    home: str
    guest: str
    route: str | None = None
    kind: str = "buffer"

    def __str__(self) -> str:
        return f"{self.home} {self.kind} to {self.guest}" + (f", {self.route}" if self.route else "")

    def devices(self) -> tuple[crossbuf.Device, crossbuf.Device]:
        with_gl = "opengl" in (api_of(self.home), api_of(self.guest))
        return _open(self.home, with_gl), _open(self.guest, with_gl)

    @contextmanager
    def resource(self, shape: tuple[int, ...]) -> Iterator[crossbuf.Buffer | crossbuf.Image]:
        """Bytes, shared by the case's route."""
        home, guest = self.devices()
        create = crossbuf.image if self.kind == "image" else crossbuf.buffer
        with planner.forcing(self.route), create(shape, "uint8", home=home, guests=[guest]) as resource:
            yield resource


def api_of(spec: str) -> str:
    return spec.partition(":")[0]


def is_software(device: Record) -> bool:
    """Wine gives an adapter that runs on the CPU the name of a GPU."""
    return bool(device["software"]) or "Wine" in device.get("driver", "")


def system() -> str:
    return sys.platform


def usual_apis() -> list[str]:
    """The APIs, the CPU aside, that a machine with this operating system may have."""
    foreign = {"win32": (), "darwin": ("d3d12", "cuda", "hip")}.get(system(), ("d3d12",))
    return [api for api in _apis.NAMES if api != "cpu" and api not in foreign]


def _put_gl_near(spec: str) -> None:
    global _gl_near
    _gl_near = spec


@cache
def _start_gl() -> None:
    with suppress(crossbuf.Unsupported):
        if os.environ.get("DISPLAY") and _apis.load("hip").contexts():
            _until_exit.enter_context(glx_context())
            return
    near = crossbuf.device(_gl_near)._context if _gl_near else None
    _until_exit.enter_context(headless_context(near=near))


def _open(spec: str, with_gl: bool) -> crossbuf.Device:
    if spec == WGPU:
        return _open_wgpu()
    if not with_gl:
        return crossbuf.device(spec)
    _start_gl()
    # Only a bare name gives an OpenCL context that shares with OpenGL.
    numbered, nearest = crossbuf.device(spec), crossbuf.device(api_of(spec), near="opengl")
    return nearest if (nearest.name, nearest.uuid) == (numbered.name, numbered.uuid) else numbered


def _open_wgpu() -> crossbuf.Device:
    if find_spec("wgpu") is None:
        raise crossbuf.Unsupported("wgpu is not installed")
    from .clients.wgpu import open_device

    return open_device()


def describe_devices(api: str) -> list[Record]:
    if api == "wgpu":
        return _described(api, [_open_wgpu()._context])
    if api == "opengl":
        _start_gl()
    return describe_present(api)


def describe_present(api: str) -> list[Record]:
    return _described(api, _apis.load(api).contexts())


def _described(api: str, contexts: Sequence[Context]) -> list[Record]:
    return [
        {
            "id": f"{api}:{index}",
            "api": api,
            "name": context.name,
            "driver": context.driver,
            "uuid": context.uuid.hex() if context.uuid else None,
            "software": context.software,
            "graphics": context.graphics,
            "faults": [str(fault) for fault in context.faults],
        }
        for index, context in enumerate(contexts)
    ]


def plan(case: Case) -> Record:
    """The `Route` that the case gets."""
    with (
        warnings.catch_warnings(action="ignore", category=crossbuf.FallbackWarning),
        case.resource(SHAPE) as resource,
    ):
        return route_record(resource.route(case.devices()[1]))


def route_record(route: crossbuf.Route) -> Record:
    return vars(route) | {"rejected": dict(route.rejected)}


def _versions() -> Record:
    versions = {"crossbuf": crossbuf.__version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def _executor() -> Record:
    if native.extension:
        return {"name": "native", "detail": ""}
    return {"name": "Python", "detail": native.absence}


def _operating_system() -> str:
    if sys.platform == "win32":
        wine = hasattr(ctypes.CDLL("ntdll.dll"), "wine_get_version")
        return f"Windows {platform.release()}{' under Wine' * wine}, {platform.machine()}"
    try:
        name = platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        name = f"{platform.system()} {platform.release()}"
    return f"{name}, {platform.machine()}"


def survey(worker: Worker, command: str, named: Sequence[str] = ()) -> Record:
    """The start of every command's report.

    From here on the worker's OpenGL context is on a GPU that computes: one of `named`, if it can be.
    """
    found = {api: _survey_api(worker, api) for api in _apis.NAMES if api != "opengl"}
    if near := _compute_gpu([device for _, devices in found.values() for device in devices], named):
        worker.prepare(_put_gl_near, near)
    found["opengl"] = _survey_api(worker, "opengl")
    return {
        "format": FORMAT,
        "command": command,
        "os": _operating_system(),
        "versions": _versions(),
        "executor": _executor(),
        "apis": {api: found[api][0] for api in _apis.NAMES},
        "devices": [device for api in _apis.NAMES for device in found[api][1]],
        "opengl_near": near,
    }


def add_wgpu(worker: Worker, report: Record, homes: Sequence[str] | None) -> None:
    """Add wgpu's device to a survey, unless only other `homes` are wanted."""
    if homes is None or "wgpu" in map(api_of, homes):
        report["apis"]["wgpu"], devices = _survey_api(worker, "wgpu")
        report["devices"] += devices


def _survey_api(worker: Worker, api: str) -> tuple[Record, list[Record]]:
    try:
        return {"status": "ok", "detail": ""}, worker.call(describe_devices, api)
    except Setback as setback:
        if setback.status == "unavailable" and system() == "darwin":
            setback.detail = _ON_MACOS.get(api, setback.detail.partition(" Install your GPU's driver")[0])
        return setback.record(), []


def _compute_gpu(devices: list[Record], named: Sequence[str]) -> str | None:
    gpus = [device["id"] for device in devices if not device["graphics"] and not device["software"]]
    chosen = [gpu for name in named for gpu in gpus if name in (gpu, api_of(gpu))]
    return next(iter(chosen or gpus), None)


def pairs(report: Record) -> list[tuple[str, str]]:
    names = (device["id"] for device in report["devices"])
    return [(home, guest) for home, guest in permutations(names, 2) if guest != WGPU]


def has_broken_api(report: Record) -> bool:
    return any(api["status"] in BROKEN for api in report["apis"].values())
