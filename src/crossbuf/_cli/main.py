"""Parses the command line and runs a subcommand.

A subcommand is `crossbuf._cli.<name>`, with `add_arguments(parser)` and `run(arguments) -> int`.
"""

import argparse
import importlib
import sys
from collections.abc import Sequence

import crossbuf

COMMANDS = {
    "demo": "show a particle simulation whose kernel writes the vertex buffer",
    "doctor": "say whether compute reaches graphics on this machine, and if not what to do",
    "selftest": "prove sharing, ordering and conversion on this machine's drivers",
    "bench": "time each route beside the host round trip",
    "view": "watch a feed in a window, save its frame, or list the feeds",
}
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        arguments = _parser(words).parse_args(words)
        status: int = arguments.run(arguments)
    except crossbuf.Error as error:
        print(f"crossbuf: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return status


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    """A parser that has imported only the subcommand that `words` name."""
    parser = argparse.ArgumentParser(
        prog="crossbuf", description="Share buffers and images between compute and graphics APIs."
    )
    parser.add_argument("--version", action="version", version=f"crossbuf {crossbuf.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in words[:1]:
            module = importlib.import_module(f"crossbuf._cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
