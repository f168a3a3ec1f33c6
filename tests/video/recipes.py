"""Runs the recipes of the manual's page on video, in the working directory, and checks their pictures."""

import av
import cv2
import numpy as np

import crossbuf
from tests.libraries.manual import blocks

# Its four colours tell a wrong matrix, range, order of channels or way up.
QUARTERS = np.array([[[200, 40, 30], [30, 180, 60]], [[40, 50, 210], [220, 220, 90]]], np.uint8)


def check(rgb, what):
    height, width, _ = rgb.shape
    found = rgb[height // 4 :: height // 2, width // 4 :: width // 2, :3]
    assert np.abs(found - QUARTERS.astype(int)).max() <= 4, (what, found)


def run(heading, *, filled):
    """The image that the recipe leaves, and its variables."""
    with crossbuf.image((360, 640, 4), "uint8", home="cpu") as picture:
        if filled:
            picture.native[..., :3] = QUARTERS.repeat(180, 0).repeat(320, 1)
        (recipe,) = blocks("video.md", heading)
        exec(recipe, names := {"crossbuf": crossbuf, "picture": picture})
        check(picture.native, heading)
        return picture.native.copy(), names


def make_clip():
    """By FFmpeg alone."""
    rgb = av.VideoFrame.from_ndarray(QUARTERS.repeat(48, 0).repeat(64, 1))
    with av.open("clip.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=30, width=128, height=96, pix_fmt="yuv420p")
        stream.codec_context.colorspace = 1
        for _ in range(3):
            container.mux(stream.encode(rgb.reformat(format="yuv420p", dst_colorspace="ITU709")))
        container.mux(stream.encode())


def main():
    texels, names = run("Resizing", filled=True)
    check(
        (names["inputs"][0].transpose(1, 2, 0) * (0.229, 0.224, 0.225) + (0.485, 0.456, 0.406)) * 255,
        "inputs",
    )
    assert np.array_equal(texels[:64, :64, 0], 255 * np.eye(8).repeat(8, 0).repeat(8, 1))
    run("YUV planes", filled=True)

    run("Encoding with PyAV", filled=True)
    with av.open("out.mp4") as container:
        *_, last = container.decode(video=0)
    assert last.colorspace == 1
    check(last.to_ndarray(format="rgb24"), "out.mp4")

    make_clip()
    for heading in ("Decoding with PyAV", "torchcodec", "OpenCV"):
        run(heading, filled=False)
    check(cv2.imread("thumbnail.png")[..., ::-1], "thumbnail.png")
    print("done")


if __name__ == "__main__":
    main()
