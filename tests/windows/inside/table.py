"""The parties on Windows. This takes the place of `tests.support.table`."""

from types import SimpleNamespace

import crossbuf
from tests.support.cpu import CpuParty
from tests.support.opencl import CLParty
from tests.support.opengl import GLParty
from tests.support.vulkan import VulkanParty

from .d3d12 import COPY, D3D12Party, users_device
from .libraries import STANDINS

_GRAPHICS = ("opengl", "vulkan", "d3d12")


def _row(api, make, *, only_with=(), adopts=()):
    graphics = api in _GRAPHICS
    return SimpleNamespace(
        api=api, make=make, standin=None, options={}, only_with=only_with, graphics=graphics, adopts=adopts
    )


_D3D12_KINDS = ("private-buffer", "private-image", *(("shared-buffer", "shared-image") if STANDINS else ()))
ROWS = {
    "cpu": _row("cpu", lambda stage: CpuParty(stage.cleanup)),
    "opengl": _row(
        "opengl", lambda stage: GLParty(stage.cleanup, ()), adopts=("mutable-buffer", "mutable-image")
    ),
    "vulkan": _row("vulkan", lambda stage: VulkanParty(stage.cleanup, crossbuf.device("vulkan"))),
    "d3d12": _row("d3d12", lambda stage: D3D12Party(stage.cleanup, crossbuf.device("d3d12"))),
    "d3d12-user": _row(
        "d3d12",
        lambda stage: D3D12Party(stage.cleanup, users_device(COPY)),
        only_with=("cpu", "opengl", "d3d12", "cuda"),
        adopts=_D3D12_KINDS,
    ),
}
if STANDINS:
    from tests.support.cuda import CudaParty
    from tests.support.hip import HipParty, Runtime

    from .compute import HIP_MAJOR

    _hip = Runtime(HIP_MAJOR)
    ROWS["cuda"] = _row("cuda", lambda stage: CudaParty(stage.cleanup))
    ROWS["hip"] = _row("hip", lambda stage: HipParty(stage.cleanup, _hip), only_with=_GRAPHICS)
    ROWS["cuda-stream"] = _row(
        "cuda", lambda stage: CudaParty(stage.cleanup, own_stream=True), only_with=("opengl", "d3d12")
    )
    ROWS["hip-stream"] = _row(
        "hip", lambda stage: HipParty(stage.cleanup, _hip, own_stream=True), only_with=("d3d12",)
    )
else:
    ROWS["opencl"] = _row(
        "opencl",
        lambda stage: CLParty(stage.cleanup, crossbuf.device("opencl").native),
        only_with=("d3d12", "opengl"),
    )
