"""Builds the DLLs that the tests load under Wine. `vulkan` is Wine's loader, which some link to."""

from pathlib import Path

from tests.standins import cuda, hip
from tests.standins.building import build_library

_HERE = Path(__file__).parent


def of_parties(vulkan: Path) -> list[Path]:
    return [
        build_library("libapplication.dll", [_HERE.parent / "foreign" / "application.c"], [str(vulkan)]),
        build_library("d3d12app.dll", [_HERE / "d3d12app.c"]),
    ]


def of_standins(vulkan: Path) -> list[Path]:
    gpu = build_library("gpu.dll", sorted(_HERE.glob("standin/*.c")), [str(vulkan), "-lopengl32", "-lntdll"])
    return [
        gpu,
        *cuda.build("nvcuda.dll", "nvrtc64_130_0.dll", str(gpu)),
        *hip.build_named(6, "amdhip64_6.dll", "hiprtc0602.dll", str(gpu)),
    ]
