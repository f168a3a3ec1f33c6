"""`make vm`: runs the cases and `crossbuf selftest` in the virtual machine."""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from tools.support_table import DOCS, REPORTS, compact

from . import machine, system

CASES_REPORT = DOCS / "vm-cases.json"
# rusticl shares with OpenGL only if both run on Zink, and only as a GPU.
_ZINK = (
    "RUSTICL_ENABLE=zink RUSTICL_DEVICE_TYPE=gpu LP_NUM_THREADS=0 "
    "LIBGL_ALWAYS_SOFTWARE=1 MESA_LOADER_DRIVER_OVERRIDE=zink GALLIUM_DRIVER=zink"
)


def _pytest(lane: str) -> str:
    return (
        "python3 -m pytest -q --color=no -p no:cacheprovider -W ignore::pytest.PytestConfigWarning "
        f"--confcutdir=tests/vm/inside --junitxml=/out/{lane}.xml tests/vm/inside/cases_{lane}.py"
    )


LANES = {
    "dma_buf": _pytest("dma_buf"),
    "rusticl": f"{_ZINK} {_pytest('rusticl')}",
    "selftest": (
        f"{_ZINK} python3 -m crossbuf selftest --json --timeout 1200 "
        "--home opengl --home opencl --guest opengl --guest opencl >/out/selftest.json"
    ),
}


def _outcomes(junit: Path) -> dict[str, str]:
    cases = ElementTree.parse(junit).iter("testcase")
    return {case.get("name"): next((part.tag for part in case), "passed") for case in cases}


def _store(out: Path) -> None:
    report = json.loads((out / "selftest.json").read_text())
    (REPORTS / "vm.json").write_text(compact(report))
    cases = {
        "format": 1,
        "os": report["os"],
        "crossbuf": report["versions"]["crossbuf"],
        "packages": system.versions(),
        "cases": {junit.stem: _outcomes(junit) for junit in sorted(out.glob("*.xml"))},
    }
    CASES_REPORT.write_text(json.dumps(cases, indent=1) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.vm", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--lane", choices=LANES, action="append", help="only this lane; may be repeated")
    choice.add_argument("--store", action="store_true", help="if all passes, write the reports under docs/")
    arguments = parser.parse_args()
    lanes = arguments.lane or list(LANES)
    script = (
        "".join(f"echo '== {lane}'\n{LANES[lane]} || failed=1\n" for lane in lanes) + '[ -z "$failed" ]\n'
    )
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        status = machine.run(script, out)
        if "selftest" in lanes and (text := (out / "selftest.json").read_text()):
            print(json.loads(text)["summary"])
        if arguments.store and not status:
            _store(out)
    print("The virtual machine's lanes", "failed." if status else "passed.")
    return status


if __name__ == "__main__":
    sys.exit(main())
