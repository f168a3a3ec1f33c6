"""Every party. A new API is one module with a `Party`, and a row here."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pyopencl as cl

import crossbuf
from tests.foreign.user_vulkan import STANDIN_EXTENSIONS

from .cpu import CpuParty
from .cuda import CudaParty
from .opencl import CLParty, cpu_device, own_context, unordered_queue
from .opengl import GLParty
from .party import Party
from .vulkan import ADOPTED, USUAL_EXTENSIONS, VulkanParty, lasting_application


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
    opencl = tuple(name for name in stage.names if ROWS[name].standin == "opencl_standin")
    return GLParty(stage.cleanup, (opencl, "gl_semaphores" in stage.vulkan_options))


def _opencl_external(options, only_with):
    def make(stage):
        device = stage.request.getfixturevalue("opencl_standin").device
        return CLParty(stage.cleanup, cl.CommandQueue(own_context(device, str(options))))

    return Row("opencl", make, "opencl_standin", options, only_with)


def _vulkan(only_with=(), extensions=None, adopts=(), **options):
    """crossbuf's own device or, given `extensions`, a user's."""

    def make(stage):
        if extensions is None:
            return VulkanParty(stage.cleanup, crossbuf.device("vulkan"))
        return VulkanParty(stage.cleanup, *lasting_application(extensions, str(options)))

    standin = "vulkan_standin" if options else None
    return Row("vulkan", make, standin, options, only_with, graphics=True, adopts=adopts)


_GL_KINDS = ("mutable-buffer", "immutable-buffer", "mappable-buffer", "mutable-image", "immutable-image")
# Vulkan's work starts late, so that a missing wait shows.
_SEMAPHORES = {"additions": True, "gl_semaphores": True, "delay_ms": 1}

# Parties are made in this order, so the GL context is current when OpenCL looks for it.
ROWS = {
    "cpu": Row("cpu", lambda stage: CpuParty(stage.cleanup)),
    "opengl": Row("opengl", _opengl, graphics=True, adopts=_GL_KINDS),
    "opengl-semaphores": Row(
        "opengl", _opengl, "vulkan_standin", _SEMAPHORES, ("cuda", "opencl-semaphores"), graphics=True
    ),
    "vulkan": _vulkan(),
    "vulkan-user": _vulkan(("cpu", "opengl", "vulkan", "cuda"), USUAL_EXTENSIONS, ADOPTED),
    "vulkan-bare": _vulkan(("opengl", "vulkan"), ()),
    "vulkan-semaphores": _vulkan(
        ("cpu", "opengl", "vulkan-user-semaphores", "cuda-lazy", "opencl-semaphores", "opencl-dma-buf"),
        **_SEMAPHORES,
    ),
    "vulkan-user-semaphores": _vulkan(("vulkan-semaphores",), STANDIN_EXTENSIONS, **_SEMAPHORES),
    "vulkan-binary": _vulkan(("cuda-lazy",), binary_only=True, delay_ms=1),
    "vulkan-dedicated": _vulkan(("opengl", "cuda"), dedicated_only=True),
    "vulkan-discrete": _vulkan(("cpu", "opencl", "cuda"), discrete=True),
    "vulkan-other-gpu": _vulkan(("cuda",), other_gpu=True),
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
    "opencl-external": _opencl_external({"external": "opaque-fd"}, ("opengl", "vulkan")),
    "opencl-semaphores": _opencl_external(
        {"external": "both", "semaphores": True}, ("opengl-semaphores", "vulkan-semaphores")
    ),
    "opencl-dma-buf": _opencl_external({"external": "dma-buf"}, ("vulkan-semaphores",)),
    "cuda": Row("cuda", lambda stage: CudaParty(stage.cleanup)),
    "cuda-stream": Row(
        "cuda", lambda stage: CudaParty(stage.cleanup, own_stream=True), only_with=("cpu", "opengl", "cuda")
    ),
    "cuda-lazy": Row(
        "cuda",
        lambda stage: CudaParty(stage.cleanup, own_stream=True),
        "cuda_standin",
        {"lazy_signals": True},
        ("vulkan-semaphores", "vulkan-binary"),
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
