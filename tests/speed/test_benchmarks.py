"""`python -m benchmarks` at small sizes, and the page that is made from its report."""

import json
import re
import sys

import pytest

from benchmarks import page
from tests.cli.conftest import Command
from tests.standins import cuda, vulkan


@pytest.fixture
def benchmarks(tmp_path):
    command = Command(tmp_path)
    command.line = [sys.executable, "-m", "benchmarks", "--quick", "--out", str(tmp_path / "report.json")]
    return command


def stored(command):
    return json.loads((command.folder / "report.json").read_text())


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(page.DOCS.parent)


@pytest.mark.slow
def test_every_kind_of_benchmark_runs(benchmarks):
    kinds = "by-hand moderngl convert temporaries batch startup against-staged write-size live exports"
    kinds += " convert-read convert-torch cameras video"
    report = benchmarks.report(" ".join(["bench observation/small", *(f"{kind}/" for kind in kinds.split())]))
    assert report == stored(benchmarks)
    ran = [result["name"].partition("/")[0] for result in report["results"] if result["status"] == "ok"]
    assert {"observation", *kinds.split()} <= set(ran)
    assert ran.count("by-hand") == 3


@pytest.mark.slow
def test_the_nvidia_table_runs_on_the_stand_in_and_keeps_no_timing(benchmarks, cuda_standin):
    benchmarks.env |= vulkan.environment(gl_semaphores=True) | cuda.environment()
    # These need more of the driver than the stand-in has.
    benchmarks.plant('import sys; sys.modules.update(dict.fromkeys(("warp", "torch")))')
    text = benchmarks.run("nvidia --home opengl --guest cuda:0").stdout
    report = stored(benchmarks)
    assert [result["status"] for result in report["results"]] == ["ok"] * 27
    converted = [result for result in report["results"] if "/converted/" in result["name"]]
    assert [set(result["absent"]) for result in converted] == [{"Warp", "torchgl"}] * 4
    assert not re.search(r"median|ratio\b", json.dumps(report["results"]))
    assert not re.search(r"\d [µm]?s\b", text)
    assert page.objection(report) == "it was made on a stand-in"


def test_the_page_and_the_plot_match_the_report():
    report = json.loads(page.REPORT.read_text())
    assert page.objection(report) is None
    assert page.PAGE.read_text() == page.page(report), "run: python -m benchmarks.page"
    assert page.PLOT.read_text() == page.picture(report)
    assert not re.search(r"[\s\"(]/\w+/", page.REPORT.read_text())


def rows_under(heading, report):
    section = page.page(report).partition(f"# {heading}\n")[2].partition("\n#")[0]
    return [line for line in section.splitlines() if line.startswith("|")][2:]


def test_the_page_leads_with_ten_figures_and_hides_no_missed_goal():
    report = json.loads(page.REPORT.read_text())
    assert re.findall(r"^## (.*)", page.page(report), re.MULTILINE)[0] == "Ten figures"
    assert ["±" in row for row in rows_under("Ten figures", report)] == [True] * 10
    missed = [result for result in report["results"] if "missed" in (result.get("verdict") or "")]
    listed = [row.split(" | ")[0].removeprefix("| ") for row in rows_under("Missed goals", report)]
    assert listed == [result["work"] for result in missed]


def test_the_page_follows_what_a_machine_could_measure():
    report = json.loads(page.REPORT.read_text())
    named = {result["name"]: result for result in report["results"]}
    assert rows_under("On NVIDIA", report) == []
    named["nvidia/block/4K"] |= {
        key: named["feed/arrival"][key] for key in named["feed/arrival"].keys() - {"name", "group", "work"}
    }
    report["results"].remove(named["feed/arrival"])
    (row,) = rows_under("On NVIDIA", report)
    assert "map and unmap" in row and "±" in row
    assert "not measured" in rows_under("Ten figures", report)[-1]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"format": 0}, "not a report"),
        ({"quick": True}, "quick or filtered"),
        ({"partial": True}, "quick or filtered"),
        ({"results": [{"status": "crashed"}]}, "failed"),
    ],
)
def test_an_unfit_report_is_not_published(tmp_path, capsys, change, reason):
    before, unfit = page.REPORT.read_text(), tmp_path / "report.json"
    unfit.write_text(json.dumps(json.loads(before) | change))
    with pytest.raises(SystemExit):
        page.main([str(unfit)])
    assert reason in capsys.readouterr().err
    assert page.REPORT.read_text() == before
