"""Kernel variants, and the bytes of each load and store that a thread should make.

Run as a module, it prints each variant's PTX and the assembler's report, as JSON.
"""

import json
from typing import NamedTuple

import numpy as np
from cuda.bindings import nvrtc

from crossbuf._arrays.kernel import Dialect, source_code, specialise
from crossbuf._arrays.options import Options
from crossbuf._arrays.plan import plan_transfer
from crossbuf._core.layout import buffer_layout, c_strides, image_layout
from tests.standins.cuda.testing import ok

H, W = 1080, 1920
TEXEL = "texel"


class Variant(NamedTuple):
    call: str
    # "buffer", "image" (in linear memory) or "surface", then its shape and dtype.
    resource: tuple
    shape: tuple
    dtype: str
    loads: list
    stores: list
    options: Options = Options()
    start: int = 0

    def source(self):
        kind, *form = self.resource
        layout = (buffer_layout if kind == "buffer" else image_layout)(*form)
        dtype = np.dtype("u2" if self.dtype == "bfloat16" else self.dtype)
        array = (self.shape, c_strides(self.shape, dtype.itemsize), dtype, self.dtype == "bfloat16")
        (step,) = plan_transfer(layout, self.options, self.call == "write", *array).passes
        image = layout if kind == "surface" else None
        return source_code(specialise(step, Dialect(opencl=False), self.start, 0, image).macros)


LINEAR, SURFACE = ("image", (H, W, 4), "u1"), ("surface", (H, W, 4), "u1")
FLIP = Options(flip=True)
VARIANTS = {
    "planes in": Variant("write", LINEAR, (3, H, W), "f4", [16] * 3, [16]),
    "planes out": Variant("read", LINEAR, (3, H, W), "f4", [16], [16] * 3, FLIP),
    "floats in": Variant("write", LINEAR, (H, W, 3), "f4", [16] * 3, [16], FLIP),
    "floats out": Variant("read", LINEAR, (H, W, 3), "f4", [16], [16] * 3),
    "four floats in": Variant("write", LINEAR, (H, W, 4), "f4", [16], [4]),
    "rgb in": Variant("write", LINEAR, (H, W, 3), "u1", [4] * 3, [16]),
    "rgb out": Variant("read", LINEAR, (H, W, 3), "u1", [16], [4] * 3),
    "grey in": Variant("write", LINEAR, (H, W), "f4", [16], [16]),
    "half planes in": Variant("write", LINEAR, (3, H, W), "f2", [8] * 3, [16]),
    "half planes out": Variant("read", LINEAR, (3, H, W), "f2", [16], [8] * 3),
    "half planes from a surface": Variant("read", SURFACE, (3, H, W), "f2", [TEXEL] * 4, [8] * 3),
    "bfloat planes out": Variant("read", LINEAR, (4, H, W), "bfloat16", [16], [8] * 4),
    "flip alone": Variant("write", LINEAR, (H, W, 4), "u1", [16], [16], FLIP),
    "offset planes in": Variant("write", LINEAR, (3, H, W), "f4", [4] * 12, [16], start=4),
    "planes to a surface": Variant("write", SURFACE, (3, H, W), "f4", [4] * 12, [TEXEL] * 4),
    "planes from a surface": Variant("read", SURFACE, (3, H, W), "f4", [TEXEL] * 4, [16] * 3, FLIP),
    "flip to a surface": Variant("write", SURFACE, (H, W, 4), "u1", [4] * 4, [TEXEL] * 4, FLIP),
    "rgb from a surface": Variant("read", SURFACE, (H, W, 3), "u1", [TEXEL] * 4, [4] * 3),
    "half surface": Variant("write", ("surface", (H, W, 4), "f2"), (H, W, 4), "f4", [16], [TEXEL]),
    "signed surface": Variant("read", ("surface", (H, W), "i2"), (H, W), "f4", [TEXEL] * 4, [16]),
    "volume": Variant("write", ("surface", (8, 64, 64, 4), "f4"), (8, 64, 64, 4), "f2", [8], [TEXEL]),
    "doubles to halves": Variant("write", ("buffer", (W, 3), "f2"), (W, 3), "f8", [16], [4]),
    "longs out": Variant("read", ("buffer", (W,), "i4"), (W,), "i8", [8], [16]),
    "big-endian": Variant("write", ("buffer", (W,), "f4"), (W,), ">f4", [1] * 16, [16]),
    "past 4 GiB": Variant("write", ("buffer", (1 << 32,), "f4"), (1 << 32,), "f2", [8], [16]),
}


def _output(program, kind):
    output = bytearray(ok(getattr(nvrtc, f"nvrtcGet{kind}Size")(program)))
    ok(getattr(nvrtc, f"nvrtcGet{kind}")(program, output))
    return output.decode()


def _compile(source):
    program = ok(nvrtc.nvrtcCreateProgram(source.encode(), b"convert.cu", 0, [], []))
    options = [b"--gpu-architecture=sm_86", b"--fmad=false", b"--ptxas-options=-v"]
    (code,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = _output(program, "ProgramLog")
    assert code == 0, log
    return _output(program, "PTX"), log


if __name__ == "__main__":
    print(json.dumps({name: _compile(variant.source()) for name, variant in VARIANTS.items()}))
