"""The first conversion of a process, with and without kernels that an earlier process compiled."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

import crossbuf

from ..clients import client_for
from ..machine import Record, api_of
from .measure import Benchmark, Effort, Frame, Goal, Machine, expect, figures, seconds_each
from .transfers import GROUP, planes_and_texels

_CACHES = ("XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")
_CHILD = f"import sys; from {__name__} import _first_conversion; print(_first_conversion(sys.argv[1]))"


def benchmarks(machine: Machine, effort: Effort) -> Iterator[Benchmark]:
    for spec in dict.fromkeys(case.guest for case in machine.pairs):
        if api_of(spec) in ("cuda", "hip", "opencl"):
            work = f"First conversion of a second process on {spec}"
            yield Benchmark(f"startup/{spec}", GROUP, work, partial(_startup, spec), Goal(3, faster=True))


def _first_conversion(spec: str) -> float:
    client, frame = client_for(crossbuf.device(spec)), Frame(36, 64)
    planes, texels = planes_and_texels(frame)
    with crossbuf.image(frame.shape, "uint8", home=client.device) as image, client.array(planes) as array:
        seconds = seconds_each(partial(image.write, array)) + seconds_each(client.finish)
        expect(client.fetch(image.native, texels), texels, "`write`", tolerance=1)
    return seconds


def _in_new_process(spec: str, cache: str) -> float:
    command = [sys.executable, "-P", "-c", _CHILD, spec]
    run = subprocess.run(command, env=os.environ | dict.fromkeys(_CACHES, cache), stdout=subprocess.PIPE)
    if run.returncode:
        raise crossbuf.Error(f"the process that converts ended with status {run.returncode}")
    return float(run.stdout.split()[-1])


def _startup(spec: str, effort: Effort) -> Record:
    if sys.platform != "linux":
        raise crossbuf.Unsupported("only on Linux can a process be given an empty kernel cache")
    first, second = [], []
    for _ in range(effort.rounds):
        with TemporaryDirectory() as cache:
            first.append(_in_new_process(spec, cache))
            second.append(_in_new_process(spec, cache))
    return figures({"crossbuf": second, "first process": first})
