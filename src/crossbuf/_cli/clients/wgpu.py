"""wgpu, through its own queue and a compute shader."""

import logging
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import numpy as np
import wgpu

import crossbuf

from .base import BUSY_SECONDS, HEIGHT, MULTIPLIER, WIDTH, BaseClient, Host

# wgpu copies to a texture from rows that are a multiple of 256 bytes long.
_ROW_WORDS = -(-WIDTH // 64) * 64
_FILL = f"""
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
// The seed, the rounds and the words in a row.
@group(0) @binding(1) var<uniform> job: vec4u;

@compute @workgroup_size(1, {HEIGHT}) fn main(@builtin(global_invocation_id) at: vec3u) {{
    let index = at.y * {WIDTH}u + at.x;
    var state = index + 1u;
    for (var turn = 0u; turn < job.y; turn++) {{
        state ^= state << 13u; state ^= state >> 17u; state ^= state << 5u;
    }}
    words[at.y * job.z + at.x] = (index + job.x) * {MULTIPLIER}u + u32(state == 0u);
}}
"""


@cache
def open_device() -> crossbuf.Device:
    """wgpu's preferred device, connected if it can be."""
    from wgpu.backends.wgpu_native.extras import set_instance_extras

    with warnings.catch_warnings(action="ignore", category=crossbuf.FallbackWarning):
        crossbuf.connect_wgpu()
    # It would list the parts of WebGPU that the driver lacks, none of which are used here.
    logging.getLogger("wgpu").setLevel(logging.ERROR)
    # Starting wgpu's OpenGL back end would take this thread's context from it.
    set_instance_extras(backends=["Primary"])
    try:
        adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
    except RuntimeError as error:
        raise crossbuf.Unsupported(f"wgpu has no adapter: {error}") from error
    return crossbuf.device(adapter.request_device_sync())


def _rows_of(texture: Any) -> dict[str, int]:
    return {"bytes_per_row": 4 * texture.width}


class Client(BaseClient):
    def __init__(self, device: crossbuf.Device) -> None:
        super().__init__(device)
        self._queue = device.native
        self._gpu = self._queue._device

    def upload(self, native: Any, data: Host) -> None:
        if isinstance(native, wgpu.GPUTexture):
            self._queue.write_texture({"texture": native}, data, _rows_of(native), native.size)
        else:
            self._queue.write_buffer(native, 0, data)

    def download(self, native: Any, out: Host) -> None:
        if isinstance(native, wgpu.GPUTexture):
            data = self._queue.read_texture({"texture": native}, _rows_of(native), native.size)
        else:
            data = self._queue.read_buffer(native, 0, out.nbytes)
        out[...] = np.frombuffer(data, out.dtype).reshape(out.shape)

    @cached_property
    def _pipeline(self) -> Any:
        module = self._gpu.create_shader_module(code=_FILL)
        return self._gpu.create_compute_pipeline(layout="auto", compute={"module": module})

    def start_fill(self, native: Any, seed: int, rounds: int) -> bool:
        gpu, is_texture = self._gpu, isinstance(native, wgpu.GPUTexture)
        row = _ROW_WORDS if is_texture else WIDTH
        words = gpu.create_buffer(size=4 * row * HEIGHT, usage="STORAGE|COPY_SRC") if is_texture else native
        job = gpu.create_buffer_with_data(data=np.array([seed, rounds, row, 0], np.uint32), usage="UNIFORM")
        entries = [{"binding": index, "resource": each} for index, each in enumerate((words, job))]
        group = gpu.create_bind_group(layout=self._pipeline.get_bind_group_layout(0), entries=entries)
        encoder = gpu.create_command_encoder()
        fill = encoder.begin_compute_pass()
        fill.set_pipeline(self._pipeline)
        fill.set_bind_group(0, group)
        fill.dispatch_workgroups(WIDTH)
        fill.end()
        if is_texture:
            rows = {"buffer": words, "bytes_per_row": 4 * row}
            encoder.copy_buffer_to_texture(rows, {"texture": native}, native.size)
        start = time.perf_counter()
        self._queue.submit([encoder.finish()])
        # wgpu cannot be asked without a wait. A slow fill is known to take twice this long.
        return time.perf_counter() - start < BUSY_SECONDS / 2

    def finish(self) -> None:
        self._queue.submit([])
        # The public way to wait goes through another thread, which would be most of a hand-over's time.
        self._gpu._poll_wait()

    @contextmanager
    def texture(self) -> Iterator[Any]:
        yield self._gpu.create_texture(
            size=(WIDTH, HEIGHT, 1), format="rgba8unorm", usage="COPY_SRC|COPY_DST"
        )
