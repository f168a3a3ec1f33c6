"""Which rows of OpenGL's table of faults each driver gets."""

from types import SimpleNamespace

import pytest

from crossbuf._apis.opengl import faults

ZINK = {"MESA_FENCES_NO_EMPTY_BATCH", "IMPORT_OFFSET_IGNORED", "ZINK_HOST_ACCESS_IGNORES_SEMAPHORES"}
ZINK_22 = {"MESA_NEEDS_THE_MEMORY_OBJECT", "ZINK_WAITS_ONLY_ONCE", "ZINK_FENCES_NO_FLUSHED_WORK"}
# The renderer's name and its version string, on a machine that has /dev/udmabuf.
DRIVERS = {
    ("NVIDIA H100 80GB HBM3/PCIe/SSE2", "4.6.0 NVIDIA 580.65"): set(),
    ("NVIDIA Tegra Orin", "OpenGL ES 3.1 NVIDIA 540.4"): set(),
    ("AMD Radeon RX 7600 (radeonsi, LLVM 19.1.7)", "4.6 Mesa 26.2.6"): {"MESA_FENCES_NO_EMPTY_BATCH"},
    ("llvmpipe (LLVM 19.1.7, 256 bits)", "4.5 Mesa 25.0.7"): {"IMPORT_OFFSET_IGNORED"},
    ("llvmpipe (LLVM 22.1.8, 128 bits)", "4.6 Mesa 26.2.6"): {
        "IMPORT_OFFSET_IGNORED",
        "LLVMPIPE_CANNOT_IMPORT_UDMABUF",
    },
    ("zink (AMD Radeon RX 7600)", "4.6 Mesa 22.3.6"): ZINK | ZINK_22,
    ("zink Vulkan 1.4(llvmpipe (LLVM 22.1.8, 128 bits))", "4.6 Mesa 26.2.6"): ZINK,
    ("ANGLE (Intel, Vulkan 1.3.0)", "OpenGL ES 3.1 (ANGLE 2.1)"): {
        "ANGLE_IMPORTS_ONLY_2D_TEXTURES",
        "ANGLE_MOVES_MAPPED_BUFFERS",
    },
}


def rows_for(name, version):
    es = version.startswith("OpenGL ES")
    gl = SimpleNamespace(
        version_text=version,
        es=es,
        version=(3, 1) if es else (4, 5),
        extensions={"GL_EXT_transform_feedback"},
    )
    context = SimpleNamespace(name=name, gl=gl, software="llvmpipe" in name)
    return {title for title, row in vars(faults).items() if row in faults.FAULTS and row.affects(context)}


@pytest.mark.parametrize("driver", DRIVERS, ids=" ".join)
def test_rows(driver, monkeypatch):
    monkeypatch.setattr(faults.os, "access", lambda path, _: path == "/dev/udmabuf")
    assert rows_for(*driver) == DRIVERS[driver]


def test_llvmpipe_imports_where_there_is_no_udmabuf(monkeypatch):
    monkeypatch.setattr(faults.os, "access", lambda *_: False)
    assert rows_for("llvmpipe (LLVM 22.1.8, 128 bits)", "4.6 Mesa 26.2.6") == {"IMPORT_OFFSET_IGNORED"}
