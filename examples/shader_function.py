"""A torch operation whose forward and backward are OpenGL compute shaders. Needs torch and moderngl."""

import sys
import threading
from functools import cache

import moderngl
import torch

import crossbuf

# A curve has one height at each whole x. The operation gives the lengths of its segments.
COMMON = """#version 430
layout(local_size_x = 64) in;
layout(binding = 0) buffer Result { double result[]; };
layout(binding = 1) buffer Heights { double heights[]; };
double rise(int i) { return heights[i + 1] - heights[i]; }
double segment(int i) { return sqrt(1 + rise(i) * rise(i)); }
"""
FORWARD = """
void main() {
    int i = int(gl_GlobalInvocationID.x);
    if (i < result.length()) result[i] = segment(i);
}"""
BACKWARD = """
layout(binding = 2) buffer Gradient { double gradient[]; };
double pull(int i) { return i < 0 || i >= gradient.length() ? 0 : gradient[i] * rise(i) / segment(i); }
void main() {
    int i = int(gl_GlobalInvocationID.x);
    if (i < result.length()) result[i] = pull(i - 1) - pull(i);
}"""

gl = moderngl.create_standalone_context(require=430, **{"backend": "egl"} if sys.platform == "linux" else {})
forward_shader, backward_shader = (gl.compute_shader(COMMON + main) for main in (FORWARD, BACKWARD))
# On CUDA, torch calls `backward` on another thread. So no thread keeps the context between launches.
gl.__exit__(None, None, None)
gl_lock = threading.Lock()


@cache
def storage(binding, count):
    """A buffer for the shaders, and the resource through which tensors reach it."""
    buffer = gl.buffer(reserve=8 * count)
    return buffer, crossbuf.share(buffer, dtype="float64")


@torch.compiler.disable
def launch(shader, count, *inputs):
    """Run a shader on tensors, and give its `count` results as a tensor on their device."""
    with gl_lock, gl:
        for binding, tensor in enumerate(inputs, 1):
            buffer, resource = storage(binding, len(tensor))
            resource.write(tensor)
            buffer.bind_to_storage_buffer(binding)
        buffer, result = storage(0, count)
        buffer.bind_to_storage_buffer(0)
        shader.run(-(-count // 64))
        return result.read(like=inputs[0], dtype=inputs[0].dtype)


class SegmentLengths(torch.autograd.Function):
    @staticmethod
    def forward(ctx, heights):
        # The next launch overwrites the buffers, so it is the tensor that is saved.
        ctx.save_for_backward(heights)
        return launch(forward_shader, len(heights) - 1, heights)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, gradient):
        (heights,) = ctx.saved_tensors
        return launch(backward_shader, len(heights), heights, gradient)


if __name__ == "__main__":
    # Gradient descent pulls a crooked curve straight.
    device = "cuda" if torch.cuda.is_available() else "cpu"
    heights = torch.tensor([0.0, 2.0] * 8, device=device, requires_grad=True)
    optimizer = torch.optim.SGD([heights], lr=0.3)
    for step in range(51):
        optimizer.zero_grad()
        length = SegmentLengths.apply(heights).sum()
        length.backward()
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step}: length {length.item():.3f}")
