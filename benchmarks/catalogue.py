"""This folder's benchmarks and their goals. Their modules are imported only in the worker."""

import itertools
import pkgutil
import time
from functools import partial

import crossbuf
from crossbuf._cli.bench.measure import UHD, Benchmark, Frame, Goal
from crossbuf._cli.bench.transfers import GROUP, HOST_GOAL
from crossbuf._cli.machine import api_of

BY_HAND, NVIDIA = "Beside the same calls by hand", "NVIDIA"
VIDEO, VIEWER = "Video", "The viewer"
LATE = "the time allowed ran out before its turn"


def unless_late(deadline, measure, effort):
    if time.time() > deadline:
        raise crossbuf.Unsupported(LATE)
    return measure(effort)


def _measure(name, *arguments):
    try:
        function = pkgutil.resolve_name(f"{__package__}.{name}")
    except ModuleNotFoundError as error:
        raise crossbuf.Unsupported(f"{error.name} is not installed") from error
    return function(*arguments)


def by_hand(machine, effort):
    blocks = {
        ("opengl", "cpu", "mapped"): ("cpu_block", "CPU `access` block on a GL buffer", 1.5),
        ("opengl", "opencl", "mapped"): ("opencl_block", "OpenCL `access` block on a GL buffer", 1.1),
        ("vulkan", "opengl", "external"): ("vulkan_block", "Vulkan to GL hand-over", 1.1),
    }
    for case in machine.routes:
        if block := blocks.get((api_of(case.home), api_of(case.guest), case.route)):
            function, work, bound = block
            measure = partial(_measure, f"by_hand:{function}", case)
            yield Benchmark(f"by-hand/{case.home}/{case.guest}", BY_HAND, work, measure, Goal(bound))
    frame = effort.frames[0]
    for case in machine.pairs:
        if (api_of(case.home), api_of(case.guest)) == ("opengl", "cpu"):
            for call in ("write", "read"):
                measure = partial(_measure, "textures:plain", case, frame, call)
                work = f"{frame} RGBA8 `{call}`, nothing to convert"
                yield Benchmark(f"moderngl/{call}", GROUP, work, measure, Goal(1.05))
            for name, work, function, options, goal in (
                ("buffer", "1 KiB buffer `write` from NumPy", "buffer", [False], Goal(2.5)),
                ("dynamic", "1 KiB dynamic buffer `write` from NumPy", "buffer", [True], None),
                ("texture", "64x64 RGBA8 `write` from torch", "texture", [], Goal(2)),
                ("first-use", "`share`, one 64x64 RGBA8 `write` and `close`", "first_use", [], None),
            ):
                measure = partial(_measure, f"small:{function}", case, *options)
                yield Benchmark(f"moderngl/small-{name}", GROUP, work, measure, goal)


def conversions(machine, effort):
    frame, planes = effort.frames[0], "channels-first float32 RGB"
    for case in machine.pairs:
        if (api_of(case.home), api_of(case.guest)) == ("opengl", "cpu"):
            for call, preposition in (("write", "from"), ("read", "into")):
                measure = partial(_measure, "conversions:beside_numpy", case, frame, call)
                work = f"{frame} {planes} `{call}` {preposition} torch"
                yield Benchmark(f"convert-torch/{call}", GROUP, work, measure, HOST_GOAL)
            measure = partial(_measure, "conversions:beside_torch", case, Frame(64, 64))
            yield Benchmark(
                "convert-torch/small", GROUP, f"64x64 {planes} `write` from torch", measure, Goal(1)
            )


def video(machine, effort):
    frame = effort.frames[0]
    tensor = f"{frame} texture to a normalised 224x224 tensor"
    for case in machine.pairs:
        guest = api_of(case.guest)
        if api_of(case.home) != "opengl" or guest not in ("cpu", "opencl"):
            continue
        nv12 = f"{frame} NV12 into a texture from {'NumPy' if guest == 'cpu' else case.guest}"
        rows = [
            ("nv12_beside_pyav", VIDEO, nv12, Goal(1.2, faster=True)),
            ("nv12_beside_others", VIDEO, f"{nv12}, beside the quickest coarser converters", None),
        ]
        if guest == "cpu":
            rows += [
                ("input_beside_torch", VIDEO, tensor, Goal(3, faster=True)),
                ("input_beside_bytes", VIDEO, f"{tensor}, beside resizing in 8 bits", None),
                ("nv12_memory", "Memory", f"Peak of {nv12}", Goal(0.25)),
                ("input_memory", "Memory", f"Peak of a {tensor}", Goal(0.25)),
            ]
        for function, group, work, goal in rows:
            name = f"video/{function.replace('_', '-')}/{case.home}/{case.guest}"
            yield Benchmark(name, group, work, partial(_measure, f"video:{function}", case, frame), goal)


