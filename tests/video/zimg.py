"""zimg's conversions between YUV planes and RGB, which are exact to a ten-thousandth of an 8-bit level."""

from functools import cache

import cffi
import numpy as np

_DECLARATIONS = """
typedef struct {
    unsigned version;
    struct { void *data; ptrdiff_t stride; unsigned mask; } plane[4];
} buffer;
typedef struct {
    unsigned version, width, height;
    int pixel_type;
    unsigned subsample_w, subsample_h;
    int color_family, matrix, transfer, primaries;
    unsigned depth;
    int range, field_parity, chroma_location;
    double active_region[4];
    int alpha;
} format;
typedef struct {
    unsigned version;
    int filter;
    double filter_a, filter_b;
    int filter_uv;
    double filter_a_uv, filter_b_uv;
    int dither, cpu;
    double peak_luminance;
    char approximate_gamma;
} parameters;
void zimg_image_format_default(format *, unsigned);
void zimg_graph_builder_params_default(parameters *, unsigned);
void *zimg_filter_graph_build(format *, format *, parameters *);
int zimg_filter_graph_get_tmp_size(void *, size_t *);
int zimg_filter_graph_process(void *, buffer *, buffer *, void *, void *, void *, void *, void *);
void zimg_filter_graph_free(void *);
"""
_VERSION, _BILINEAR, _RGB, _YUV, _WHOLE_PLANE = 0x204, 1, 1, 2, 0xFFFFFFFF
_TYPES = {"uint8": 0, "uint16": 1, "float32": 3}
_MATRICES = {"bt709": 1, "bt601": 6, "bt2020": 9}
_SITINGS = {"left": 0, "center": 1, "topleft": 2}
_ALIGNMENT = 64
ffi = cffi.FFI()
ffi.cdef(_DECLARATIONS)


@cache
def _library():
    return ffi.dlopen("libzimg.so.2")


def _aligned(shape, dtype):
    height, width = shape
    size = np.dtype(dtype).itemsize
    pitch = -(-width * size // _ALIGNMENT) * _ALIGNMENT
    block = np.zeros(height * pitch + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, block, -block.ctypes.data % _ALIGNMENT, (pitch, size))


def _side(planes, colour):
    """zimg's description of `planes`, which are RGB unless they have a `colour`."""
    form, buffer = ffi.new("format *"), ffi.new("buffer *", [_VERSION])
    _library().zimg_image_format_default(form, _VERSION)
    (form.height, form.width), form.pixel_type = planes[0].shape, _TYPES[planes[0].dtype.name]
    form.subsample_h, form.subsample_w = (
        int(a > b) for a, b in zip(*[p.shape for p in planes[:2]], strict=True)
    )
    form.color_family, form.matrix, form.range = _RGB, 0, 1
    if colour is not None:
        form.color_family, form.matrix = _YUV, _MATRICES[colour["matrix"]]
        form.range, form.chroma_location = (
            colour.get("range") == "full",
            _SITINGS[colour.get("siting", "left")],
        )
        form.depth = colour.get("bits") or 8 * planes[0].itemsize
    for index, plane in enumerate(planes):
        buffer.plane[index] = ffi.cast("void *", plane.ctypes.data), plane.strides[0], _WHOLE_PLANE
    return form, buffer


def _convert(given, given_colour, shapes, dtype, colour):
    zimg, sources = _library(), [_aligned(plane.shape, plane.dtype.name) for plane in given]
    for source, plane in zip(sources, given, strict=True):
        source[...] = plane
    targets = [_aligned(shape, dtype) for shape in shapes]
    (source_form, source), (target_form, target) = _side(sources, given_colour), _side(targets, colour)
    parameters, size = ffi.new("parameters *"), ffi.new("size_t *")
    zimg.zimg_graph_builder_params_default(parameters, _VERSION)
    parameters.filter = parameters.filter_uv = _BILINEAR
    graph = zimg.zimg_filter_graph_build(source_form, target_form, parameters)
    assert graph
    assert zimg.zimg_filter_graph_get_tmp_size(graph, size) == 0
    scratch = _aligned((1, size[0] + 1), np.uint8)
    work = ffi.cast("void *", scratch.ctypes.data)
    assert zimg.zimg_filter_graph_process(graph, source, target, work, *[ffi.NULL] * 4) == 0
    zimg.zimg_filter_graph_free(graph)
    return targets


def _padded(plane, size, chroma_size):
    """zimg takes no odd side that is subsampled, so such a picture gets its last row or column twice."""
    return np.pad(
        plane, [(0, full % 2 * (part < full)) for full, part in zip(size, chroma_size, strict=True)], "edge"
    )


def to_rgb(y, u, v, **colour):
    """As (H, W, 3) floats, which are not clamped. `colour` has the keywords of `crossbuf.YUV`."""
    even = _padded(y, y.shape, u.shape)
    rgb = _convert((even, u, v), colour, [even.shape] * 3, "float32", None)
    return np.stack(rgb, -1)[: y.shape[0], : y.shape[1]]


def to_yuv(rgb, chroma_size, bits, **colour):
    """Three planes of levels with `bits` bits, clamped and not rounded."""
    size = rgb.shape[:2]
    even = [_padded(rgb[..., channel].astype("float32"), size, chroma_size) for channel in range(3)]
    y, u, v = _convert(
        even, None, [even[0].shape, chroma_size, chroma_size], "float32", colour | {"bits": 32}
    )
    # What 0 and 1 are in levels is zimg's to say too: it converts these back from two levels of each plane.
    levels = np.array([[64, 192]], "uint16") << bits - 8
    known = _convert([levels] * 3, colour | {"bits": bits}, [(1, 2)] * 3, "float32", colour | {"bits": 32})
    (low, high), planes = levels[0].astype(float), (y[: size[0], : size[1]], u, v)
    return [
        np.clip(low + (plane.astype(float) - a) * (high - low) / (b - a), 0, 2**bits - 1)
        for plane, ((a, b),) in zip(planes, known, strict=True)
    ]
