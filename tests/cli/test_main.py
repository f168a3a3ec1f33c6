import signal
import subprocess
import time
from pathlib import Path

import pytest

import crossbuf
from crossbuf._cli.main import main


def test_version(command):
    assert command.run("--version").stdout == f"crossbuf {crossbuf.__version__}\n"


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "COMMAND"),
        ("docter", "'docter'"),
        ("doctor --timeout 0", "positive number"),
        ("doctor --timeout nan", "positive number"),
        ("selftest --home metal", "'metal' is not one of cpu"),
        ("selftest --guest cuda:x", "'cuda:x'"),
        ("bench --route fast", "'fast'"),
    ],
)
def test_bad_arguments_are_named(words, complaint, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(words.split())
    assert complaint in capsys.readouterr().err


def test_an_error_is_one_line(command):
    command.env["CROSSBUF_ROUTE"] = "fast"
    run = command.run("doctor --json", status=1)
    assert run.stdout == ""
    assert run.stderr.startswith("crossbuf: CROSSBUF_ROUTE is one of") and run.stderr.count("\n") == 1


def test_ctrl_c_is_quiet_and_ends_a_hung_child(command):
    marker = command.folder / "pid"
    command.plant(f"""
        import os, pathlib, time
        from crossbuf._apis import cpu

        def hang():
            draft = pathlib.Path({str(marker)!r} + ".draft")
            draft.write_text(str(os.getpid()))
            draft.rename({str(marker)!r})
            time.sleep(100)

        cpu.contexts = hang
    """)
    with subprocess.Popen(
        [*command.line, "doctor"],
        env=command.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell's background jobs ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not marker.exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.communicate() == (b"", b"")
    assert process.returncode == 130
    assert not Path("/proc", marker.read_text()).exists()
