"""selftest's reports from Wine, for the support table."""

import json

from . import wine


def report_of(command: str, *options: str, **variables: str) -> dict:
    output = wine.output_of("-m", "crossbuf", command, "--json", *options, **variables)
    return json.JSONDecoder().raw_decode(output[output.index("{") :])[0]


def on_standins() -> dict:
    """Only Direct3D 12's name shows a stand-in, and those of CUDA and HIP lack selftest's kernels."""
    apis = ("d3d12", "opengl", "vulkan")
    ends = [f"--{end}={api}" for end in ("home", "guest") for api in apis]
    report = report_of("selftest", "--route=external", *ends, WINDOWS_STANDINS="1")
    report["results"] = [
        result for result in report["results"] if "d3d12:0" in (result["home"], result["guest"])
    ]
    return report


def reports() -> dict[str, dict]:
    return {"wine": report_of("selftest"), "wine-stand-ins": on_standins()}
