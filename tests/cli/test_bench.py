import json
import os
import subprocess
from contextlib import suppress

import pytest

from crossbuf._cli.bench import measure
from tests.standins import cuda, opencl

GL_TO_CL = "bench --quick --home opengl --guest opencl"


def test_each_route_is_timed_beside_the_round_trip(command):
    report = command.report(GL_TO_CL)
    assert report["problems"] == []
    routes = {entry["route"] for entry in report["timings"]}
    assert "staged" in routes and len(routes) > 1
    for route in routes:
        assert tuple(e["bytes"] for e in report["timings"] if e["route"] == route) == measure.QUICK.sizes
    for entry in report["timings"]:
        for times in (entry["hand_over"], entry["round_trip"]):
            assert 0 < times["q1"] <= times["median"] <= times["q3"]
        assert entry["speedup"] == entry["round_trip"]["median"] / entry["hand_over"]["median"]
    assert (
        {e["route"] for e in report["scaling"]}
        == {e["route"] for e in report["memory"]}
        == routes - {"staged"}
    )


def test_a_leak_shows_in_the_memory_figure(command):
    command.plant("""
        from crossbuf import Buffer
        access, leaked = Buffer.access, []
        Buffer.access = lambda *arguments: leaked.append(b"x" * 100_000) or access(*arguments)
    """)
    (memory,) = command.report("bench --quick --home opengl --guest cpu --route mapped")["memory"]
    assert memory["taken"] == pytest.approx(memory["bytes"], rel=0.25)
    assert memory["growth"] == pytest.approx(memory["hand_overs"] * 100_000, rel=0.25)


@pytest.mark.slow
def test_the_gpu_benchmarks_run_on_the_stand_ins(command, cuda_standin):
    command.env |= cuda.environment() | opencl.environment()
    text = command.run("bench --quick --route registered").stdout
    assert "opengl:0 to cuda:0, registered" in text and "opengl:0 to opencl:1, registered" in text
    assert text.count("100 hand-overs add") == 2


@pytest.mark.parametrize(
    ("fault", "culprit"),
    [
        ("from crossbuf._routes.staged import Staged; Staged.store = lambda *_: None", "hand-over"),
        ("from crossbuf._cli.clients.opencl import Client; Client.download = lambda *_: None", "round trip"),
    ],
)
def test_wrong_output_gives_no_figure(command, fault, culprit):
    command.plant(fault)
    report = command.report(f"{GL_TO_CL} --route staged", status=1)
    assert report["timings"] == []
    assert {problem["detail"] for problem in report["problems"]} == {
        f"the {culprit} delivered the wrong bytes"
    }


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
    assert b"opengl:0 buffer to cpu:0, staged: 1 MiB" in shown
    assert json.loads(output)["timings"]


def test_batches_alternate():
    calls = []
    effort = measure.QUICK._replace(batches=4, batch_seconds=0)
    measure.alternate({name: lambda name=name: calls.append(name) for name in "ab"}, effort)
    assert "".join(calls).endswith("abababab")
