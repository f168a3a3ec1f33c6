"""The Direct3D 12 example, unchanged. The stand-in knows its kernel by the source, which NVRTC passes on."""

import ctypes
import runpy

import numpy as np
from cuda.bindings import driver as cu
from cuda.bindings import nvrtc

import crossbuf

from . import standin


def test_a_cuda_kernel_fills_a_d3d12_buffer(stage, monkeypatch, capsys):
    def get_ptx(source, ptx):
        ctypes.memmove(ptx, source, len(source))
        return (0,)

    monkeypatch.setattr(nvrtc, "nvrtcCreateProgram", lambda source, *_: (0, source))
    monkeypatch.setattr(nvrtc, "nvrtcCompileProgram", lambda *_: (0,))
    monkeypatch.setattr(nvrtc, "nvrtcGetPTXSize", lambda source: (0, len(source)))
    monkeypatch.setattr(nvrtc, "nvrtcGetPTX", get_ptx)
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
    assert "cuWaitExternalSemaphoresAsync cuLaunchKernel cuSignal" in " ".join(standin.calls())
