"""A CUDA device's primary context."""

import threading
from functools import cached_property, partial
from typing import Any

from ..._core import handles
from ..._core.cdata import new_handle
from ..._core.cleanup import Step
from ..._core.ffi import Functions, ffi, open_library, symbols_of
from ..._core.operations import Call, Cell, OnWrongAnswer, expect_in_cell, pointer_to
from ..streamed.context import StreamedContext
from .binding import call, create, cu
from .driver import DRIVER
from .external import CudaImporter
from .faults import FAULTS
from .registration import CudaRegistrar
from .surfaces import SurfaceConverter


def _luid(device: int) -> bytes | None:
    """None for a GPU that Windows' graphics do not use. See `faults.LUID_CUT_SHORT`."""
    library = open_library(("nvcuda.dll",), "Install NVIDIA's driver.")
    direct = Functions("cu", {"DeviceGetLuid": "int(char *, unsigned *, int)"}, symbols_of(library))
    luid = ffi.new("char[8]")
    return None if direct.DeviceGetLuid(luid, ffi.new("unsigned *"), device) else bytes(ffi.buffer(luid))


class CudaContext(StreamedContext):
    api = "cuda"
    known_faults = FAULTS

    def __init__(self, ordinal: int) -> None:
        super().__init__(DRIVER, ordinal)
        self._retained = 0
        self._retaining = threading.Lock()
        self.device = call(cu.cuDeviceGet, ordinal)
        self.name = call(cu.cuDeviceGetName, 256, self.device).split(b"\0")[0].decode()
        self.uuid = bytes(call(cu.cuDeviceGetUuid, self.device).bytes)
        self.luid = _luid(int(self.device)) if handles.WINDOWS else None
        version = call(cu.cuDriverGetVersion)
        self.driver = f"CUDA driver {version // 1000}.{version % 1000 // 10}"
        self.converter = SurfaceConverter(self)
        self.registrar = CudaRegistrar(self)
        self.external = CudaImporter(self)

    @cached_property
    def handle(self) -> int:
        """Retained on first use, since a context takes much memory, and kept until exit."""
        with self._retaining, self.relaxed():
            self._retained = self._retained or int(create(cu.cuDevicePrimaryCtxRetain, self.device))
        return self._retained

    def make_current(self, _: object = None) -> Step | None:
        functions, current = self.calls.functions, new_handle()
        if code := functions.CtxGetCurrent(current):
            raise self.calls.failure("CtxGetCurrent", code)
        if current[0] == self.handle:
            return None
        pop = partial(functions.CtxPopCurrent, current)
        try:
            code = functions.CtxPushCurrent(self.handle)
        except BaseException:
            # Ctrl-C is raised once the driver has returned, and whether it pushed is not known.
            if not functions.CtxGetCurrent(current) and current[0] == self.handle:
                pop()
            raise
        if code:
            raise self.calls.failure("CtxPushCurrent", code)
        return pop

    def _asking_if_current(self, cell: Cell, otherwise: OnWrongAnswer) -> Call:
        return expect_in_cell(
            self.handle, cell, self.calls.functions.CtxGetCurrent, pointer_to(cell), otherwise=otherwise
        )

    def attribute(self, name: str) -> int:
        attribute = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call(cu.cuDeviceGetAttribute, attribute, self.device))

    def total_memory(self) -> int:
        return int(call(cu.cuDeviceTotalMem, self.device))

    def uses_host_memory(self) -> bool:
        return bool(self.attribute("INTEGRATED") and self.attribute("CAN_MAP_HOST_MEMORY"))

    def load_kernel(self, source: str, name: str) -> Any:
        from .compiler import load_kernel

        return load_kernel(self, source, name)
