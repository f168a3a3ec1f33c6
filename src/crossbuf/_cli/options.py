"""The options that doctor, selftest and bench have in common."""

import argparse
import math
import threading
from collections.abc import Sequence
from functools import partial

from .. import _apis
from .._routes import planner
from .machine import Case, Record, api_of, pairs


def seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not value > 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")
    return min(value, threading.TIMEOUT_MAX)


def _device(apis: Sequence[str], text: str) -> str:
    api, colon, index = text.partition(":")
    if api not in apis or (colon and not index.isdecimal()):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not one of {', '.join(apis)}, or numbered as in cuda:1"
        )
    return text


def add_common(parser: argparse.ArgumentParser, timeout: float) -> None:
    parser.add_argument("--json", action="store_true", help="print the report as JSON, and nothing else")
    parser.add_argument(
        "--timeout",
        type=seconds,
        default=timeout,
        metavar="SECONDS",
        help="when a step counts as hung (default: %(default)g)",
    )


def add_pair_filters(parser: argparse.ArgumentParser, homes: Sequence[str] = _apis.NAMES) -> None:
    for role, apis in (("home", homes), ("guest", _apis.NAMES)):
        parser.add_argument(
            f"--{role}",
            type=partial(_device, apis),
            action="append",
            metavar="DEVICE",
            help=f"only this {role}, such as opencl or cuda:1; may be repeated",
        )


def add_filters(parser: argparse.ArgumentParser) -> None:
    add_pair_filters(parser, (*_apis.NAMES, "wgpu"))
    parser.add_argument(
        "--route", choices=planner.NAMES, action="append", help="only this route; may be repeated"
    )


def named_devices(arguments: argparse.Namespace) -> list[str]:
    return [*(arguments.guest or ()), *(arguments.home or ())]


def chosen_pairs(report: Record, arguments: argparse.Namespace) -> list[tuple[str, str]]:
    def allows(wanted: list[str] | None, spec: str) -> bool:
        return wanted is None or spec in wanted or api_of(spec) in wanted

    return [pair for pair in pairs(report) if all(map(allows, (arguments.home, arguments.guest), pair))]


def chosen_cases(report: Record, arguments: argparse.Namespace) -> list[Case]:
    routes = [route for route in planner.NAMES if route in (arguments.route or planner.NAMES)]
    return [Case(*pair, route) for pair in chosen_pairs(report, arguments) for route in routes]
