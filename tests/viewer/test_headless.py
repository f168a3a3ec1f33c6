"""Everything that needs no display."""

import os
import shlex
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

import crossbuf
from crossbuf._cli.main import main
from crossbuf._feeds import names
from crossbuf._viewer import showing
from crossbuf._viewer.camera import Camera
from crossbuf._viewer.grid import Grid
from crossbuf._viewer.look import Look

from .pictures import pixels_of


@pytest.fixture
def shown(monkeypatch):
    """Gives what `show` has published, and closes its feeds after the test."""
    monkeypatch.setattr(showing, "_showings", {})

    def latest():
        with crossbuf.subscribe("crossbuf") as feed, feed.next(0) as frame:
            return frame.kind, frame.read()

    yield latest
    for showings in showing._showings.values():
        for one in showings.by_name.values():
            one.feed.close()


@pytest.mark.parametrize(
    ("shape", "axes", "grid"),
    [
        ((), None, (1, 1, 1, 1, "")),
        ((9,), None, (1, 1, 9, 1, "W")),
        ((9, 3), None, (1, 9, 3, 1, "HW")),
        ((1, 9, 3), None, (1, 1, 9, 3, "HWC")),
        ((1, 8, 9), None, (1, 8, 9, 1, "NHW")),
        ((8, 9, 2), None, (1, 8, 9, 2, "HWC")),
        ((1, 1, 3, 8, 9), None, (1, 8, 9, 3, "NNCHW")),
        ((2, 8, 9), None, (2, 8, 9, 1, "NHW")),
        ((5, 8, 9, 4), None, (5, 8, 9, 4, "NHWC")),
        ((5, 3, 8, 9), None, (5, 8, 9, 3, "NCHW")),
        ((2, 5, 8, 9), None, (10, 8, 9, 1, "NNHW")),
        ((4, 8, 9), "NHW", (4, 8, 9, 1, "NHW")),
        ((2, 3, 8, 9), "NDHW", (6, 8, 9, 1, "NNHW")),
        ((2, 8, 9, 5), "NHWC", (10, 8, 9, 1, "NHWN")),
        ((9, 3, 8), "WCH", (1, 8, 9, 3, "WCH")),
        ((9, 3), "HC", (1, 9, 1, 3, "HC")),
    ],
)
def test_shapes(shape, axes, grid):
    found = Grid.of(shape, axes)
    assert found == grid
    tiles = found.split(np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape))
    whole = found.join(tiles)
    assert whole.shape[1::-1] == found.size
    for y, x in np.ndindex(whole.shape[:2]):
        place = found.locate(x + 0.5, y + 0.5)
        assert (whole[y, x] == (0 if place is None else tiles[place])).all()
    assert found.locate(-0.5, 0) is found.locate(*found.size) is None


def test_zooming_keeps_the_point_under_the_cursor():
    camera = Camera()
    camera.room = (300, 200)
    camera.look_at((50, 40))
    before = camera.point_at((100, 70))
    camera.zoom(3, (100, 70))
    assert camera.scale() == (15, 15) and camera.point_at((100, 70)) == pytest.approx(before)


def test_show_takes_any_array_and_says_once_that_there_is_no_display(shown, capsys):
    import pyopencl.array
    import torch

    planes = torch.arange(3 * 5 * 6.0).reshape(1, 3, 5, 6)
    queue = crossbuf.device("opencl").native
    with crossbuf.buffer(3, "int16", home="cpu") as resource:
        for array, kind, expected in [
            (planes.clone().requires_grad_(), "image", planes[0].permute(1, 2, 0)),
            (planes[0, :1].bfloat16(), "image", planes[0, 0]),
            (planes.long(), "buffer", planes),
            (np.eye(5, dtype=">f4")[::-1], "image", np.eye(5)[::-1]),
            (np.ones((2, 5, 1), np.uint8), "image", np.ones((2, 5, 1))),
            (np.ma.masked_equal([1, 2], 2), "buffer", [1, np.nan]),
            ([[True, False]], "buffer", [[1, 0]]),
            (2.5, "buffer", 2.5),
            (resource, "buffer", [0, 0, 0]),
            (pyopencl.array.to_device(queue, np.eye(6, dtype=np.float32)), "image", np.eye(6)),
        ]:
            crossbuf.show(array)
            found_kind, found = shown()
            assert found_kind == kind and found.shape == np.shape(expected)
            np.testing.assert_array_equal(found, expected)
    crossbuf.show([1], "another")
    assert capsys.readouterr().err.count("no display") == 1


@pytest.mark.parametrize(("array", "error"), [("text", TypeError), (None, TypeError), ([], ValueError)])
def test_show_refuses_what_is_no_picture_and_keeps_the_last(array, error, shown):
    crossbuf.show([1])
    with pytest.raises(error):
        crossbuf.show(array)
    assert shown()[1] == [1]


def test_a_display_that_does_not_answer_is_said_once(children, tmp_path):
    caller = children(
        """
        crossbuf.show([1])
        input()
        crossbuf.show([2])
        """,
        DISPLAY="not a display",
        XDG_SESSION_TYPE="x11",
    )
    assert "crossbuf.show has no window" in caller.stderr.readline()
    with crossbuf.subscribe("crossbuf") as feed:
        caller.tell()
        caller.finish()
        assert feed.next(0).read() == [2]


def test_window_errors(monkeypatch):
    for options in (
        {"colormap": "jet"},
        {"value_range": (1, 1)},
        {"value_range": (0, np.inf)},
        {"size": (0, 1)},
        {"axes": "HH"},
        {"normalize": "each"},
    ):
        with pytest.raises(ValueError, match=next(iter(options))):
            crossbuf.Window(**options)
    with pytest.raises(crossbuf.Unsupported, match="no display"):
        crossbuf.Window()
    monkeypatch.setenv("DISPLAY", "not a display")
    monkeypatch.setitem(sys.modules, "glfw", None)
    with pytest.raises(crossbuf.Unsupported, match=r"crossbuf\[viewer\]"):
        crossbuf.Window()


