"""Every party. A new API is one module with a `Party`, and a row here."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pyopencl as cl

import crossbuf

from .cpu import CpuParty
from .cuda import CudaParty
from .opencl import CLParty, cpu_device, own_context, unordered_queue
from .opengl import GLParty
from .party import Party


@dataclass(frozen=True)
class Row:
    api: str
    # Takes the `Stage`.
    make: Callable[..., Party]
    # The fixture of a stand-in that the party needs, and the options to give it.
    standin: str | None = None
    options: dict[str, object] = field(default_factory=dict)
    # A variant is paired only with these rows, beyond which it would show nothing new.
    only_with: tuple[str, ...] = ()
    # Whether it takes images as images, and has no arrays.
    graphics: bool = False
    # The kinds of object that `Party.adoptable` makes.
    adopts: tuple[str, ...] = ()


def _opencl_gpu(stage):
    if "opengl" in stage.names:
        return CLParty(stage.cleanup, crossbuf.device("opencl").native)
    device = stage.request.getfixturevalue("opencl_standin").device
    return CLParty(stage.cleanup, cl.CommandQueue(own_context(device)))


def _opencl(stage):
    if any(ROWS[name].standin == "opencl_standin" for name in stage.names):
        # The bare name would now mean the stand-in.
        return CLParty(stage.cleanup, crossbuf.device(cpu_device()).native)
    return CLParty(stage.cleanup, crossbuf.device("opencl").native)


def _opengl(stage):
    # The bare name "opencl" keeps its meaning for as long as a GL context lives.
    return GLParty(
        stage.cleanup, tuple(name for name in stage.names if ROWS[name].standin == "opencl_standin")
    )


_GL_KINDS = ("mutable-buffer", "immutable-buffer", "mappable-buffer", "mutable-image", "immutable-image")

# Parties are made in this order, so the GL context is current when OpenCL looks for it.
ROWS = {
    "cpu": Row("cpu", lambda stage: CpuParty(stage.cleanup)),
    "opengl": Row("opengl", _opengl, graphics=True, adopts=_GL_KINDS),
    "opencl": Row("opencl", _opencl),
    "opencl-unordered": Row(
        "opencl",
        lambda stage: CLParty(stage.cleanup, unordered_queue(own_context(cpu_device()))),
        only_with=("cpu", "opengl", "opencl", "cuda"),
    ),
    "opencl-second-queue": Row(
        "opencl",
        lambda stage: CLParty(stage.cleanup, cl.CommandQueue(crossbuf.device("opencl").native.context)),
        only_with=("cpu", "opengl", "opencl"),
    ),
    "opencl-gpu": Row("opencl", _opencl_gpu, "opencl_standin"),
    "opencl-gl-event": Row("opencl", _opencl_gpu, "opencl_standin", {"gl_event": True}, ("opengl",)),
    "opencl-bgra": Row("opencl", _opencl_gpu, "opencl_standin", {"bgra": True}, ("opengl",)),
    "cuda": Row("cuda", lambda stage: CudaParty(stage.cleanup)),
    "cuda-stream": Row(
        "cuda", lambda stage: CudaParty(stage.cleanup, own_stream=True), only_with=("cpu", "opengl", "cuda")
    ),
    "cuda-integrated": Row(
        "cuda",
        lambda stage: CudaParty(stage.cleanup),
        "cuda_standin",
        {"integrated": True},
        ("cpu", "opengl", "opencl"),
    ),
    "cuda-second": Row(
        "cuda", lambda stage: CudaParty(stage.cleanup, 1), "cuda_standin", only_with=("cpu", "opengl", "cuda")
    ),
}
