"""Direct3D 12's copy commands, on the queue of crossbuf's device."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import crossbuf

from ..._apis.d3d12 import declarations as c
from ..._apis.d3d12.binding import Com, struct
from ..._core.ffi import ffi
from ..._core.hostmem import array_at, round_up
from .base import HEIGHT, WIDTH, BaseClient, Host, pattern

# With no shader to loop in, a fill is delayed by copying a scratch buffer again and again.
_SCRATCH_BYTES = 4 << 20
_ROUNDS_PER_COPY = 256
_FORMAT_R8G8B8A8_UNORM = 28
_ON_DEVICE = {"Type": c.HEAP_TYPE_DEFAULT}
_ON_HOST = {
    "Type": c.HEAP_TYPE_CUSTOM,
    "CPUPageProperty": c.CPU_PAGE_PROPERTY_WRITE_BACK,
    "MemoryPoolPreference": c.MEMORY_POOL_L0,
}


def _is_texture(native: Any) -> bool:
    description = Com("ID3D12Resource", native.handle).described("D3D12_RESOURCE_DESC")
    return bool(description.Dimension != c.RESOURCE_DIMENSION_BUFFER)


@contextmanager
def _copying(commands: Com, source: int, target: int) -> Iterator[None]:
    """Two resources are in the states for a copy during the block, and in the common state around it."""

    def transition(resource: int, before: int, after: int) -> None:
        commands.ResourceBarrier(1, struct("D3D12_RESOURCE_BARRIER", Transition=(resource, 0, before, after)))

    states = {source: c.RESOURCE_STATE_COPY_SOURCE, target: c.RESOURCE_STATE_COPY_DEST}
    for resource, state in states.items():
        transition(resource, c.RESOURCE_STATE_COMMON, state)
    yield
    for resource, state in states.items():
        transition(resource, state, c.RESOURCE_STATE_COMMON)


class _Staging:
    """A host buffer that is laid out as the device copies an array: a texture's rows are padded."""

    def __init__(self, client: "Client", like: Host, texture: bool) -> None:
        self.texture = texture
        self._height = like.shape[0] if texture else 1
        self._row = like.nbytes // self._height
        self._pitch = round_up(self._row, c.TEXTURE_DATA_PITCH_ALIGNMENT) if texture else self._row
        self._buffer = client.new_buffer(self._height * self._pitch, _ON_HOST)

    @contextmanager
    def rows(self) -> Iterator[Host]:
        address = self._buffer.receive("Map", 0, ffi.NULL)
        yield array_at(address, (self._height, self._pitch))[:, : self._row]
        self._buffer.Unmap(0, ffi.NULL)

    def record_copy(self, commands: Com, resource: int, inward: bool) -> None:
        ours = self._buffer.pointer
        source, target = (ours, resource) if inward else (resource, ours)
        with _copying(commands, source, target):
            if not self.texture:
                commands.CopyBufferRegion(target, 0, source, 0, self._row)
                return
            footprint = (_FORMAT_R8G8B8A8_UNORM, self._row // 4, self._height, 1, self._pitch)
            places = {end: struct("D3D12_TEXTURE_COPY_LOCATION", pResource=end) for end in (source, target)}
            places[ours].Type = c.TEXTURE_COPY_TYPE_PLACED_FOOTPRINT
            places[ours].PlacedFootprint.Footprint = footprint
            commands.CopyTextureRegion(places[target], 0, 0, 0, places[source], ffi.NULL)


class Client(BaseClient):
    """Its buffers last until the process ends."""

    def __init__(self, device: crossbuf.Device) -> None:
        super().__init__(device)
        assert isinstance(device, crossbuf.D3D12Device)
        self._device = Com("ID3D12Device", device.device)
        self._queue = Com("ID3D12CommandQueue", device.queue)
        self._fence = self._device.create("CreateFence", "ID3D12Fence", 0, 0)
        self._signalled = 0
        # Fills have one for each seed, since they are left running.
        self._staging: dict[tuple[object, ...], _Staging] = {}
        # Releases the command lists that the host has not waited for.
        self._pending = ExitStack()

    def upload(self, native: Any, data: Host) -> None:
        self._submit_copy(native, self._filled(native, data), inward=True)
        self.finish()

    def download(self, native: Any, out: Host) -> None:
        staging = self._staging_for(native, out)
        self._submit_copy(native, staging, inward=False)
        self.finish()
        with staging.rows() as rows:
            out[...] = rows.reshape(out.shape)

    def start_fill(self, native: Any, seed: int, rounds: int) -> bool:
        self._submit_copy(native, self._filled(native, pattern(seed), seed), inward=True, rounds=rounds)
        value = self._signal()
        return bool(self._fence.GetCompletedValue() < value)

    def finish(self) -> None:
        # Given no event, the call itself waits.
        self._fence.call("SetEventOnCompletion", self._signal(), 0)
        self._pending.close()

    @contextmanager
    def texture(self) -> Iterator[crossbuf.D3D12Resource]:
        form = {"Width": WIDTH, "Height": HEIGHT, "Format": _FORMAT_R8G8B8A8_UNORM}
        with self._new_resource(_ON_DEVICE, Dimension=c.RESOURCE_DIMENSION_TEXTURE2D, **form) as texture:
            yield crossbuf.D3D12Resource(self.device, texture.pointer)
            self.finish()

    def new_buffer(self, nbytes: int, heap: dict[str, int]) -> Com:
        form = {"Width": nbytes, "Height": 1, "Layout": c.TEXTURE_LAYOUT_ROW_MAJOR}
        return self._new_resource(heap, Dimension=c.RESOURCE_DIMENSION_BUFFER, **form)

    def _new_resource(self, heap: dict[str, int], **form: int) -> Com:
        description = struct(
            "D3D12_RESOURCE_DESC", DepthOrArraySize=1, MipLevels=1, SampleDesc=(1, 0), **form
        )
        arguments = struct("D3D12_HEAP_PROPERTIES", **heap), 0, description, c.RESOURCE_STATE_COMMON, 0
        return self._device.create("CreateCommittedResource", "ID3D12Resource", *arguments)

    @cached_property
    def _scratch(self) -> list[int]:
        return [self.new_buffer(_SCRATCH_BYTES, _ON_DEVICE).pointer for _ in range(2)]

    def _staging_for(self, native: Any, like: Host, seed: int | None = None) -> _Staging:
        texture = _is_texture(native)
        key = like.shape, texture, seed
        if key not in self._staging:
            self._staging[key] = _Staging(self, like, texture)
        return self._staging[key]

    def _filled(self, native: Any, data: Host, seed: int | None = None) -> _Staging:
        staging = self._staging_for(native, data, seed)
        with staging.rows() as rows:
            rows[...] = data.reshape(rows.shape)
        return staging

    def _submit_copy(self, native: Any, staging: _Staging, *, inward: bool, rounds: int = 0) -> None:
        create, kind = self._device.create, c.COMMAND_LIST_TYPE_DIRECT
        allocator = create("CreateCommandAllocator", "ID3D12CommandAllocator", kind)
        self._pending.enter_context(allocator)
        commands = create("CreateCommandList", "ID3D12GraphicsCommandList", 0, kind, allocator.pointer, 0)
        self._pending.enter_context(commands)
        for _ in range(rounds // _ROUNDS_PER_COPY):
            source, target = self._scratch
            with _copying(commands, source, target):
                commands.CopyBufferRegion(target, 0, source, 0, _SCRATCH_BYTES)
        staging.record_copy(commands, native.handle, inward)
        commands.call("Close")
        self._queue.ExecuteCommandLists(1, [commands.pointer])

    def _signal(self) -> int:
        self._signalled += 1
        self._queue.call("Signal", self._fence.pointer, self._signalled)
        return self._signalled
