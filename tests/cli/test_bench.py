import json
import os
import subprocess
from contextlib import nullcontext, suppress

import pytest

import crossbuf
from crossbuf._cli.bench import measure, results
from crossbuf._cli.bench.measure import Goal
from tests.standins import cuda, opencl

GL_TO_CL = "--quick --home opengl --guest opencl"


def medians(result):
    return [figure["median"] for figure in result["figures"].values()]


def test_each_route_is_timed_beside_the_round_trip(command):
    report = command.report(f"bench round-trip {GL_TO_CL}")
    assert report["problems"] == []
    assert [result["name"] for result in report["results"]] == [
        f"round-trip/opengl:0/opencl:0/{route}/{size}"
        for route in ("mapped", "staged")
        for size in measure.QUICK.sizes
    ]
    for result in report["results"]:
        for times in result["figures"].values():
            assert 0 < times["q1"] <= times["median"] <= times["q3"]
        ours, round_trip = medians(result)
        assert result["ratio"] == ours / round_trip
        assert result["verdict"] is None


def test_a_leak_shows_in_the_memory_figure(command):
    command.plant("""
        from crossbuf import Buffer
        access, leaked = Buffer.access, []
        Buffer.access = lambda *arguments: leaked.append(b"x" * 100_000) or access(*arguments)
    """)
    report = command.report("bench memory/ growth/ --quick --home opengl --guest cpu --route mapped")
    (taken, size), (after, before) = map(medians, report["results"])
    assert taken == pytest.approx(size, rel=0.25)
    assert after - before == pytest.approx(measure.QUICK.many * 100_000, rel=0.25)


@pytest.mark.slow
def test_the_gpu_routes_run_on_the_stand_ins(command, cuda_standin):
    command.env |= cuda.environment() | opencl.environment()
    text = command.run("bench round-trip size/ --quick --home opengl --route registered").stdout
    (write,) = command.report("bench convert --quick --home opengl --guest cuda:0")["results"]
    assert (write["name"], write["status"]) == ("convert/opengl:0/cuda:0", "ok")
    assert "opengl:0 to cuda:0, registered" in text and "opengl:0 to opencl:1, registered" in text


@pytest.mark.parametrize(
    ("fault", "name", "culprit"),
    [
        (
            "from crossbuf._cli.clients.opencl import Client; Client.upload = lambda *_: None",
            "mapped/1024",
            "the hand-over",
        ),
        (
            "from crossbuf._cli.clients.opencl import Client; Client.download = lambda *_: None",
            "staged/1024",
            "the round trip",
        ),
        ("from crossbuf import Image; Image.write = lambda *_: None", "convert/", "crossbuf"),
    ],
)
def test_wrong_output_gives_no_figure(command, fault, name, culprit):
    command.plant(fault)
    result = command.report(f"bench {name} {GL_TO_CL}", status=1)["results"][0]
    assert "figures" not in result
    assert result["detail"] == f"{culprit} delivered the wrong bytes"


def test_progress_goes_to_the_terminal_and_json_stays_clean(command):
    screen, terminal = os.openpty()
    words = "bench --quick --json --home opengl --guest cpu --route staged"
    env = command.env | {"TERM": "xterm"}
    output = subprocess.check_output([*command.line, *words.split()], env=env, stderr=terminal)
    os.close(terminal)
    shown = b""
    # Reading past the end of a closed terminal is an error.
    with open(screen, "rb", buffering=0) as reader, suppress(OSError):
        while chunk := reader.read(4096):
            shown += chunk
    assert b"round-trip/opengl:0/cpu:0/staged/1024" in shown
    assert json.loads(output)["results"]


def test_batches_alternate():
    calls = []
    effort = measure.QUICK._replace(batches=4, batch_seconds=0)
    measure.alternate({name: lambda name=name: calls.append(name) for name in "ab"}, effort)
    assert "".join(calls).endswith("abababab")


class Uninstalled(nullcontext):
    def __enter__(self):
        raise ModuleNotFoundError(name="rival")


def test_a_peer_that_is_not_installed_is_absent():
    contenders = {"crossbuf": nullcontext(list), "Rival": Uninstalled()}
    with pytest.raises(crossbuf.Unsupported, match="rival is not installed"):
        measure.compare(measure.QUICK, contenders)
    result = measure.compare(measure.QUICK, contenders | {"other": nullcontext(list)})
    assert list(result["figures"]) == ["crossbuf", "other"]
    assert result["absent"] == {"Rival": "rival is not installed"}


@pytest.mark.parametrize(
    ("ours", "goal", "ratio", "words"),
    [
        ([14], Goal(1.4), "1.40x", "at most 1.4x: met"),
        ([15], Goal(1.4), "1.50x", "at most 1.4x: missed"),
        ([12, 15, 16], Goal(1.4), "1.50x", "at most 1.4x: missed, within the spread"),
        ([2], Goal(5, faster=True), "5x as fast", "at least 5x as fast: met"),
        ([2.5], Goal(5, faster=True), "4x as fast", "at least 5x as fast: missed"),
        ([20], None, "0.5x as fast", ""),
    ],
)
def test_a_goal_is_judged_against_the_best_peer(ours, goal, ratio, words):
    result = results.judged(measure.figures({"crossbuf": ours, "slow": [1000], "best": [10]}), goal)
    assert results.row(result | {"work": "", "goal": goal and goal._asdict()})[3:] == (ratio, words)
