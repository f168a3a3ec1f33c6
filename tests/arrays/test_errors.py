"""Each refusal names its cause, and changes nothing."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from .rigs import on

pytestmark = on("numpy")

RESOURCES = {
    "rgba": ("image", np.full((3, 3, 4), 7, "u1")),
    "rg": ("image", np.full((2, 5, 2), 7, "u1")),
    "layers": ("image", np.full((2, 3, 3, 4), 7, "u1")),
    "integer image": ("image", np.full((2, 5), 7, "i4")),
    "floats": ("buffer", np.full((2, 5), 7, "f4")),
    "integers": ("buffer", np.full((2, 5), 7, "i4")),
    "flags": ("buffer", np.ones((2, 5), bool)),
    "scalar": ("buffer", np.array(7, "f4")),
    "structures": ("buffer", np.ones(2, [("a", "f4", 3), ("b", "u1")])),
}
RGBA, FLOATS = np.zeros((3, 3, 4), "f4"), np.zeros((2, 5), "f4")

BOTH_WAYS = [
    ("rgba", np.zeros((4, 5, 4)), {}, ValueError, r"\(4, 5, 4\) does not fit shape \(3, 3, 4\)"),
    ("rgba", np.zeros((3, 3, 2)), {}, ValueError, r"\(3, 3, 2\) does not fit"),
    ("rgba", np.zeros((2, 3, 3, 4)), {}, ValueError, "does not fit"),
    ("rgba", np.zeros(36), {}, ValueError, "does not fit"),
    ("rgba", np.zeros(()), {}, ValueError, "does not fit"),
    ("rgba", np.zeros((3, 3, 3)), {}, ValueError, 'channels="first" or channels="last"'),
    ("rgba", RGBA, {"channels": "first"}, ValueError, "with its channels first"),
    ("rgba", RGBA, {"channels": "middle"}, ValueError, "not 'middle'"),
    ("rgba", RGBA, {"region": np.s_[:2]}, ValueError, r"does not fit shape \(2, 3, 4\)"),
    ("rgba", np.zeros((3, 3)), {"region": np.s_[:, :, :3]}, ValueError, "does not fit"),
    ("rgba", RGBA, {"region": [0, 1]}, TypeError, "tuple of slices"),
    ("rgba", RGBA, {"region": np.s_[:, None]}, TypeError, "tuple of slices"),
    ("rgba", RGBA, {"region": True}, TypeError, "tuple of slices"),
    ("rgba", RGBA, {"region": 3}, IndexError, r"index 3 is outside axis 0 of shape \(3, 3, 4\)"),
    ("rgba", RGBA, {"region": np.s_[:1.5]}, TypeError, "integers"),
    ("rgba", RGBA, {"region": np.s_[::0]}, ValueError, "zero"),
    ("rgba", RGBA, {"region": np.s_[:, :, :, :]}, ValueError, "4 slices"),
    ("rgba", RGBA, {"field": "a"}, ValueError, "no field 'a': its dtype is uint8"),
    ("rgba", RGBA, {"value_range": 1}, TypeError, "pair of numbers"),
    ("rgba", RGBA, {"value_range": "01"}, TypeError, "pair of numbers"),
    ("rgba", RGBA, {"value_range": (0, 1, 2)}, TypeError, "pair of numbers"),
    ("rgba", RGBA, {"value_range": (1, 1)}, ValueError, "two different numbers"),
    ("rgba", RGBA, {"value_range": (0, np.nan)}, ValueError, "two different numbers"),
    ("rgba", RGBA, {"value_range": (1e39, 1e39 + 1e29)}, ValueError, "within"),
    ("rgba", RGBA.astype("u2"), {}, TypeError, r"value_range=\(0, 255\) or value_range=\(0, 65535\)"),
    ("rgba", RGBA.astype("c8"), {}, TypeError, "cannot convert complex64"),
    ("rgba", np.zeros((8, 8, 3)), {}, ValueError, r"could be \(3, 3, 4\) or \(4, 3, 3\).*resize="),
    ("rg", np.zeros((5, 2, 2)), {}, ValueError, 'axes="WHC"'),
    ("floats", np.zeros(10), {}, ValueError, "Reshape it"),
    ("floats", np.zeros(39, "u1"), {}, ValueError, "40 flat bytes"),
    *(
        ("rgba", RGBA, {"order": bad}, ValueError, "four letters")
        for bad in ("rgbr", "yuv", "x", "", "rgbax", 3)
    ),
    ("rgba", RGBA, {"order": "bgr"}, ValueError, 'does not fit .* with order="bgr"'),
    ("rgba", RGBA, {"order": "bgr", "region": np.s_[..., :3]}, ValueError, "region that picks"),
    ("rg", np.zeros((2, 5, 3)), {"order": "bgr"}, ValueError, 'whose channels are "rg"'),
    *(("floats", FLOATS, {name: 1}, ValueError, "images only") for name in ("order", "std", "axes", "tiles")),
    ("rgba", RGBA, {"std": (1, 0, 1, 1)}, ValueError, "cannot be zero"),
    ("rgba", RGBA, {"mean": np.nan}, ValueError, "numbers within"),
    *(("rgba", RGBA, {"mean": bad}, TypeError, "is a number") for bad in ("1", [], [1] * 5, [1, [2]], 1j)),
    ("rgba", RGBA, {"mean": (1, 2, 3)}, ValueError, '3 values, and the array has 4 channels.*order="rgb"'),
    ("rgba", RGBA.astype("u1"), {"mean": 1}, TypeError, "arrays of floats"),
    *(("rgba", RGBA, {"axes": bad}, ValueError, "names each axis") for bad in ("HHC", "XYC", "", (0, 1, 2))),
    ("rgba", RGBA, {"axes": "NWC"}, ValueError, "at least H, W"),
    ("rgba", RGBA, {"axes": "CHW"}, ValueError, 'with axes="CHW"'),
    ("rgba", np.zeros((2, 3, 3, 4)), {"axes": "NHWC"}, ValueError, r"could be \(1, 3, 3, 4\)"),
    ("rgba", RGBA, {"axes": "HWC", "channels": "last"}, ValueError, "does not go with channels="),
    *(
        ("rgba", RGBA, {"tiles": bad}, ValueError, "does not divide 3 x 3")
        for bad in ((2, 1), (0, 1), (1, -1))
    ),
    *(("rgba", RGBA, {"tiles": bad}, TypeError, "pair of integers") for bad in (3, (1, 1, 1), (1.0, 1))),
    ("rgba", RGBA, {"tiles": (3, 1)}, ValueError, r"does not fit shape \(3, 1, 3, 4\)"),
    ("layers", RGBA, {"tiles": (1, 1)}, ValueError, "one layer"),
    ("rg", FLOATS, {}, ValueError, "does not fit"),
    ("integer image", FLOATS, {"value_range": (0, 1)}, ValueError, "normalised and float images only"),
    ("floats", FLOATS, {"value_range": (0, 1)}, ValueError, "normalised and float images only"),
    ("floats", FLOATS, {"channels": "last"}, ValueError, "images only"),
    ("floats", FLOATS.T, {}, ValueError, r"\(5, 2\) does not fit shape \(2, 5\)"),
    *(
        ("floats", FLOATS.astype(dtype), {}, TypeError, "cannot convert")
        for dtype in ("O", "U3", "c8", "M8[s]")
    ),
    ("floats", FLOATS.tolist(), {}, TypeError, "This list is no array"),
    ("floats", np.ma.masked_array(FLOATS, True), {}, TypeError, "masked"),
    ("scalar", np.zeros(()), {"flip": True}, ValueError, "no rows to flip"),
    ("structures", np.zeros(2), {}, TypeError, "field="),
    ("structures", np.zeros(2), {"field": "c"}, ValueError, "its fields are a, b"),
    ("structures", np.zeros(2, [("a", "f4", 2), ("b", "u1")]), {}, ValueError, "does not fit"),
]
WRITING = [
    ("integers", FLOATS, {}, TypeError, "Casting float32 to int32"),
    ("integer image", FLOATS, {}, TypeError, "Casting float32 to int32"),
    ("flags", FLOATS.astype("u1"), {}, TypeError, "Casting uint8 to bool"),
    ("structures", np.zeros(2, [("a", "f4", 3), ("b", "f4")]), {}, TypeError, "Casting float32 to uint8"),
]
READING = [
    ("floats", FLOATS.astype("i8"), {}, TypeError, "Casting float32 to int64"),
    ("rgba", RGBA.astype("i4"), {"value_range": (0, 9)}, TypeError, "8- or 16-bit integers, not int32"),
    ("floats", np.broadcast_to(FLOATS, (2, 5)), {}, ValueError, "read-only"),
    ("floats", as_strided(FLOATS, (2, 5), (0, 4)), {}, ValueError, "elements overlap"),
    ("floats", as_strided(FLOATS, (2, 5), (4, 4)), {}, ValueError, "elements overlap"),
]


@pytest.mark.parametrize(
    "call, name, array, options, error, cause",
    [*(("write", *case) for case in BOTH_WAYS + WRITING), *(("read", *case) for case in BOTH_WAYS + READING)],
)
def test_refusal(rig, call, name, array, options, error, cause):
    kind, contents = RESOURCES[name]
    held, before = getattr(rig, kind)(contents), np.array(array)
    with pytest.raises(error, match=cause):
        getattr(held.it, call)(array, **options)
    assert held.fetch().tobytes() == contents.tobytes()
    assert np.array(array).tobytes() == before.tobytes()
