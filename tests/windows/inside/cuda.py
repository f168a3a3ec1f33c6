"""The party of CUDA and of HIP, whose stand-ins share one stream, and lack crossbuf's kernels."""

import math
from types import SimpleNamespace

import numpy as np
from cuda.bindings import driver as cu

from tests.support.cuda import LEGACY_STREAM, CudaParty, _array_copy
from tests.support.party import Party

from .testing import ok


class CopyingCudaParty(CudaParty):
    stream = LEGACY_STREAM
    _ordinal = 0

    def __init__(self, cleanup, spec):
        Party.__init__(self, cleanup)
        self.spec = spec
        cleanup.callback(self._free)

    def new(self, data, like=None):
        """With no wait, which on the one stream would hide a missing one."""
        kept = np.array(data)
        self.cleanup.callback(lambda: self._free() or kept)
        return SimpleNamespace(ptr=kept.ctypes.data)

    def _free(self):
        with self.current():
            ok(cu.cuCtxSynchronize())

    def copy(self, source, target, shape):
        source, target = (cu.CUarray(end) if isinstance(end, int) else end for end in (source, target))
        with self.current():
            if isinstance(source, cu.CUarray) or isinstance(target, cu.CUarray):
                ok(cu.cuMemcpy3DAsync(_array_copy(source, target, shape), self.stream))
            else:
                ok(cu.cuMemcpyDtoDAsync(target.ptr, source.ptr, math.prod(shape), self.stream))