def viewer(machine, effort):
    if not machine.pairs:
        return
    frame = effort.frames[0]
    for place in ("window", "notebook"):
        measure, work = partial(_measure, f"viewer:{place}", frame), f"`show` {frame} in a {place}, in a loop"
        yield Benchmark(f"viewer/{place}", VIEWER, work, measure, Goal(1.2))
    for what, bound in (("memory", 1.02), ("descriptors", 1)):
        work = f"{what.capitalize()} after {effort.many:,} dropped windows, with the collector off"
        yield Benchmark(
            f"viewer/{what}", VIEWER, work, partial(_measure, "viewer:dropped", what), Goal(bound)
        )


def _cameras(case, name, group):
    for kind, converted in (("RGBA8", False), ("channels-first float32", True)):
        measure = partial(_measure, "batches:cameras", case, converted) if case else _no_cuda
        work = f"64 textures of 84x84 into one {kind} batch on {api_of(case.guest) if case else 'cuda'}"
        yield Benchmark(f"{name}/{'converted' if converted else 'plain'}", group, work, measure, Goal(2))


def batches(machine, effort):
    for case in machine.pairs:
        if api_of(case.home) == "opengl" and api_of(case.guest) in ("cpu", "opencl"):
            yield from _cameras(case, f"cameras/{case.guest}", GROUP)


def observations(machine, effort):
    """Each has a process of its own, since MuJoCo makes a context of its own current."""
    if not any(api_of(case.home) == "opengl" for case in machine.pairs):
        return
    for name, frame, effects, goal in (
        ("plain", Frame(224, 224), False, Goal(1.5, faster=True)),
        ("small", Frame(64, 84), False, None),
        ("effects", Frame(224, 224), True, None),
    ):
        work = (
            f"MuJoCo's {frame} colour and depth into a batch, with{'' if effects else 'out'} shadows and MSAA"
        )
        measure = partial(_measure, "observations:observation", frame, effects)
        yield Benchmark(f"observation/{name}", GROUP, work, measure, goal, fresh=True)


def nvidia(machine, effort):
    """Listed on any machine, so that a report says what it lacks."""
    found = (case for case in machine.pairs if (api_of(case.home), api_of(case.guest)) == ("opengl", "cuda"))
    case = next(found, None)
    directions = {"write": "Tensor to texture", "read": "Framebuffer to tensor"}
    for frame in effort.frames:
        rows = []
        for call, work in directions.items():
            goal = Goal(30, faster=True) if frame == UHD else None
            rows.append(("plain", (call,), f"{work}, RGBA8, beside the host round trip", goal))
        for call, work in directions.items():
            peers = "torchgl, Warp, `cuda.core` and `cuda-bindings`"
            goal = Goal(1.5, faster=True)
            rows.append(("converted", (call,), f"{work}, channels-first float32, beside {peers}", goal))
        rows.append(("block", (), "`access` block, beside raw map and unmap", Goal(1.1)))
        for kind in ("buffer", "image"):
            work = f"`write` to a GL {kind}: the planned one of `registered` and `external`, beside the other"
            rows.append(("planner", (kind,), work, Goal(1)))
        for function, options, work, goal in rows:
            measure = partial(_measure, f"nvidia:{function}", case, frame, *options) if case else _no_cuda
            name = "/".join(("nvidia", function, *options, str(frame)))
            yield Benchmark(name, NVIDIA, f"{frame}: {work}", measure, goal)

    def kernels(function, *arguments):
        return partial(_measure, f"cuda_kernels:{function}", case, *arguments) if case else _no_cuda

    for memory, call, dtype in itertools.product(("linear", "surface"), directions, ("float32", "float16")):
        work = f"The {memory} kernel of a channels-first {dtype} `{call}`, beside a copy of as many bytes"
        measure = kernels("kernel", effort.frames[0], memory, call, dtype)
        yield Benchmark(
            f"nvidia/kernel/{memory}/{call}/{dtype}", NVIDIA, work, measure, Goal(0.8, faster=True)
        )
    work = "Host time of a converting `write`, beside its driver calls through `cuda-bindings`"
    yield Benchmark("nvidia/host-time", NVIDIA, work, kernels("host_time", Frame(64, 64)), Goal(1))
    yield from _cameras(case, "nvidia/cameras", NVIDIA)

    frame = effort.frames[0]
    for function, work, bound in (
        ("nv12", "NV12 into a texture, beside a download, PyAV and an upload", 1.2),
        ("model_input", "Texture to a normalised 224x224 tensor, beside a read and torch", 3),
    ):
        measure = partial(_measure, f"nvidia_video:{function}", case, frame) if case else _no_cuda
        name = f"nvidia/video/{function.replace('_', '-')}"
        yield Benchmark(name, NVIDIA, f"{frame}: {work}", measure, Goal(bound, faster=True))


def _no_cuda(effort):
    raise crossbuf.Unsupported("no pair of OpenGL and CUDA was found or chosen")
