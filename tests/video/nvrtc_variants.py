"""Run as a module, it prints the PTX and the assembler's report of the commonest sampling kernels."""

import json

import numpy as np

from crossbuf._arrays.colour import Colour
from crossbuf._arrays.kernel import Dialect, source_code
from crossbuf._arrays.options import check_options
from crossbuf._arrays.plan import plan_transfer
from crossbuf._arrays.sample_kernel import specialise_sampling
from crossbuf._arrays.views import View
from crossbuf._arrays.yuv_plan import plan_yuv
from crossbuf._core.layout import c_strides, image_layout
from tests.arrays.nvrtc_variants import _compile

IMAGE = image_layout((1080, 1920, 4), "uint8")


def _dense(shape, dtype):
    return View(shape, c_strides(shape, np.dtype(dtype).itemsize), np.dtype(dtype))


def _options(**given):
    return check_options(IMAGE, False, None, None, None, None, **given)


def _nv12(writing, height=1080, width=1920, **options):
    planes = _dense((height, width), "u1"), _dense((height // 2, width // 2, 2), "u1")
    return plan_yuv(IMAGE, _options(**options), writing, planes, Colour("bt709", "limited", "left", 8))


def _tensor(writing, **options):
    return plan_transfer(IMAGE, _options(**options), writing, *_dense((3, 224, 224), "f4")[:3], False)


def sources(image=IMAGE):
    """With no `image`, the resource is linear memory."""
    plans = {
        "nv12 in": _nv12(True),
        "nv12 out": _nv12(False),
        "nv12 in, resized": _nv12(True, 720, 1280, resize="bilinear"),
        "nv12 out, resized": _nv12(False, 720, 1280, resize="bilinear"),
        "model input": _tensor(False, resize="bilinear", mean=(0.1, 0.2, 0.3), std=(1, 2, 3)),
        "model output": _tensor(True, resize="nearest"),
    }
    for name, plan in plans.items():
        (step,) = plan.passes
        starts = (0,) * (4 if "nv12" in name else 2)
        yield (
            name,
            source_code(specialise_sampling(step, Dialect(opencl=False), starts, image).macros, "sample.c"),
        )


if __name__ == "__main__":
    print(json.dumps({name: _compile(source) for name, source in sources()}))
