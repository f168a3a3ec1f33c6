"""Calls crossbuf inside `torch.compile`. `test_compiled.py` runs this after imports of its choosing."""

import os

import moderngl
import numpy as np
import torch

import crossbuf
from tests.support.drivers import CUDA_STANDIN

SHAPE = (4, 6, 4)
graphs = []


def backend(graph, inputs):
    graphs.append(graph)
    return graph.forward


def check(function):
    """`function` adds 1 to its tensor, passes that through crossbuf, and doubles it."""
    torch.compiler.reset()
    graphs.clear()
    compiled = torch.compile(function, backend=backend)
    for seed in range(3):
        tensor = torch.full(SHAPE, float(seed))
        assert torch.equal(compiled(tensor), (tensor + 1) * 2), function.__name__
    # The user's own code is compiled once on each side of the break, and none of crossbuf's is.
    assert len(graphs) == 2, (function.__name__, len(graphs))
    traced = {reference().co_filename for reference in torch._dynamo.convert_frame.input_codes.seen}
    assert not [name for name in traced if os.path.dirname(crossbuf.__file__) in name], traced


def before(tensor):
    return tensor + 1


def after(tensor):
    return tensor * 2


def main():
    gl = moderngl.create_standalone_context(backend="egl")
    frame, name = crossbuf.share(gl.texture(SHAPE[1::-1], 4, dtype="f4")), f"compiled-{os.getpid()}"
    bound_write = frame.write

    def write_and_read(tensor):
        frame.write(tensor + 1, flip=True)
        return torch.from_numpy(frame.read()) * 2

    def bound_method(tensor):
        bound_write(tensor + 1)
        return frame.read(out=scratch) * 2

    def block(tensor):
        with frame.access("cpu", "overwrite") as array:
            torch.from_numpy(array).copy_(before(tensor))
        with crossbuf.access([frame], "cpu", "read") as (array,):
            return after(torch.from_numpy(array))

    def on_cuda(tensor):
        frame.write(before(tensor))
        with frame.access("cuda") as array, crossbuf.buffer(SHAPE, "f4", home="cuda") as copy:
            array.__dlpack__()
            copy.write(array)
            return after(copy.read(out=scratch))

    def feed(tensor):
        with crossbuf.publish(name, SHAPE, np.float32) as publisher, crossbuf.subscribe(name) as subscriber:
            publisher.write(before(tensor))
            with subscriber.next(30) as first, publisher.access("cpu") as array:
                first.read(out=array)
            with subscriber.next(30) as second:
                return after(second.read(out=scratch))

    scratch = torch.empty(SHAPE)
    for function in (write_and_read, bound_method, block, on_cuda, feed):
        check(function)
    assert CUDA_STANDIN is None or CUDA_STANDIN.violations() == []
    print("done")
