import re

import pytest

from tools import support_table


def report(gl_name, software, status="passed", checks=support_table.ROUTE_CHECKS, blocks=True):
    devices = [
        {"id": "opengl:0", "api": "opengl", "name": gl_name, "software": software},
        {"id": "cuda:0", "api": "cuda", "name": "A GPU", "software": False},
    ]
    result = {"home": "opengl:0", "guest": "cuda:0", "route": "staged", "kind": "buffer", "copies": 2}
    return {
        "devices": devices,
        "results": [result | {"blocks": blocks, "status": status, "checks": dict.fromkeys(checks)}],
    }


def test_the_page_matches_the_reports():
    assert support_table.PAGE.read_text() == support_table.page(), "run: python -m tools.support_table"


def test_wines_made_up_gpu_is_no_hardware():
    adapter = {"name": "NVIDIA GeForce GTX 470", "software": False, "driver": "Wine"}
    assert support_table.level_of(adapter) == "software driver"


def test_reports_name_no_path():
    paths = list(support_table.REPORTS.glob("*.json"))
    assert paths
    for path in paths:
        assert not re.search(r"[\s\"(]/\w+/", path.read_text())


@pytest.mark.parametrize(
    ("reports", "levels"),
    [
        ([report("A stand-in", False)], ["stand-in"]),
        ([report("llvmpipe", True), report("A stand-in", False)], ["software driver"]),
        ([report("llvmpipe", True), report("A GPU", False)], ["hardware"]),
        ([report("llvmpipe", True), report("A GPU", False, status="failed")], ["software driver"]),
        ([report("A GPU", False, checks=["aliasing"])], []),
    ],
)
def test_a_row_has_the_strongest_evidence_of_its_weaker_device(reports, levels):
    rows = support_table.route_rows({str(index): report for index, report in enumerate(reports)})
    assert [row[5].partition(":")[0] for row in rows] == levels


def test_semaphores_claim_only_the_evidence_that_ran_with_them():
    real, stand_in = report("llvmpipe", True), report("A stand-in", False, blocks=False)
    (row,) = support_table.route_rows({"real": real, "double": stand_in})
    assert row[5:] == [
        "software driver: [real](reports/real.json)",
        "stand-in: [double](reports/double.json), buffers only",
    ]
    assert support_table.route_rows({"real": real})[0][6] == "none"
