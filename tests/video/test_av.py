"""PyAV's frames as they are, and a clip through its encoder and decoder."""

import io
import os
import warnings
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

import crossbuf
from tests.arrays.rigs import on

from . import zimg
from .pictures import assert_close, noise, random_planes

pytestmark = pytest.mark.filterwarnings("error")
BT709, BT601, BT2020, FULL = 1, 6, 9, 2
SIZE = HEIGHT, WIDTH = 18, 26
# Each with the planar format that FFmpeg can repack it from without changing a sample.
PLANAR_FORMS = {
    **dict.fromkeys(["yuv420p", "nv12", "nv21"], "yuv420p"),
    **dict.fromkeys(["yuv422p", "nv16", "yuyv422", "yvyu422", "uyvy422"], "yuv422p"),
    **dict.fromkeys(["yuv444p", "nv24", "nv42"], "yuv444p"),
    **dict.fromkeys(["yuv420p10le", "yuv420p10be", "p010le"], "yuv420p10le"),
    **dict.fromkeys(["yuv422p10le", "p210le"], "yuv422p10le"),
    "yuv440p": "yuv440p",
    "p016le": "yuv420p16le",
    "yuv444p12le": "yuv444p12le",
}


def planes_of(frame):
    dtype = np.dtype(np.uint8 if frame.format.components[0].bits == 8 else np.uint16)
    return [np.ndarray((p.height, p.width), dtype, p, 0, (p.line_size, dtype.itemsize)) for p in frame.planes]


def random_frame(name, size=SIZE, colorspace=BT709):
    frame = av.VideoFrame(size[1], size[0], name)
    frame.colorspace = colorspace
    for seed, plane in enumerate(planes_of(frame)):
        plane[...] = noise(plane.shape, plane.dtype, seed, 2 ** frame.format.components[0].bits - 1)
    return frame


def written(rig, frame, **options):
    image = rig.image(np.zeros((frame.height, frame.width, 3), np.float32))
    image.it.write(frame, **options)
    return image.fetch()


@pytest.mark.parametrize("name", PLANAR_FORMS)
@on("numpy")
def test_each_format_both_ways(rig, name):
    planar = random_frame(PLANAR_FORMS[name])
    bits, frame = planar.format.components[0].bits, planar.reformat(format=name)
    assert_close(written(rig, frame), zimg.to_rgb(*planes_of(planar), matrix="bt709", bits=bits), 1e-5)

    rgb = noise((*SIZE, 3), "float32")
    assert rig.image(rgb).it.read(out=frame) is frame
    got = planes_of(frame.reformat(format=planar.format.name))
    for plane, wanted in zip(got, zimg.to_yuv(rgb, got[1].shape, bits, matrix="bt709"), strict=True):
        assert_close(plane, wanted, 0.6)


@pytest.mark.parametrize(
    ("name", "colorspace", "color_range", "colour"),
    [
        ("yuv420p", BT601, 1, {"matrix": "bt601"}),
        ("yuv420p", 5, 0, {"matrix": "bt601"}),
        ("yuv420p", BT709, FULL, {"matrix": "bt709", "range": "full"}),
        ("yuv420p", BT2020, 1, {"matrix": "bt2020"}),
        ("yuvj420p", 5, 0, {"matrix": "bt601", "range": "full", "siting": "center"}),
    ],
)
@on("numpy")
def test_the_tags_are_followed_at_an_odd_size(rig, name, colorspace, color_range, colour):
    frame = random_frame(name, (17, 25), colorspace)
    frame.color_range = color_range
    assert_close(written(rig, frame), zimg.to_rgb(*planes_of(frame), **colour), 1e-5)


