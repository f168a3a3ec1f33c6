"""Vulkan's part in the `external` route."""

from collections.abc import Sequence
from functools import partial
from threading import get_ident
from typing import TYPE_CHECKING, Any

from ..._core import handles
from ..._core.context import Queue
from ..._core.errors import Unsupported
from ..._core.external import ExternalSharing, Point, Semaphore, is_tiled
from ..._core.ffi import ffi
from ..._core.handles import Handle
from ..._core.layout import Layout
from ..._core.memory import Memory
from ..._core.operations import Call, Cell, guarded, in_python, pointer_to
from ..._core.vulkan_natives import MEMORY_EXTENSION, SEMAPHORE_EXTENSION
from ..._core.waiting import SLICE_NANOSECONDS, wait_until
from . import generated as c
from .binding import call, calling_threads, check, create, export_descriptor, struct
from .buffers import allocate_buffer, import_buffer
from .imaging import allocate_image, import_image
from .memory import VulkanMemory
from .physical import SEMAPHORE_TYPES, packed_version, semaphore_type_info

if TYPE_CHECKING:
    from .context import VulkanContext


class VulkanExternalSharing(ExternalSharing):
    def __init__(self, context: "VulkanContext") -> None:
        self._context = context
        enabled, physical = context.extensions, context.physical
        self.lack = (
            "the Vulkan driver imports no kind of memory handle"
            if MEMORY_EXTENSION in enabled
            else f"the Vulkan device does not have {MEMORY_EXTENSION} enabled"
        )

        kinds: list[str] = []
        if MEMORY_EXTENSION in enabled:
            kinds.append(handles.OPAQUE)
            if handles.WINDOWS:
                kinds += [handles.KMT, *handles.D3D12_MEMORY]
            elif "VK_EXT_external_memory_dma_buf" in enabled:
                kinds.append(handles.DMA_BUF)
        features = {kind: physical.buffer_sharing(kind).externalMemoryFeatures for kind in kinds}
        self.memory_imports = _with(features, c.EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT)
        self.memory_exports = _exported(features, c.EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT)

        kinds = []
        if SEMAPHORE_EXTENSION in enabled:
            has_timelines = (
                context.api_version >= packed_version(1, 2) or "VK_KHR_timeline_semaphore" in enabled
            )
            if has_timelines and "timelineSemaphore" in context.features:
                kinds = [handles.TIMELINE, handles.D3D12_FENCE] if handles.WINDOWS else [handles.TIMELINE]
            kinds += handles.BINARY_KINDS
        self.semaphore_lack = (
            "the Vulkan driver imports no kind of semaphore"
            if kinds or SEMAPHORE_EXTENSION not in physical.extensions
            else f"the Vulkan device does not have {SEMAPHORE_EXTENSION} enabled"
        )
        features = {kind: physical.semaphore_features(kind) for kind in kinds}
        self.semaphore_imports = _with(features, c.EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT)
        self.semaphore_exports = _exported(features, c.EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT)

    def allocate(
        self, layout: Layout, queue: Queue, kinds: Sequence[str], *, image: bool, host_visible: bool
    ) -> Memory:
        if image:
            return allocate_image(self._context, layout, kinds)
        return allocate_buffer(self._context, layout, kinds, host_visible=host_visible)

    def import_memory(self, handle: Handle, layout: Layout, queue: Queue) -> Memory:
        return (import_image if is_tiled(handle) else import_buffer)(self._context, handle, layout)

    def acquire(self, memories: Sequence[Any], queue: Queue, wait: Point | None) -> None:
        self._transfer(memories, True, wait, None)

    def release(self, memories: Sequence[Any], queue: Queue, signal: Point | None) -> None:
        self._transfer(memories, False, None, signal)

    def enqueue_release(self, memories: Sequence[Any]) -> None:
        self._transfer(memories, False, None, None, may_wait=False)

    def acquire_calls(
        self, memories: Sequence[Any], queue: Queue, semaphore: Semaphore | None, value: Cell
    ) -> Sequence[Call]:
        return self._transferring(memories, True, semaphore, value)

    def release_calls(
        self, memories: Sequence[Any], queue: Queue, semaphore: Semaphore | None, value: Cell
    ) -> Sequence[Call]:
        return self._transferring(memories, False, semaphore, value)

    def _transferring(
        self, memories: Sequence[VulkanMemory], inward: bool, semaphore: Semaphore | None, value: Cell
    ) -> list[Call]:
        """`_transfer` as a program's calls. One memory that has yet to change hands needs only a submit."""

        def transfer() -> None:
            point = Point(semaphore, int(value)) if semaphore else None
            self._transfer(memories, inward, *((point, None) if inward else (None, point)))

        if len(memories) != 1:
            return [in_python(transfer)]
        (memory,), submitter, pointers = memories, self._context.submitter, None
        if semaphore:
            pointers = semaphore.kind, ffi.new("uint64_t *", semaphore.value), pointer_to(value, "uint64_t *")
        send = submitter.prepare(
            [memory.transfer_command(inward)], *((pointers, None) if inward else (None, pointers))
        )
        note_owner = partial(setattr, memory, "acquired", inward)
        submit = partial(
            submitter.submit, [], host_waits=not (inward or semaphore), submitted=note_owner, send=send
        )
        return guarded(
            partial(getattr, memory, "acquired"), not inward, [in_python(submit)], instead=transfer
        )

    def _transfer(
        self,
        memories: Sequence[VulkanMemory],
        inward: bool,
        wait: Point | None,
        signal: Point | None,
        may_wait: bool = True,
    ) -> None:
        commands = []
        for memory in memories:
            if memory.acquired != inward:
                commands.append(memory.transfer_command(inward))

        def note_owner() -> None:
            for memory in memories:
                memory.acquired = inward

        if commands or wait or not inward:
            host_waits = may_wait and not inward and signal is None
            self._context.submitter.submit(
                commands, wait, signal, host_waits=host_waits, submitted=note_owner
            )

    def _semaphore(self, kind: str, export: Any = None) -> Semaphore:
        context = self._context
        vk, info = context.vk, struct("VkSemaphoreCreateInfo", semaphore_type_info(kind), export)
        value = create(vk, "vkCreateSemaphore", context.device, info, 0)
        return Semaphore(kind, value, context.lease("semaphore", vk.DestroySemaphore, value))

    def new_semaphore(self, kind: str) -> tuple[Semaphore, Handle]:
        vk, device, handle_type = self._context.vk, self._context.device, SEMAPHORE_TYPES[kind]
        semaphore = self._semaphore(kind, struct("VkExportSemaphoreCreateInfo", handleTypes=handle_type))
        which = {"semaphore": semaphore.value, "handleType": handle_type}
        if kind in handles.FD_KINDS:
            info = struct("VkSemaphoreGetFdInfoKHR", **which)
            value = export_descriptor(vk, "vkGetSemaphoreFdKHR", device, info)
        else:
            value = create(
                vk,
                "vkGetSemaphoreWin32HandleKHR",
                device,
                struct("VkSemaphoreGetWin32HandleInfoKHR", **which),
            )
        return semaphore, handles.owning(Handle(kind, value))

    def import_semaphore(self, handle: Handle) -> Semaphore:
        vk, device = self._context.vk, self._context.device
        if handle.kind not in self.semaphore_imports:
            raise Unsupported(f"{self._context} cannot import a {handle.kind} semaphore")
        semaphore = self._semaphore(handle.kind)
        which = {"semaphore": semaphore.value, "handleType": SEMAPHORE_TYPES[handle.kind]}
        with handles.consumed(handle) as value:
            if handle.kind in handles.FD_KINDS:
                call(
                    vk,
                    "vkImportSemaphoreFdKHR",
                    device,
                    struct("VkImportSemaphoreFdInfoKHR", fd=value, **which),
                )
            else:
                info = struct("VkImportSemaphoreWin32HandleInfoKHR", handle=value, **which)
                call(vk, "vkImportSemaphoreWin32HandleKHR", device, info)
        return semaphore

    def wait_on_host(self, point: Point) -> None:
        vk, device = self._context.vk, self._context.device
        info = struct(
            "VkSemaphoreWaitInfo",
            semaphoreCount=1,
            pSemaphores=[point.semaphore.value],
            pValues=[point.value],
        )

        def reached() -> bool:
            code = vk.WaitSemaphores(device, info, SLICE_NANOSECONDS)
            check("vkWaitSemaphores", code)
            return not code

        calling_threads.add(get_ident())
        wait_until(reached, "The party that signals wait=")

    def signal_on_host(self, point: Point) -> None:
        info = struct("VkSemaphoreSignalInfo", semaphore=point.semaphore.value, value=point.value)
        call(self._context.vk, "vkSignalSemaphore", self._context.device, info)


def _exported(features: dict[str, int], wanted: int) -> tuple[str, ...]:
    """Direct3D 12's own kinds are left for it to make."""
    foreign = (*handles.D3D12_MEMORY, handles.D3D12_FENCE)
    return tuple(kind for kind in _with(features, wanted) if kind not in foreign)


def _with(features: dict[str, int], wanted: int) -> tuple[str, ...]:
    return tuple(kind for kind, flags in features.items() if flags & wanted)
