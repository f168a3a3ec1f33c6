"""The driver calls of a warm hand-over are data, which an executor can make without Python."""

from importlib.metadata import distribution

import pytest

from crossbuf._apis.cuda.driver import SIGNATURES
from tests.bindings.headers import refuted, signature_claim
from tests.support.party import pattern
from tests.support.stage import Case


def last_program(scene):
    return scene.resource._state.ownership.program


def operations(program):
    return [step for part in (program.entry, program.exit) for step in (*part.checks, *part.operations)]


def is_drivers(call):
    return hasattr(call.function, "driver_function")


def in_python(program):
    return {
        f"{step.context.api} {step.text}"
        for step in operations(program)
        if any(hasattr(call.function, "__code__") for call in step.calls if not is_drivers(call))
    }


@pytest.mark.parametrize("mode", ["read", "readwrite", "overwrite"])
@pytest.mark.parametrize("kind", ["mutable-buffer", "mutable-image"])
def test_a_cuda_block_makes_its_driver_calls_as_data(cuda_standin, stage, kind, mode):
    scene = stage.scene(Case("opengl", "cuda", kind))
    with scene.access(mode):
        pass
    assert in_python(last_program(scene)) == {"cuda join the queues that were given the array"}


def test_opengl_copies_a_texture_as_data(stage):
    scene = stage.scene(Case("opengl", "cpu", "mutable-image"))
    with scene.access():
        pass
    assert sum(step.text.startswith("copy") for step in operations(last_program(scene))) == 2
    assert in_python(last_program(scene)) == set()


def test_two_cuda_programs_share_no_cell(cuda_standin, stage):
    """Threads may run them at once, and one would read the answer that the driver gave the other."""
    addresses = []
    for _ in range(2):
        scene = stage.scene(Case("cuda", "cuda-stream"))
        scene.resource.write(scene.guest.new(pattern(1)), flip=True)
        calls = [
            call for step in operations(last_program(scene)) for call in (step.make_current, *step.calls)
        ]
        addresses.append({call.cell.ctypes.data for call in calls if call and call.cell is not None})
    assert all(addresses) and not set.intersection(*addresses)


def wrong_signatures(signatures):
    header = next(file for file in distribution("nvidia-cuda-runtime").files if file.name == "cuda.h")
    claims = {name: signature_claim(f"cu{name}", signature) for name, signature in signatures.items()}
    return refuted([header.locate()], claims)


def test_cudas_signatures_match_its_header():
    assert wrong_signatures(SIGNATURES) == set()


def test_a_wrong_signature_is_noticed():
    planted = {
        "StreamQuery": "int(unsigned)",
        "EventRecord": "int(uintptr_t)",
        "CtxPopCurrent": "void(void *)",
    }
    assert wrong_signatures(planted) == set(planted)