@on("numpy")
def test_an_untagged_stream_gets_ffmpegs_matrix_and_one_warning(rig):
    image, frames = (
        rig.image(np.zeros((*SIZE, 3), np.uint8)),
        [av.VideoFrame(WIDTH, HEIGHT) for _ in range(3)],
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for frame in frames:
            for plane, level in zip(planes_of(frame), (120, 90, 170), strict=True):
                plane[...] = level
            image.it.write(frame)
    assert [("BT.601" in str(warning.message), warning.filename) for warning in caught] == [(True, __file__)]
    assert_close(image.fetch(), frames[0].to_ndarray(format="rgb24").astype(float), 2)


@on("numpy")
def test_a_frame_whose_rows_run_backwards(rig):
    frame, graph = random_frame("yuv420p"), av.filter.Graph()
    source = graph.add_buffer(width=WIDTH, height=HEIGHT, format="yuv420p", time_base=1)
    graph.link_nodes(source, graph.add("vflip"), graph.add("buffersink")).configure()
    graph.push(frame)
    flipped = graph.pull()
    flipped.colorspace = BT709
    assert flipped.planes[0].line_size < 0
    assert_close(written(rig, flipped), written(rig, frame)[::-1], 1e-5)


PACKED = ["rgb24", "bgr24", "rgba", "bgra", "argb", "abgr", "rgb0", "bgr0", "0rgb", "0bgr"]


def rgba_frame(texels, name):
    return av.VideoFrame.from_ndarray(texels, format="rgba").reformat(format=name)


@pytest.mark.parametrize("name", PACKED)
@on("numpy")
def test_packed_rgb_keeps_its_colours_both_ways(rig, name):
    """Its four rows could be channels, in an array."""
    texels, others = noise((4, 4, 4), "uint8", 1), noise((4, 4, 4), "uint8", 2)
    if "a" not in name:
        texels[..., 3] = others[..., 3] = 255
    image, frame = rig.image(np.zeros_like(texels)), rgba_frame(texels, name)
    image.it.write(frame, resize="nearest")
    assert np.array_equal(image.fetch(), texels)
    assert np.array_equal(rig.image(others).it.read(out=frame).to_ndarray(format="rgba"), others)


@pytest.mark.parametrize(("dtype", "white"), [("uint8", 255), ("uint16", 65535), ("int8", 127), ("f4", 1)])
@pytest.mark.parametrize(
    ("name", "stored", "levels"),
    [
        ("bgr24", np.uint8([255, 51, 0]), (0, 0.2, 1)),
        ("bgr48le", np.array([65535, 13107, 0], "<u2"), (0, 0.2, 1)),
        ("rgba64be", np.array([0, 13107, 65535, 7], ">u2"), (0, 0.2, 1)),
        ("gray", np.uint8([51]), (0.2,) * 3),
        ("gray10le", np.array([341], "<u2"), (1 / 3,) * 3),
        ("gray16be", np.array([13107], ">u2"), (0.2,) * 3),
    ],
)
@on("numpy")
def test_a_frames_depth_says_what_white_is(rig, name, stored, levels, dtype, white):
    frame, image = av.VideoFrame(1, 1, name), rig.image(np.zeros((1, 1, 3), dtype))
    memoryview(frame.planes[0])[: stored.nbytes] = stored.tobytes()
    image.it.write(frame)
    assert_close(image.fetch()[0, 0], np.array(levels) * white, 1e-6 if white == 1 else 0.5)


@on("numpy")
def test_a_frames_own_order_is_not_applied_twice(rig):
    texels = noise((*SIZE, 4), "uint8")
    image, frame = rig.image(np.zeros_like(texels)), rgba_frame(texels, "bgra")
    with pytest.raises(ValueError, match='own order is "bgra"'):
        image.it.write(frame, order="rgba")
    with pytest.raises(ValueError, match="picks channels"):
        image.it.write(rgba_frame(texels, "bgr24"), region=np.s_[..., :3])
    image.it.write(frame, order="bgra")
    assert np.array_equal(image.fetch(), texels)
    stored = rig.buffer(np.zeros_like(texels))
    stored.it.write(frame)
    assert np.array_equal(stored.fetch(), texels[..., [2, 1, 0, 3]])


def palette_frame():
    palette = np.zeros((256, 4), np.uint8)
    palette[3] = (255, 200, 100, 50)
    return av.VideoFrame.from_ndarray((np.full(SIZE, 3, np.uint8), palette), format="pal8")


@pytest.mark.parametrize("name", ["pal8", "gbrp", "gbrp10le", "yuva420p", "yuv411p"])
@on("numpy")
def test_a_rarer_format_is_written_through_ffmpeg_and_not_read(rig, name):
    texels = np.full((*SIZE, 4), (200, 100, 50, 128 if name == "yuva420p" else 255), np.uint8)
    frame = palette_frame() if name == "pal8" else rgba_frame(texels, name)
    image = rig.image(np.zeros_like(texels))
    image.it.write(frame)
    assert_close(image.fetch(), texels.astype(int), 3)
    with pytest.raises(crossbuf.Unsupported, match=f"frames of {name}.*reformat"):
        image.it.read(out=frame)


@pytest.mark.parametrize("color_range", [1, FULL])
@pytest.mark.parametrize(("tag", "matrix"), [(BT709, "bt709"), (BT601, "bt601"), (BT2020, "bt2020")])
@on("numpy")
def test_a_rarer_format_keeps_its_tags(rig, tag, matrix, color_range):
    frame = random_frame("yuva444p", colorspace=tag)
    frame.color_range = color_range
    y, u, v, _ = planes_of(frame)
    y[...], u[...], v[...] = 120, 90, 170
    wanted = zimg.to_rgb(y, u, v, matrix=matrix, range="full" if color_range == FULL else "limited")
    assert_close(written(rig, frame), wanted, 1 / 255)


@pytest.mark.parametrize("name", ["bgr24", "argb", "bgr48le"])
def test_a_feed_with_no_shape_and_the_viewer_keep_the_colours(name, tmp_path):
    texels = np.full((*SIZE, 4), (200, 100, 50, 255), np.uint8)
    frame, feed_name = rgba_frame(texels, name), f"colours-{os.getpid()}"
    with crossbuf.publish(feed_name) as feed, crossbuf.subscribe(feed_name) as viewer:
        feed.write(frame)
        assert_close(viewer.next(10).read(value_range=(0, 255)), texels.astype(int), 1)
    crossbuf.show(frame, out=tmp_path / "frame.png")
    shown = np.asarray(Image.open(tmp_path / "frame.png").convert("RGB"))
    assert_close(shown[len(shown) // 2, shown.shape[1] // 2], np.array([200, 100, 50]), 1)


@on("numpy")
def test_an_unknown_matrix_is_refused_with_a_way_out(rig):
    with pytest.raises(crossbuf.Unsupported, match=r"colorspace is 8.*reformat"):
        written(rig, random_frame("yuv420p", colorspace=8))


@on("numpy")
def test_a_frame_with_no_pixels_is_refused(rig):
    with pytest.raises(ValueError, match="has no pixels"):
        rig.image(np.zeros((*SIZE, 3), np.uint8)).it.write(av.VideoFrame())


def clip_picture(index):
    down, across = np.mgrid[:96, :128]
    waves = [np.sin(across / 17 + index / 3), np.cos(down / 13 - index / 4), np.sin((across + down) / 23)]
    return np.rint(127.5 + 100 * np.dstack(waves)).astype(np.uint8)


def encoded(image, count, pix_fmt, **options):
    """One frame serves for the whole clip, although the encoder still holds it."""
    file, frame = io.BytesIO(), av.VideoFrame(128, 96, pix_fmt)
    with av.open(file, "w", "matroska") as container:
        stream = container.add_stream("libx264", 25, options, width=128, height=96, pix_fmt=pix_fmt)
        frame.colorspace = stream.codec_context.colorspace = BT709
        for frame.pts in range(count):
            image.write(clip_picture(frame.pts))
            container.mux(stream.encode(image.read(out=frame)))
        container.mux(stream.encode())
    file.seek(0)
    return file


@pytest.mark.parametrize(("pix_fmt", "tolerance"), [("yuv420p", 3), ("yuv444p10le", 1)])
@on("numpy")
def test_a_clip_goes_through_the_encoder_and_the_decoder(rig, pix_fmt, tolerance):
    """The codec is lossless here. 8-bit YUV costs blue up to 1.6 levels, and halving the chroma about one."""
    image = rig.image(np.zeros((96, 128, 3), np.uint8))
    with av.open(encoded(image.it, 12, pix_fmt, qp="0")) as container:
        for index, frame in enumerate(container.decode(video=0)):
            image.it.write(frame)
            # The outermost pixels lie past the last samples of chroma.
            assert_close(image.fetch()[1:-1, 1:-1], clip_picture(index)[1:-1, 1:-1], tolerance)
            # FFmpeg's own conversion is coarser, but a wrong matrix or range would be much further off.
            assert np.abs(frame.to_ndarray(format="rgb24") - clip_picture(index).astype(int)).mean() < 3
    assert index == 11


@on("numpy")
def test_reading_into_a_decoded_frame_leaves_the_decoders_copy_alone(rig):
    image, black = rig.image(np.zeros((96, 128, 3), np.uint8)), rig.image(np.zeros((96, 128, 3), np.uint8))
    file = encoded(image.it, 12, "yuv420p", crf="10")
    with av.open(file) as container:
        container.streams.video[0].thread_count = 1
        for index, frame in enumerate(container.decode(video=0)):
            image.it.write(frame)
            assert_close(image.fetch(), clip_picture(index), 20)
            assert (planes_of(black.it.read(out=frame))[0] == 16).all()


@on("cuda")
def test_a_frame_on_cuda_is_converted_there(rig, monkeypatch):
    """FFmpeg needs more of the driver than the stand-in has, so the frame is a fake of PyAV's attributes."""
    y, u, v = random_planes(SIZE, "420")
    pitched = (np.pad(plane, ((0, 0), (0, 6))) for plane in (y, np.dstack([u, v]).reshape(-1, WIDTH)))
    attributes = {
        "__module__": "av.video.frame",
        "planes": [
            SimpleNamespace(buffer_ptr=rig.allocate(plane).it, line_size=32, __dlpack_device__=lambda: (2, 0))
            for plane in pitched
        ],
        "format": av.VideoFormat("cuda"),
        "sw_format": av.VideoFormat("nv12"),
        "height": HEIGHT,
        "width": WIDTH,
        "colorspace": BT709,
        "color_range": 1,
    }
    monkeypatch.setattr(av, "VideoFrame", type("VideoFrame", (), attributes))
    image = rig.image(np.zeros((*SIZE, 4), np.uint8))
    image.it.write(av.VideoFrame())
    assert_close(image.fetch()[..., :3], zimg.to_rgb(y, u, v, matrix="bt709").clip(0, 1) * 255, 0.51)


@on("cuda-gl")
def test_a_host_frame_can_be_converted_on_a_device(rig, cuda_standin):
    frame, image = random_frame("yuv420p"), rig.image(np.zeros((*SIZE, 4), np.uint8))
    cuda_standin.reset_counts()
    image.it.write(frame.reformat(format="nv12"), device=rig.device)
    assert cuda_standin.calls()["cuLaunchKernel"] == 1
    wanted = zimg.to_rgb(*planes_of(frame), matrix="bt709").clip(0, 1) * 255
    assert_close(image.fetch()[..., :3], wanted, 0.51)
