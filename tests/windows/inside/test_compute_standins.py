"""The parts of the CUDA stand-in that are Windows' own are as strict as Linux's."""

import pytest
from cuda.bindings import driver as cu

import crossbuf
from tests.standins.cuda import testing
from tests.standins.cuda.testing import build, download, ok, open_gpu

from . import compute

TYPES = cu.CUexternalMemoryHandleType


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(testing, "load", lambda: compute.CUDA)
    with open_gpu() as opened:
        yield opened


def test_kernels_are_compiled_with_windows_types():
    assert build('static_assert(sizeof(long) == 4 && sizeof(void *) == 8, "");')[0] == 0
    code, log, _ = build('static_assert(sizeof(long) == 8, "as on Linux");')
    assert code != 0 and "as on Linux" in log


def test_a_kernel_is_confined_to_its_memory(gpu):
    memory = gpu.memory(16)
    ok(gpu.fill(memory, 16, 7))
    assert download(memory, 16).tolist() == [7] * 16
    ok(gpu.fill(memory, 17, 8))
    gpu.refused(cu.cuCtxSynchronize(), 700, "out of bounds")


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"type": TYPES.CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_HEAP}, "not an open handle of type 4"),
        ({"size": 16}, "the whole allocation"),
        ({"flags": 0}, "dedicated flag must be set"),
    ],
)
def test_an_import_must_describe_its_handle(gpu, mistake, words):
    with crossbuf.buffer(16, "uint8", home="d3d12", exportable=True) as buffer, buffer.export() as handle:
        description = cu.CUDA_EXTERNAL_MEMORY_HANDLE_DESC()
        right = {"type": TYPES.CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_RESOURCE, "size": handle.size, "flags": 1}
        description.handle.win32.handle = handle.value
        for name, value in right.items():
            setattr(description, name, value)
        gpu.own(cu.cuImportExternalMemory(description), cu.cuDestroyExternalMemory)
        for name, value in mistake.items():
            setattr(description, name, value)
        gpu.refused(cu.cuImportExternalMemory(description), 1, words)
