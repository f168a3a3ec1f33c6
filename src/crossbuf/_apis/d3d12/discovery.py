"""Finds the adapters, and takes in users' devices."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from weakref import WeakValueDictionary

from ..._core.context import Context
from ..._core.errors import DriverError, Unsupported
from ..._core.ffi import ffi
from . import declarations as c
from .binding import Com, device_of, iid, library, received, reference, struct
from .context import Adapter, D3D12Context

_QUEUE_TYPES = (c.COMMAND_LIST_TYPE_DIRECT, c.COMMAND_LIST_TYPE_COMPUTE, c.COMMAND_LIST_TYPE_COPY)
_lock = threading.RLock()
_by_queue: WeakValueDictionary[int, D3D12Context] = WeakValueDictionary()


def _adapters() -> Iterator[tuple[Com, Adapter]]:
    """Each pointer is valid until the next is asked for."""
    create = library("dxgi.dll").CreateDXGIFactory1
    with Com("IDXGIFactory1", received("CreateDXGIFactory1", create, iid("IDXGIFactory1"))) as factory:
        for index in itertools.count():
            try:
                adapter = Com("IDXGIAdapter1", factory.receive("EnumAdapters1", index))
            except DriverError:
                return
            with adapter:
                found = struct("DXGI_ADAPTER_DESC1")
                adapter.call("GetDesc1", found)
                software = bool(found.Flags & c.DXGI_ADAPTER_FLAG_SOFTWARE)
                yield adapter, Adapter(ffi.string(found.Description), bytes(found.AdapterLuid), software)


def _open(luid: bytes) -> tuple[Com, Com]:
    create, wanted = library("d3d12.dll").D3D12CreateDevice, (c.D3D_FEATURE_LEVEL_11_0, iid("ID3D12Device"))
    for pointer, adapter in _adapters():
        if adapter.luid == luid:
            with ExitStack() as undo:
                device = Com("ID3D12Device", received("D3D12CreateDevice", create, pointer.pointer, *wanted))
                undo.enter_context(device)
                direct = struct("D3D12_COMMAND_QUEUE_DESC", Type=c.COMMAND_LIST_TYPE_DIRECT)
                queue = device.create("CreateCommandQueue", "ID3D12CommandQueue", direct)
                undo.pop_all()
            return device, queue
    raise Unsupported("The Direct3D 12 adapter is gone.")


@cache
def _own() -> list[D3D12Context]:
    create = library("d3d12.dll").D3D12CreateDevice
    try:
        # With nowhere to put the device, the call only says whether there could be one.
        return [
            D3D12Context(adapter, _open)
            for pointer, adapter in _adapters()
            if create(pointer.pointer, c.D3D_FEATURE_LEVEL_11_0, iid("ID3D12Device"), ffi.NULL) >= 0
        ]
    except DriverError as error:
        raise Unsupported(f"Direct3D 12's adapters cannot be listed: {error}.") from None


def contexts() -> list[D3D12Context]:
    with _lock:
        if not _own():
            raise Unsupported("Direct3D 12 is installed, but no adapter has a driver for it.")
        return list(_own())


def choose(near: Context | None) -> D3D12Context:
    luid = near and near.luid
    return min(contexts(), key=lambda context: (context.luid != luid, context.software))


def users_context(device: int, queue: int) -> D3D12Context:
    library("d3d12.dll")
    with _lock, ExitStack() as undo:
        our_device = undo.enter_context(reference("ID3D12Device", device, "device"))
        our_queue = undo.enter_context(reference("ID3D12CommandQueue", queue, "queue"))
        if device_of(our_queue) != our_device.pointer:
            raise ValueError("The queue belongs to another device.")
        if our_queue.described("D3D12_COMMAND_QUEUE_DESC").Type not in _QUEUE_TYPES:
            raise ValueError("The queue must be a direct, compute or copy queue.")
        if (context := _by_queue.get(our_queue.pointer)) is None:
            luid = ffi.new("uint8_t[8]")
            our_device.GetAdapterLuid(luid)
            listed = (adapter for _, adapter in _adapters() if adapter.luid == bytes(luid))
            adapter = next(listed, Adapter("an unlisted adapter", bytes(luid), False))
            context = _by_queue[our_queue.pointer] = D3D12Context(adapter, lambda _: (our_device, our_queue))
            context.open()
            undo.pop_all()
        return context
