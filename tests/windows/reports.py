"""selftest's reports from Wine, for the support table."""

import json

from . import wine


def report_of(command: str, *options: str, **variables: str) -> dict:
    output = wine.output_of("-m", "crossbuf", command, "--json", *options, **variables)
    return json.JSONDecoder().raw_decode(output[output.index("{") :])[0]


def on_standins() -> dict:
    """OpenCL is left out, since it has no stand-in outside pytest."""
    devices = ("cpu", "opengl", "vulkan", "d3d12", "cuda:0", "hip:0")
    ends = [f"--{end}={device}" for end in ("home", "guest") for device in devices]
    return report_of("selftest", *ends, WINDOWS_STANDINS="1")


def reports() -> dict[str, dict]:
    return {"wine": report_of("selftest"), "wine-stand-ins": on_standins()}
