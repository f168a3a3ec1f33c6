"""The kernel as NVIDIA's own compiler builds it, and the cache of its output."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from crossbuf._apis.cuda import compiler

from .nvrtc_variants import VARIANTS

SOURCE = 'extern "C" __global__ void fill(int *to) { *to = 1; }'


def with_real_nvrtc(*arguments, **variables):
    """The stand-in is loaded into this process only."""
    command, root = [sys.executable, *arguments], Path(__file__).parents[2]
    done = subprocess.run(command, env=os.environ | variables, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def compiled():
    return json.loads(with_real_nvrtc("-m", "tests.arrays.nvrtc_variants"))


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_moves_the_expected_words_and_spills_nothing(compiled, name):
    ptx, log = compiled[name]
    moves = {"ld": [], "st": []}
    for verb, lanes, bits in re.findall(r"\b(ld|st)\.global(?:\.nc)?(?:\.v(\d))?\.[a-z](\d+)", ptx):
        moves[verb].append(int(lanes or 1) * int(bits) // 8)
    for verb in re.findall(r"\bsu(ld|st)\.b\.", ptx):
        moves[verb].append("texel")
    assert (moves["ld"], moves["st"]) == (VARIANTS[name].loads, VARIANTS[name].stores)
    assert ".local" not in ptx
    assert "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in log
    # At 40 registers a thread, every thread that an sm_86 multiprocessor can hold fits.
    assert int(re.search(r"Used (\d+) registers", log)[1]) <= 40
    assert not re.search(r"\b(div|rem)\.[su]64", ptx)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "conversion"),
    [
        ("half planes in", "cvt.f32.f16"),
        ("half planes out", "cvt.rn.f16.f32"),
        ("half planes from a surface", "cvt.rn.f16.f32"),
    ],
)
def test_the_hardware_converts_halves_and_nothing_divides(compiled, name, conversion):
    ptx, _ = compiled[name]
    assert ptx.count(conversion) == 12
    assert not re.search(r"\b(div|rcp)\.\S*f32", ptx)


def test_a_second_process_compiles_nothing(tmp_path):
    script = f"from crossbuf._apis.cuda import compiler as c; %s; print(c.code_for({SOURCE!r}, 86).hex())"
    first = with_real_nvrtc("-c", script % "pass", XDG_CACHE_HOME=str(tmp_path))
    second = with_real_nvrtc("-c", script % "del c.compile_source", XDG_CACHE_HOME=str(tmp_path))
    assert bytes.fromhex(first).startswith(b"\x7fELF")
    assert second == first


def test_a_gpu_newer_than_nvrtc_gets_ptx():
    script = f"from crossbuf._apis.cuda import compiler as c; print(c.code_for({SOURCE!r}, 990).decode())"
    assert ".entry fill" in with_real_nvrtc("-c", script)


@pytest.fixture
def compilations(cuda_standin, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cuda_standin.reset_counts()
    return lambda: cuda_standin.calls()["nvrtcCompileProgram"]


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_each_source_architecture_and_compiler_has_its_own_entry(compilations, monkeypatch, tmp_path):
    for _ in range(2):
        for arguments in ((SOURCE, 86), (SOURCE, 90), (SOURCE + "\n", 86)):
            compiler.code_for(*arguments)
    assert compilations() == 3
    monkeypatch.setattr(compiler.nvrtc, "nvrtcVersion", lambda: (0, 99, 1))
    compiler.code_for(SOURCE, 86)
    assert compilations() == len(files(tmp_path / "crossbuf")) == 4


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + bytes([data[-1] ^ 1])],
    ids=["empty", "short", "flipped"],
)
def test_a_damaged_entry_is_replaced(compilations, tmp_path, damage):
    code = compiler.code_for(SOURCE, 86)
    (entry,) = files(tmp_path)
    entry.write_bytes(damage(entry.read_bytes()))
    assert compiler.code_for(SOURCE, 86) == compiler.code_for(SOURCE, 86) == code
    assert compilations() == 2


def test_a_cache_that_cannot_be_written_costs_only_time(compilations, tmp_path):
    (tmp_path / "crossbuf").write_text("in the way")
    assert compiler.code_for(SOURCE, 86) == compiler.code_for(SOURCE, 86)
    assert compilations() == 2


def test_a_failed_write_leaves_no_file(compilations, tmp_path):
    code = compiler.code_for(SOURCE, 86)
    (entry,) = files(tmp_path)
    entry.unlink()
    entry.mkdir()
    assert compiler.code_for(SOURCE, 86) == code
    assert list(entry.parent.iterdir()) == [entry]
