"""Other processes, for the benchmarks of feeds."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

SPAWN = multiprocessing.get_context("spawn")


@contextmanager
def children(count: int, function: Callable[..., None], *arguments: object) -> Iterator[list[Any]]:
    """Pipes to processes that have said that they are ready."""
    with ExitStack() as stack:
        pipes = []
        for _ in range(count):
            ours, theirs = SPAWN.Pipe()
            process = SPAWN.Process(target=function, args=(theirs, *arguments), daemon=True)
            with theirs:
                process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
            pipes.append(stack.enter_context(ours))
        for pipe in pipes:
            pipe.recv_bytes()
        yield pipes
