"""What holds off Windows, and as much of macOS as a false `sys.platform` can show."""

import pytest

import crossbuf
from tests.support.processes import output_of


@pytest.mark.parametrize("ask", [lambda: crossbuf.device("d3d12"), lambda: crossbuf.D3D12Device(8, 8)])
def test_direct3d_names_what_is_missing(ask):
    with pytest.raises(crossbuf.Unsupported, match=r"Direct3D 12 needs Windows and its d3d12\.dll"):
        ask()


def test_macos_uses_the_routes_that_need_no_handle():
    source = """
        import os, sys
        import numpy as np, pyopencl, cffi, multiprocessing.reduction
        sys.platform = "darwin"
        del os.memfd_create, os.sched_getaffinity
        import crossbuf
        with crossbuf.buffer(4, "uint8", home="opencl", guests=["cpu"]) as buffer:
            with buffer.access("cpu") as array:
                array[:] = 7
            print(buffer.native.get().tolist(), buffer.route("cpu").name)
        for ask in (*(lambda name=name: crossbuf.device(name) for name in ("opengl", "vulkan", "d3d12")),
                    lambda: crossbuf.buffer(4, "uint8", home="cpu", exportable=True)):
            try:
                ask()
            except crossbuf.Unsupported:
                print("unsupported")
    """
    assert output_of(source).splitlines() == ["[7, 7, 7, 7] mapped", *["unsupported"] * 4]


def test_an_ordinary_file_is_not_host_memory(tmp_path):
    (path := tmp_path / "precious").write_bytes(bytes(64))
    with path.open("r+b") as file, pytest.raises(ValueError, match="an ordinary file"):
        crossbuf.from_handle(crossbuf.Handle("host", file.fileno(), 64), home="cpu")
