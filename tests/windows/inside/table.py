"""The parties on Windows. This takes the place of `tests.support.table`."""

from functools import partial
from types import SimpleNamespace

import crossbuf
from tests.support.cpu import CpuParty
from tests.support.opencl import CLParty
from tests.support.opengl import GLParty
from tests.support.vulkan import VulkanParty

from .d3d12 import COPY, D3D12Party, users_device
from .libraries import STANDINS


def _row(api, make, *, only_with=(), adopts=()):
    graphics = api in ("opengl", "vulkan", "d3d12")
    return SimpleNamespace(
        api=api, make=make, standin=None, options={}, only_with=only_with, graphics=graphics, adopts=adopts
    )


def _streamed(api, stage):
    from .cuda import CopyingCudaParty

    return CopyingCudaParty(stage.cleanup, api)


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
    ROWS["cuda"] = _row("cuda", partial(_streamed, "cuda"))
    ROWS["hip"] = _row("hip", partial(_streamed, "hip"), only_with=("d3d12", "vulkan"))
else:
    ROWS["opencl"] = _row(
        "opencl",
        lambda stage: CLParty(stage.cleanup, crossbuf.device("opencl").native),
        only_with=("d3d12", "opengl"),
    )
