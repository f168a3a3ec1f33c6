"""The extension's variants of the sampling kernel, against the NumPy path."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import crossbuf
from crossbuf._arrays import native_convert, native_sample
from tests.arrays.rigs import on

from .pictures import Placed, assert_close, noise, random_planes, video

pytestmark = pytest.mark.skipif(os.environ.get("CROSSBUF_NATIVE") == "0", reason="the extension is off")

FORMS = re.findall(
    r"#define FORM (.*)", (Path(__file__).parents[2] / "src/native/sampling_forms.h").read_text()
)
# The array's size and the image's: around a vector's length, a run's and a chunk's.
SIZES = [
    ((5, 7), (6, 33)),
    ((8, 65), (5, 9)),
    ((5, 513), (7, 2051)),
    ((6, 2049), (5, 1026)),
    ((5, 5), (5, 3000)),
]


def transfer(rig, form, size, image_size, backwards):
    """What a call that suits `form` leaves in its target."""
    *sides, _, work = form.split(", ")
    writing = sides[2] != "packed"
    (dtype, _, arrangement), (_, channels, _) = (sides[:3], sides[3:]) if writing else (sides[3:], sides[:3])
    options = {"flip": backwards, "resize": None if work == "same_size" else work}
    image = rig.image(noise((*(image_size if options["resize"] else size), int(channels)), "uint8"))
    if arrangement == "strided":
        array = Placed(rig, noise((3, *size), dtype), padding=1, start=int(backwards))
        options |= {
            "order": "bgr" if backwards else "rgb",
            "value_range": (0, 200) if dtype == "u1" else None,
        }
        options |= {"mean": (0.1, 0.2, 0.3), "std": (0.5, 0.6, 0.7)} if dtype == "f4" else {}
    else:
        planes, paired = random_planes(size, "420", dtype), arrangement == "pairs"
        array = video(
            rig, *planes, paired=paired, padding=1, matrix="bt709", siting="center" if backwards else "left"
        )
        if arrangement == "apart":
            mirrored = (plane.it[:, ::-1] for plane in array.placed)
            array = array._replace(it=crossbuf.YUV(*mirrored, matrix="bt601"))
    (image.it.write if writing else image.it.read)(array.it, **options)
    return [image.fetch()] if writing else [array.fetch()] if arrangement == "strided" else array.fetch()


@on("numpy")
@pytest.mark.parametrize("form", FORMS)
def test_a_variant_serves_its_form_and_agrees_with_numpy(rig, monkeypatch, form):
    name, found = form.replace(", ", "_"), []

    def only_this(wanted):
        found.append(wanted == name and native_convert.find_variant(name))
        return found[-1]

    for index, sizes in enumerate(SIZES):
        monkeypatch.setattr(native_sample, "find_variant", only_this)
        got = transfer(rig, form, *sizes, index % 2 == 1)
        assert found.pop()
        monkeypatch.setattr(native_sample, "find_variant", lambda wanted: None)
        for ours, numpys in zip(got, transfer(rig, form, *sizes, index % 2 == 1), strict=True):
            # The sums are made in another order, so a value halfway between two levels may go either way.
            assert_close(ours, numpys, 1e-4 if ours.dtype.kind == "f" else 1)
            assert ours.dtype.kind == "f" or np.mean(ours != numpys) < 0.03
