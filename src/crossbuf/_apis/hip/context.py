"""A HIP device."""

import re
import struct
from functools import partial

from ..._core.cleanup import Step
from ..._core.errors import missing_extra
from ..._core.ffi import ffi
from ..._core.identity import Identity
from ..._core.operations import Call, Cell, OnWrongAnswer, expect_in_cell, pointer_to
from ..streamed.context import StreamedContext
from ..streamed.driver import PER_THREAD_STREAM
from . import declarations as c
from .driver import HipDriver, load
from .external import HipImporter
from .faults import ELEMENTS_MISREPORTED, FAULTS
from .registration import HipRegistrar


class HipContext(StreamedContext):
    api = "hip"
    known_faults = FAULTS
    calls: HipDriver
    pci: tuple[int, int, int, int]

    def __init__(self, ordinal: int) -> None:
        calls = load()
        super().__init__(calls, ordinal)
        self._properties = properties = calls.new("hipDeviceProp_t *")
        calls.call(c.properties_call(calls.major), properties, ordinal)
        self.name = ffi.string(properties.name).decode(errors="replace")
        self.driver = f"HIP {calls.major}.{calls.minor}.{calls.patch}"
        self.release = calls.release
        self.reports_elements = ELEMENTS_MISREPORTED not in self.faults
        self.architecture = ffi.string(properties.gcnArchName).decode()
        # It is zero on Linux.
        luid = bytes(ffi.buffer(properties.luid)) if calls.major > 5 else b""
        self.luid = luid if any(luid) else None

        text = ffi.new("char[64]")
        calls.call("DeviceGetUuid", text, ordinal)
        self.uuid = bytes(ffi.buffer(text, 16))
        calls.call("DeviceGetPCIBusId", text, len(text), ordinal)
        domain, bus, device, function = (int(part, 16) for part in re.split(b"[:.]", ffi.string(text)))
        self.pci = domain, bus, device, function
        self.registrar = HipRegistrar(self)
        self.external = HipImporter(self)

    @property
    def identity(self) -> Identity:
        """No other API knows HIP's UUID. The one that Mesa gives an AMD GPU is its PCI address."""
        return Identity(struct.pack("=4I", *self.pci), self.luid, self.pci)

    def make_current(self, _: object = None) -> Step | None:
        previous = self.calls.integer("GetDevice")
        if previous == self.ordinal:
            return None
        switch_back = partial(self.calls.hip.SetDevice, previous)
        try:
            self.calls.call("SetDevice", self.ordinal)
        except BaseException:
            # Ctrl-C is raised once the driver has made the change.
            switch_back()
            raise
        return switch_back

    def _asking_if_current(self, cell: Cell, otherwise: OnWrongAnswer) -> Call:
        return expect_in_cell(
            self.ordinal, cell, self.calls.hip.GetDevice, pointer_to(cell, "int *"), otherwise=otherwise
        )

    def total_memory(self) -> int:
        return int(self._properties.totalGlobalMem)

    def uses_host_memory(self) -> bool:
        needs = c.hipDeviceAttributeIntegrated, c.hipDeviceAttributeCanMapHostMemory
        return all(self.calls.integer("DeviceGetAttribute", need, self.ordinal) for need in needs)

    def load_kernel(self, source: str, name: str) -> int:
        try:
            from .compiler import code_for
        except ImportError as error:
            raise missing_extra("platformdirs", "hip", "Converting a HIP array") from error

        code = code_for(source, self.architecture)
        with self.current(), self.relaxed():
            module = self.calls.create("ModuleLoadData", code)
            return self.calls.create("ModuleGetFunction", module, name.encode())

    def dlpack_stream(self, queue: int) -> int:
        """On ROCm, DLPack has no name for the per-thread stream."""
        return self.calls.default_stream if queue == PER_THREAD_STREAM else queue
