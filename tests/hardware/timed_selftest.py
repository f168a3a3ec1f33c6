"""`crossbuf selftest --json`, which starts no check after `--seconds` and so still gives its report.

Each failure costs `selftest` a new process, and each hang its whole timeout. The run with the most to tell
is therefore the one that would outlast its time.
"""

import argparse
import sys
import time
from functools import partial

from crossbuf._cli import selftest
from crossbuf._cli.main import main as crossbuf_main

NOT_RUN = "not run"
_OUT_OF_TIME = {"status": NOT_RUN, "detail": "out of time"}
# The first uses come last, and have the rest.
_SHARE_OF_THE_ROUTES = 0.75


def _try_case(attempt, deadline, *arguments):
    if time.monotonic() > deadline:
        return _OUT_OF_TIME
    result = attempt(*arguments)
    statuses = {check["status"] for check in result.get("checks", {}).values()}
    return result | _OUT_OF_TIME if statuses - {"passed"} == {NOT_RUN} else result


def _try_check(attempt, deadline, *arguments):
    return _OUT_OF_TIME if time.monotonic() > deadline else attempt(*arguments)


def _try_use(attempt, deadline, worker, publisher, case, name):
    if time.monotonic() > deadline:
        return {"home": case.home, "guest": case.guest, "check": name, "route": None} | _OUT_OF_TIME
    return attempt(worker, publisher, case, name)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, required=True)
    arguments, words = parser.parse_known_args()
    start = time.monotonic()
    routes_end = start + _SHARE_OF_THE_ROUTES * arguments.seconds
    selftest._try_case = partial(_try_case, selftest._try_case, routes_end)
    selftest._try_check = partial(_try_check, selftest._try_check, routes_end)
    selftest._try_use = partial(_try_use, selftest._try_use, start + arguments.seconds)
    return crossbuf_main(["selftest", *words])


if __name__ == "__main__":
    sys.exit(main())
