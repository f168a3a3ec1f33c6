"""The extension's conversions give the bits of the NumPy path."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import crossbuf
from crossbuf._apis.cpu.context import HOST
from crossbuf._apis.cpu.memory import HostMemory
from crossbuf._arrays import native_convert, numpy_convert
from crossbuf._arrays.passes import OPAQUE, Pass, Side
from crossbuf._arrays.scalars import Scalar, Scaling
from crossbuf._arrays.strided import Operand
from crossbuf._core import native
from crossbuf._core.cdata import address
from crossbuf._core.layout import buffer_layout
from crossbuf._core.operations import new_cell
from crossbuf._core.program import execute

from . import reference

pytestmark = pytest.mark.skipif(os.environ.get("CROSSBUF_NATIVE") == "0", reason="the extension is off")

FORMS = re.findall(
    r"#define FORM (.*)", (Path(__file__).parents[2] / "src/native/conversion_forms.h").read_text()
)
# Around each number of texels that a vector loop, or the one after it, takes at once.
WIDTHS = [5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 48, 63, 64, 65, 100, 257]
SPECIAL_BITS = {
    2: [0x7C01, 0xFC01, 0x7DFF, 0x7E00, 0xFFFF, 0x0001, 0x83FF, 0x0400, 0x7BFF],
    4: [0x7F800001, 0xFF800001, 0x7FBFFFFF, 0x7FC00000, 0xFFFFFFFF, 0x00000001, 0x7F7FFFFF, 0xFF7FFFFF],
}


def draw_side(rng, extents, kind, channels, arrangement, backwards):
    """Arbitrary bytes, and a side within them that has gaps, flipped axes and any alignment."""
    dtype, channels = np.dtype(kind), int(channels)
    shape = (*extents, channels)
    order = list(range(len(shape)))
    if arrangement == "planar":
        order.insert(rng.integers(len(extents)), order.pop())
    strides, span, offset = [0] * len(shape), dtype.itemsize, int(rng.integers(5))
    for axis in reversed(order):
        in_a_row = axis == len(extents) - 1 or (axis == len(extents) and arrangement == "packed")
        span += 0 if in_a_row else int(rng.integers(1, 9))
        flipped = backwards if axis == len(extents) else not in_a_row and rng.random() < 0.3
        strides[axis] = -span if flipped else span
        offset += (shape[axis] - 1) * span * flipped
        span *= shape[axis]
    block = rng.integers(0, 256, span + 8, np.uint8)
    values = reference.sample(rng, shape, kind)
    if dtype.kind == "f":
        special = rng.random(shape) < 0.1
        values.view(f"u{dtype.itemsize}")[special] = rng.choice(SPECIAL_BITS[dtype.itemsize], special.sum())
    np.ndarray(shape, dtype, block, offset, strides)[...] = values
    return block, Side(Scalar.of(dtype), offset, tuple(strides[:-1]), channels, strides[-1])


def draw_scaling(rng, arithmetic, channels):
    def coefficient(*choices):
        numbers = tuple(rng.choice([*choices, rng.normal(), rng.normal() * 300], channels).tolist())
        return numbers if channels > 1 else numbers[0]

    multiply, add = coefficient(255, 127.5, -1, 1e30), coefficient(0, 0, -0.0, 1)
    return {
        "cast": None,
        "scaled": Scaling(coefficient(0, -0.0, -1), 1, multiply, add),
        "normalized": Scaling(0, 255, multiply, add),
        "divided": Scaling(coefficient(0, -1), coefficient(255, 3), multiply, add),
    }[arithmetic]


def draw_pass(rng, form):
    """A pass that only `form` can serve, and the bytes of its array and its resource."""
    *sides, lanes, arithmetic = form.split(", ")
    lanes = tuple(OPAQUE if lane == "x" else int(lane) for lane in lanes)
    writing, backwards = (rng.random(2) < (0.5, 0.3)).tolist()
    extents = (*rng.integers(2, 4, rng.integers(0, 5)).tolist(), int(rng.choice(WIDTHS)))
    # Such a pass would count as one of a single channel, unless its channels differ in their scaling.
    uniform = sides[1] == "1" or (rng.random() < 0.3 and sides[1:3] != sides[4:6])
    scaling = draw_scaling(rng, arithmetic, 1 if uniform else len(lanes))
    theirs, ours = (sides[:3], sides[3:]) if writing else (sides[3:], sides[:3])
    array_block, array = draw_side(rng, extents, *theirs, backwards)
    resource_block, resource = draw_side(rng, extents, *ours, False)
    if backwards:
        lanes = tuple(x if x == OPAQUE else array.channels - 1 - x for x in lanes) if writing else lanes[::-1]
    # NumPy's path relies on a byte's alpha being full.
    opaque = {"u1": 0xFF, "f2": 0x3C00}.get(sides[3], 0x3F800000)
    return Pass(extents, array, resource, writing, lanes, scaling, opaque), array_block, resource_block


@pytest.fixture(params=["best", "portable"])
def offered(request, monkeypatch):
    """The variants of one instruction set, and no others."""
    conversions = native.extension.conversions
    prefix = "avx2_" if request.param == "best" and any("avx2" in x for x in conversions) else "portable_"
    chosen = {name: function for name, function in conversions.items() if name.startswith(prefix)}
    monkeypatch.setattr(native.extension, "conversions", chosen)
    return {name.removeprefix(prefix): function for name, function in chosen.items()}


def test_every_variant_gives_numpys_bytes_and_touches_no_others(offered):
    rng = np.random.default_rng(14)
    assert len(FORMS) > 50
    for form in FORMS:
        ran = set()
        for _ in range(8 * int(os.environ.get("EXAMPLES_FACTOR", 1))):
            step, *blocks = draw_pass(rng, form)
            expected = [block.copy() for block in blocks]
            numpy_convert.convert(step, *(block.ctypes.data for block in expected))
            call = native_convert.converting(step, *(new_cell(block.ctypes.data) for block in blocks))
            call.function(*call.arguments)
            ran.add(address(call.function))
            assert all(map(np.array_equal, blocks, expected)), (form, step)
        assert offered[form.replace(", ", "_")] in ran


@pytest.fixture
def without_numpy(monkeypatch):
    monkeypatch.setattr(numpy_convert, "convert", lambda step, *_: pytest.fail(f"NumPy ran {step}"))


def test_halves_have_numpys_bits(offered, without_numpy):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    # Each float's bits that a half keeps, with those below them at and beside a tie.
    floats = (np.arange(1 << 19, dtype=np.uint32)[:, None] << 13) + np.uint32([0, 1, 0xFFF, 0x1000, 0x1001])
    for given, dtype in ((halves, np.float32), (floats.view(np.float32), np.float16)):
        with crossbuf.buffer(given.shape, dtype, home="cpu") as buffer, np.errstate(all="ignore"):
            buffer.write(given)
            assert buffer.native.tobytes() == given.astype(dtype).tobytes()


H, W = 6, 40
NORMAL = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
EVERYDAY = [
    *(
        (4, "u1", shape, dtype, {"flip": True})
        for shape in ((H, W, 4), (H, W, 3), (3, H, W), (4, H, W))
        for dtype in ("u1", "f4", "f2")
    ),
    *((4, "u1", (H, W, len(order)), dtype, {"order": order}) for order in ("bgr", "bgra") for dtype in "Bf"),
    *((4, "u1", (3, H, W), dtype, {"order": "bgr", **NORMAL}) for dtype in ("f4", "f2")),
    (4, "u1", (H, W, 3), "f4", NORMAL),
    (4, "u1", (3, 2, 30), "f4", {"region": np.s_[1:3, 5:35], "value_range": (-1, 1)}),
    (4, "u1", (4, 3, H // 2, W // 2), "f4", {"tiles": (2, 2)}),
    (3, "u1", (3, H, W), "f4", {}),
    (3, "u1", (H, W, 3), "u1", {"order": "bgr"}),
    (4, "f4", (3, H, W), "f4", {}),
    (4, "f4", (3, H, W), "f4", NORMAL),
    (4, "f2", (3, H, W), "f4", {}),
]


@pytest.mark.parametrize("channels, stored, shape, dtype, options", EVERYDAY)
def test_everyday_calls_are_native(monkeypatch, channels, stored, shape, dtype, options):
    rng = np.random.default_rng(0)
    given, before = reference.sample(rng, shape, dtype), reference.sample(rng, (H, W, channels), stored)

    def there_and_back():
        with crossbuf.image(before.shape, stored, home="cpu") as image:
            image.native[...] = before
            image.write(given, **options)
            return image.native.tobytes(), image.read(np.zeros_like(given), **options).tobytes()

    with monkeypatch.context() as patch:
        patch.setattr(native.extension, "conversions", {})
        expected = there_and_back()
    monkeypatch.delattr(numpy_convert, "convert")
    assert there_and_back() == expected


def test_a_compiled_pass_follows_a_mapping_that_moves(without_numpy):
    values, layout = np.arange(8, dtype=np.float32), buffer_layout(8, np.float16)
    mappings = np.zeros((3, layout.nbytes), np.uint8)
    memory, operand = HostMemory(HOST, layout, mappings[0]), Operand(None)
    operand.address[()] = values.ctypes.data
    step = Pass((8,), Side(Scalar("f", 4), 0, (4,)), Side(Scalar("f", 2), 0, (2,)), writing=True)
    operations = HOST.converter.emit_pass(step, operand, memory, None)
    for mapping in mappings[1:]:
        memory.replace_with(HostMemory(HOST, layout, mapping))
        execute(operations)
    assert mappings.view(np.float16).tolist() == [[0] * 8, values.tolist(), values.tolist()]
