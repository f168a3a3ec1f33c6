"""Allocates memory that can be exported, through another API if the home cannot do so itself."""

from collections.abc import Iterator, Mapping, Sequence

from .. import _apis
from .._core import handles
from .._core.context import Context, Queue
from .._core.errors import DriverError, Unsupported
from .._core.handles import Handle
from .._core.layout import Layout
from .._core.memory import Exporter, Memory, closed_on_failure
from .._core.program import execute


def common_kinds(home: Context, guests: Sequence[Context]) -> list[str]:
    """The kinds of handle to export: one that every guest imports, or else the best one for each guest."""
    offered = home.external.memory_imports
    taken = [[kind for kind in offered if kind in guest.external.memory_imports] for guest in guests]
    for_all = [kind for kind in offered if all(kind in kinds for kinds in taken)]
    return for_all[:1] or list(dict.fromkeys(kinds[0] for kinds in taken if kinds))


class _Origin(Exporter):
    """Exports memory that the home imported, by asking the context that allocated it. Owns that memory."""

    def __init__(self, memory: Memory) -> None:
        assert memory.exporter is not None
        self.kinds = memory.exporter.kinds
        self._memory = memory

    def export(self, kind: str) -> Handle:
        assert self._memory.exporter is not None
        return self._memory.exporter.export(kind)

    def close(self) -> None:
        self._memory.dispose()
        self._memory.context.collect()


class Unexported(Exporter):
    """The exporter of memory that crossbuf allocated without export. It tells each guest why that was."""

    kinds = ()

    def __init__(self, reasons: Mapping[Context, str]) -> None:
        self._reasons = reasons

    def reason(self, guest: Context) -> str:
        return self._reasons.get(
            guest, f"the memory was not allocated for export; name {guest.api} in guests="
        )

    def export(self, kind: str) -> Handle:
        raise Unsupported("The memory was not allocated for export.")


def _allocators(home: Context, kind: str) -> Iterator[Context]:
    """The contexts that might allocate for `home`, best first."""
    yield home
    if kind == handles.HOST:
        yield _apis.host()
    elif home.identity.known and kind in home.external.memory_imports:
        yield from (broker for broker in _apis.brokers(home.identity, home.driver_uuid) if broker is not home)


def allocate_exportable(
    home: Context,
    layout: Layout,
    queue: Queue,
    kinds: Sequence[str],
    *,
    image: bool,
    host_visible: bool = False,
    importers: Sequence[Context] = (),
) -> Memory:
    """Allocate memory for `home` that exports `kinds[0]`, and the other kinds where the driver can.

    Each of `importers` imports it once as a trial, so that a refusal comes while another allocator can
    still be tried.
    """
    if image and not home.external.shares_images:
        raise Unsupported(f"{home.api} neither exports nor imports a texture")
    reasons = []
    for allocator in _allocators(home, kinds[0]):
        offered = [kind for kind in kinds if kind in allocator.external.memory_exports]
        if offered[:1] != [kinds[0]]:
            continue
        try:
            allocator.check()
            if allocator is home:
                memory = home.external.allocate(
                    layout, queue, offered, image=image, host_visible=host_visible
                )
            else:
                origin = allocator.external.allocate(
                    layout, allocator.default_queue, offered, image=image, host_visible=host_visible
                )
                memory = _take_over(origin, home, queue, image)
            with closed_on_failure(memory):
                _try_importers(memory, importers)
            return memory
        except (Unsupported, DriverError) as error:
            reasons.append(str(error).rstrip("."))
    lack = "" if home.external.memory_imports else home.external.lack
    raise Unsupported(
        "; ".join(dict.fromkeys(reasons))
        or lack
        or f"neither {home} nor another API on its GPU exports {kinds[0]} handles"
    )


def _take_over(origin: Memory, home: Context, queue: Queue, image: bool) -> Memory:
    """Import another context's new allocation into `home`, and hand it over. The result owns `origin`."""
    with closed_on_failure(origin):
        exporter = _Origin(origin)
        if origin.context.is_host:
            memory = _over_host(origin, home, queue, image)
        else:
            origin.context.external.release([origin], origin.context.default_queue, None)
            with exporter.export(exporter.kinds[0]) as handle:
                memory = home.external.import_memory(handle, origin.layout, queue)
    memory.exporter = exporter
    with closed_on_failure(memory):
        if origin.context.is_host:
            assert home.host_sharing is not None
            execute(home.host_sharing.emit_to_device([memory], queue))
        else:
            home.external.prepare_for_host_waits(memory)
            home.external.acquire([memory], queue, None)
            # A caller whose route then fails frees the memory at once, so no work may be left on it.
            home.drain(queue)
            # OpenGL cannot map imported memory. The allocator's mapping serves instead, since it shows
            # OpenGL's writes once OpenGL has been waited for.
            memory.host = origin.host if home.graphics else None
    return memory


def _over_host(origin: Memory, home: Context, queue: Queue, image: bool) -> Memory:
    assert origin.host is not None
    if home.host_sharing is None or image:
        raise Unsupported(f"{home} cannot keep this in host memory")
    if obstacle := home.host_sharing.obstacle():
        raise Unsupported(obstacle)
    memory = home.host_sharing.import_host(origin.host, origin.layout, queue, stable=True)
    if memory.only_for_copies:
        memory.close()
        raise Unsupported(memory.only_for_copies)
    return memory


def _try_importers(memory: Memory, importers: Sequence[Context]) -> None:
    assert memory.exporter is not None
    for importer in importers:
        importer.check()
        sharing = importer.external
        for kind in [kind for kind in memory.exporter.kinds if kind in sharing.memory_imports][:1]:
            with memory.exporter.export(kind) as handle:
                sharing.import_memory(handle, memory.layout, importer.default_queue).dispose()
            importer.collect()