def test_with_no_display_the_messages_name_ways_that_work(shown, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    crossbuf.show(np.array([[1.0, np.nan]]), "-a b", colormap="gray", value_range=(0, 5), axes="WH")
    message = capsys.readouterr().err
    assert 'out="picture.png"' in message and "Until this process ends" in message
    assert main(shlex.split(message.split("`")[1])[1:]) == 0
    # The feed carries the options of `show`, and the command's own replace them.
    assert pixels_of("picture.png").tolist() == [[[51] * 3], [[255, 0, 255]]]
    assert capsys.readouterr().err == "picture.png: 1 NaN\n"
    assert main(["view", "--out", "picture.png", "--normalize", "tile"]) == 0
    assert pixels_of("picture.png").tolist() == [[[255] * 3], [[255, 0, 255]]]
    assert main(["view", "--", "-a b"]) == 1
    assert "no display" in (message := capsys.readouterr().err) and "--out" in message


def test_a_note_that_is_half_written_or_newer_is_not_used():
    look = Look((0, 1), "gray", "HW")
    note, other = look.to_note(), Look((2, 3), "gray", "HW").to_note()
    assert Look.of_note(note) == look
    assert Look.of_note(note[:40] + other[40:]) is None
    text = note.partition(b" ")[2].replace(b'"version": 1', b'"version": 2')
    assert Look.of_note(b"%08x %s" % (zlib.crc32(text), text)) is None


def test_a_name_that_is_taken_gets_the_process_number(shown):
    name = "\N{SNOWMAN}" * 85
    with crossbuf.publish(name, 1, "u1", kind="buffer"):
        for value in (1, 2):
            crossbuf.show([value], name)
        (ours,) = set(names.published()) - {name}
        assert ours.endswith(f"\N{SNOWMAN} ({os.getpid()})")
        with crossbuf.subscribe(ours) as feed:
            assert feed.next(0).read() == [2]


def test_a_name_is_taken_though_its_owner_is_not_listed(shown, runtime, monkeypatch):
    """So it is while another rank opens its feed, or if that one has ended since."""
    monkeypatch.setattr(names, "_CLAIM_SECONDS", 0)
    with crossbuf.publish("crossbuf"):
        next(runtime.glob("*.feed")).write_bytes(b"")
        crossbuf.show([1])
        assert names.published() == [f"crossbuf ({os.getpid()})"]


def test_listing(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    assert main(["view"]) == 0
    assert "no feeds" in capsys.readouterr().out
    with crossbuf.publish("[bold]a :smile:", (2, 3), "float32") as feed, crossbuf.subscribe(feed.name):
        for _ in range(2):
            feed.write(np.ones((2, 3)))
        assert main(["view"]) == 0
    assert "[bold]a :smile: image [2, 3] float32 cpu 2 1" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("values", "words", "expected"),
    [
        (np.array([[[1, 2, 3, 0], [9, 8, 7, 255]]], np.uint8), "", [[1, 2, 3], [9, 8, 7]]),
        (np.array([[[0, 4], [1, np.nan]]]), "", [[0, 255, 0], [255, 0, 255]]),
        (np.array([-1e308, 1e308]), "--colormap gray", [[0] * 3, [255] * 3]),
        (np.array([1, 5]), "--colormap gray --range 5 0", [[204] * 3, [0] * 3]),
        (np.array([3 + 4j, 0]), "--colormap gray --range -5 20", [[102] * 3, [51] * 3]),
        (np.array([np.nan, np.inf, -np.inf]), "", [[255, 0, 255], [0, 255, 255], [0, 255, 0]]),
        (np.array([[1, 2, 3]], np.uint8), "--axes WC", [[1, 2, 3]]),
        (np.array([7, 9], np.uint8), "--normalize tile --colormap gray", [[0] * 3, [255] * 3]),
        (np.array((3, [1, 5]), "i8,2f4"), "--colormap gray", [[0] * 3, [255] * 3]),
        (np.array((3, [1, 5]), "i8,2f4"), "--colormap gray --field f0 --range 0 5", [[153] * 3]),
        (np.array([(0, 1.0)], "u1,f4"), "--colormap gray", [[0] * 3, [255] * 3]),
        (np.zeros(2, bool), "--colormap gray", [[0] * 3] * 2),
    ],
)
def test_out(values, words, expected, tmp_path):
    with crossbuf.publish("camera", values.shape, values.dtype, kind="buffer") as feed:
        feed.write(values)
        assert main(["view", "--out", str(tmp_path / "frame.png"), *words.split()]) == 0
    with Image.open(tmp_path / "frame.png") as picture:
        assert np.asarray(picture).tolist() == [expected]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent"], "no feed named 'absent'"),
        (["camera", "--timeout", "0.01"], "no new frame"),
        (["camera", "--range", "1", "1"], "two different"),
        (["camera", "--range", "0", "1", "--normalize", "tile"], "leave out value_range"),
        (["camera", "--axes", "XY"], "a letter for each axis"),
        ([""], "printable"),
    ],
)
def test_a_failed_out_leaves_the_file(words, message, tmp_path, capsys):
    (path := tmp_path / "frame.png").write_bytes(b"earlier")
    with crossbuf.publish("camera", (2, 2), "uint8"):
        assert main(["view", *words, "--out", str(path)]) == 1
    assert message in capsys.readouterr().err and path.read_bytes() == b"earlier"
