"""With WINDOWS_STANDINS set, every Windows process gets the stand-ins, as selftest's workers must."""

import os

if os.environ.get("WINDOWS_STANDINS"):
    from tests.windows.inside import standin

    standin.install()
