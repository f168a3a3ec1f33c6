"""The Direct3D 12 example, unchanged."""

import runpy

import numpy as np
from cuda.bindings import driver as cu

import crossbuf


def test_a_cuda_kernel_fills_a_d3d12_buffer(stage, monkeypatch, capsys):
    stage.cleanup.callback(cu.cuCtxSetCurrent, 0)

    (renderer,) = stage.parties("d3d12")
    seen, read = [], crossbuf.Buffer.read

    def read_as_a_renderer_first(buffer):
        seen.append(renderer.read(buffer.native, (buffer.nbytes,)))
        return read(buffer)

    monkeypatch.setattr(crossbuf.Buffer, "read", read_as_a_renderer_first)
    runpy.run_path("examples/cuda_fills_d3d12_buffer.py")
    assert "shared by external" in capsys.readouterr().out
    assert np.array_equal(seen[0].view("float32"), np.arange(1024) ** 2)
