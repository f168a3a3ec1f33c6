"""What CUDA's driver and its binding are known to get wrong."""

from ..._core import handles
from ..._core.driver_faults import DriverFault

LUID_CUT_SHORT = DriverFault(
    who="cuda-bindings on Windows",
    symptom="cuts a GPU's LUID short at its first zero byte",
    source="driver.pyx cuDeviceGetLuid in 12.8; a run of 13.5",
    response="asks the driver's library directly",
    affects=lambda context: handles.WINDOWS,
)

FAULTS = (LUID_CUT_SHORT,)
