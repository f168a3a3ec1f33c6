"""What implementations of Direct3D 12 are known to get wrong."""

from ..._core.driver_faults import DriverFault
from ..._core.wine import under_wine

MADE_UP_ADAPTER = DriverFault(
    who="Wine",
    symptom="gives a GPU's name even to a driver that runs on the CPU",
    source="a run of Wine 8 on lavapipe, whose adapter is an NVIDIA GeForce GTX 470",
    response="reports Wine as the driver",
    affects=lambda context: under_wine(),
)
# Proton's Direct3D 12 does make them, and looks the same until it is asked for one.
NO_SHARED_HANDLES = DriverFault(
    who="Wine's own Direct3D 12",
    symptom="makes no shared handles",
    source="runs of Wine 8 and 10, where CreateSharedHandle and OpenSharedHandle give E_NOTIMPL",
    response="shares its memory only through the host",
    affects=lambda context: under_wine() and bool(context.external.lack),
)

FAULTS = (MADE_UP_ADAPTER, NO_SHARED_HANDLES)
