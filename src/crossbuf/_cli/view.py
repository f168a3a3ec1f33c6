"""`crossbuf view`: watch a feed, save its frame, or list the feeds."""

import argparse
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from rich.console import Console

import crossbuf

from .._feeds import names
from .._feeds.connection import Connection, Deadline
from .._feeds.errors import Malformed
from .._viewer.colours import COLORMAPS
from .._viewer.look import Look
from .._viewer.watching import NoWindow, Request, save_frame, watch
from . import options, output

_LISTING_SECONDS = 1.0


def _png(text: str) -> Path:
    path = Path(text)
    if path.suffix.lower() != ".png" or path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not a .png file in a directory that exists")
    return path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="the feed; without it, list them")
    parser.add_argument("--out", type=_png, metavar="FILE.png", help="save the latest frame, with no window")
    parser.add_argument(
        "--range",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="the values at the ends of the colours (default: 0 255 for uint8, else each frame's own)",
    )
    parser.add_argument("--normalize", choices=["tile"], help="give each tile its own range")
    parser.add_argument("--colormap", choices=COLORMAPS, help=f"for one channel (default: {Look.colormap})")
    parser.add_argument(
        "--axes", help="a letter for each axis, such as NCHW (default: guessed from the shape)"
    )
    parser.add_argument(
        "--field", help="of a frame of several arrays, the one to show (default: the largest)"
    )
    parser.add_argument(
        "--timeout",
        type=options.seconds,
        default=10,
        metavar="SECONDS",
        help="how long --out waits for a first frame (default: %(default)g)",
    )


def run(arguments: argparse.Namespace) -> int:
    try:
        name, chosen = arguments.name, _chosen(arguments)
        if arguments.out:
            request = Request(_only_feed() if name is None else name, chosen, arguments.field)
            if remarks := save_frame(request, arguments.out, arguments.timeout):
                print(f"{arguments.out}: {'; '.join(remarks)}", file=sys.stderr)
        elif name is None:
            _list_feeds()
        else:
            _watch(Request(name, chosen, arguments.field))
    except (OSError, TypeError, ValueError) as error:
        print(f"crossbuf: {error}", file=sys.stderr)
        return 1
    return 0


def _chosen(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name) for name in ("colormap", "axes", "normalize")}
    given["value_range"] = arguments.range
    chosen = {name: value for name, value in given.items() if value is not None}
    Look(**chosen)
    return chosen


def _watch(request: Request) -> None:
    try:
        watch(request, outlast_publisher=True)
    except NoWindow as error:
        raise crossbuf.Unsupported(
            f"{error} `--out FILE.png` saves the latest frame with no window."
        ) from None


def _only_feed() -> str:
    if len(found := names.published()) != 1:
        raise ValueError(f"--out needs the name of a feed. There is {', '.join(map(repr, found)) or 'none'}.")
    return found[0]


def _list_feeds() -> None:
    table = output.table("Feeds", "Name", "Frames", "Home", "Published", "Subscribers", "Process")
    for name in names.published():
        try:
            with closing(Connection(name, Deadline(0), _LISTING_SECONDS)) as connection:
                about, notice = connection.welcome.body, connection.board.read()
        except (crossbuf.Error, Malformed) as error:
            table.add_row(name, str(error))
            continue
        frames = f"{about.get('kind')} {about.get('shape')} {about.get('dtype')}"
        count = notice.frame + 1 if notice and notice.slot else 0
        table.add_row(
            name, frames, *map(str, (about.get("home"), count, about.get("subscribers"), about.get("pid")))
        )
    Console(markup=False, emoji=False, highlight=False).print(table if table.rows else "There are no feeds.")
