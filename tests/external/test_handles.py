"""`export` and `from_handle`, between crossbuf's homes and with programs that know nothing of it."""

import mmap
import multiprocessing
import os
import pickle
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest

import crossbuf
from crossbuf._core.oshandles import memory_file
from tests.conformance.checks import any_route, same
from tests.foreign.user_vulkan import SHADER_READ_ONLY
from tests.support.party import SHAPE, pattern

from .helpers import EXTENT, NBYTES, ROOMY, as_array, descriptors, handle_of, imported_by, trade

pytestmark = any_route
HOMES = ["cpu", "opengl", "vulkan", "opencl", "opencl-external", "cuda"]
ON_THE_GPU = ["opengl", "vulkan", "opencl-external", "cuda"]
KINDS = pytest.mark.parametrize("kind", ["buffer", "image"])


def _exportable(stage, kind, party, exportable=True, shape=SHAPE):
    made = getattr(crossbuf, kind)(shape, "uint8", home=party.spec, exportable=exportable)
    return stage.cleanup.enter_context(made)


def _imported(stage, handle, party, **more):
    return stage.cleanup.enter_context(crossbuf.from_handle(handle, home=party.spec, **more))


@KINDS
@pytest.mark.parametrize("importer", HOMES)
@pytest.mark.parametrize("exporter", HOMES)
def test_every_home_imports_from_every_other(stage, exporter, importer, kind):
    giver, taker = stage.parties(exporter, importer)
    source = _exportable(stage, kind, giver)
    giver.fill(source.native, pattern(0))
    with source.export() as handle:
        assert handle.kind == ("opaque-fd" if exporter in ON_THE_GPU else "host")
        assert not os.get_inheritable(handle.value)
        target = _imported(stage, handle, taker)
    assert (type(target), target.shape, target.home) == (type(source), SHAPE, crossbuf.device(taker.spec))
    for turn, (resource, party) in enumerate([(target, taker), (source, giver)] * 2):
        with resource.access(party.spec) as native:
            seen = party.start_reading(native)
            party.fill(native, pattern(turn + 1))
        same(seen(), pattern(turn))
    target.write(pattern(8)[1:3, 2:5], region=np.s_[1:3, 2:5])
    expected = pattern(4)
    expected[1:3, 2:5] = pattern(8)[1:3, 2:5]
    same(source.read(), expected)
    source.close()
    same(target.read(), expected)


@KINDS
@pytest.mark.parametrize("home", ON_THE_GPU)
def test_a_foreign_program_imports(stage, peer, home, kind):
    (party,) = stage.parties(home)
    resource = _exportable(stage, kind, party)
    with resource.export() as handle:
        theirs = imported_by(peer, handle)
    trade(theirs, resource, party)


@pytest.mark.parametrize("home", HOMES)
@pytest.mark.parametrize(
    ("kind", "memory"),
    [
        ("buffer", {}),
        ("buffer", {"dedicated": True}),
        ("buffer", {"offset": 4096}),
        ("image", {"dedicated": True}),
        ("image", {"offset": 4096}),
        ("image", {"tiling": "linear"}),
        ("image", {"layout": SHADER_READ_ONLY}),
    ],
    ids=str,
)
def test_a_foreign_program_exports(stage, peer, home, kind, memory):
    (party,) = stage.parties(home)
    theirs = getattr(peer, kind)(ROOMY if kind == "buffer" else EXTENT, kind="opaque-fd", **memory)
    with handle_of(theirs) as handle:
        resource = _imported(stage, handle, party, shape=SHAPE, dtype="uint8")
    trade(theirs, resource, party)


@pytest.mark.parametrize("home", ["opengl", "opencl-external"])
def test_an_offset_that_the_home_cannot_honour_costs_a_copy_or_is_refused(stage, peer, home):
    (party,) = stage.parties(home)
    with handle_of(peer.buffer(ROOMY, kind="opaque-fd", offset=4096)) as handle:
        assert "offset" in _imported(stage, handle, party, shape=SHAPE).route(party.spec).detail
        with pytest.raises(crossbuf.Unsupported, match="offset"):
            crossbuf.from_handle(handle, home=party.spec, shape=SHAPE, require="zero-copy")


@pytest.mark.parametrize("home", HOMES)
def test_host_memory_from_any_program_is_imported_at_its_offset(stage, home):
    (party,) = stage.parties(home)
    stage.cleanup.callback(os.close, descriptor := memory_file("theirs"))
    os.ftruncate(descriptor, 8192)
    resource = _imported(stage, crossbuf.Handle("host", descriptor, 8192, offset=4160), party, shape=SHAPE)
    os.pwrite(descriptor, pattern(1).tobytes(), 4160)
    with resource.access(party.spec) as native:
        same(party.read(native), pattern(1))
        party.fill(native, pattern(2))
    assert os.pread(descriptor, 8192, 0) == (bytes(4160) + pattern(2).tobytes()).ljust(8192, b"\0")


@pytest.mark.parametrize("home", ["cpu", "vulkan", "opencl", "cuda-integrated"])
def test_any_program_maps_a_host_handle(stage, home):
    (party,) = stage.parties(home)
    resource = _exportable(stage, "buffer", party, "host")
    with resource.export() as handle, mmap.mmap(handle.value, handle.size) as mapping:
        mapping[:NBYTES] = pattern(1).tobytes()
        with resource.access(party.spec) as native:
            same(party.read(native), pattern(1))
            party.fill(native, pattern(2))
        same(as_array(mapping[:NBYTES]), pattern(2))


@pytest.mark.parametrize("home", ["vulkan", "opengl", "cuda"])
@pytest.mark.parametrize("options", [{}, {"dedicated_only": True}], ids=str)
def test_a_handle_carries_the_allocation_and_not_only_the_pixels(stage, home, options):
    stage.use_vulkan(**options)
    giver, taker = stage.parties("vulkan", home)
    for kind in ("image", "buffer"):
        source = _exportable(stage, kind, giver, shape=(2, 3, 4))
        with source.export() as handle:
            native = source.native
            assert (handle.size, handle.memory_type) == (native.allocation_size, native.memory_type)
            assert handle.size > 24 and handle.dedicated == (kind == "image" or bool(options))
            assert handle.device_uuid == giver.spec.uuid and len(handle.driver_uuid) == 16
            target = _imported(stage, handle, taker)
        source.write(pattern(1, (2, 3, 4)))
        same(target.read(), pattern(1, (2, 3, 4)))


def test_importers_of_one_descriptor_are_independent(stage, peer):
    parties = stage.parties("vulkan", "opengl", "cuda", "opencl-external")
    theirs = peer.buffer(ROOMY, kind="opaque-fd")

    def import_all():
        with handle_of(theirs) as handle:
            resources = [crossbuf.from_handle(handle, home=party.spec, shape=SHAPE) for party in parties]
        # This takes the number that the handle had.
        with open(os.devnull) as bystander:
            while resources:
                theirs.fill(pattern(len(resources)).tobytes()).wait()
                for resource in resources:
                    same(resource.read(), pattern(len(resources)))
                resources.pop().close()
            assert os.path.samestat(os.fstat(bystander.fileno()), os.stat(os.devnull))

    import_all()
    before = descriptors()
    import_all()
    assert descriptors() == before


@KINDS
@pytest.mark.parametrize("guest", ["vulkan", "cpu", "opengl", "opencl-dma-buf"])
def test_a_dma_buf_is_exported(stage, outsider, kind, guest):
    home, party = stage.parties("vulkan", guest)
    resource = _exportable(stage, kind, home, "dma-buf")
    with resource.export() as handle:
        assert handle.kind == "dma-buf"
        if kind == "image":
            assert (handle.drm_format.to_bytes(4, "little"), handle.modifier) == (b"AB24", 0)
            assert handle.row_pitch >= SHAPE[1] * 4
        theirs, again = imported_by(outsider, handle), _imported(stage, handle, party)
    trade(theirs, resource, party)
    trade(theirs, again, party)


@pytest.mark.parametrize("home", ["vulkan", "cpu", "opengl", "cuda", "opencl-dma-buf"])
@pytest.mark.parametrize("fourcc", [None, b"AB24", b"XR24"])
def test_a_dma_buf_is_imported(stage, outsider, home, fourcc):
    (party,) = stage.parties(home)
    if fourcc is None:
        theirs, details, shape = outsider.buffer(ROOMY, kind="dma-buf"), {}, SHAPE
    else:
        format = "rgba8" if fourcc == b"AB24" else "bgra8"
        theirs, shape = (
            outsider.image(EXTENT, format, tiling="drm", kind="dma-buf", dedicated=True),
            SHAPE[:2],
        )
        details = {"tiling": None, "modifier": 0, "row_pitch": theirs.row_pitch, "usage": None}
        details["drm_format"] = int.from_bytes(fourcc, "little")
    with handle_of(theirs, memory_type=None, **details) as handle:
        resource = _imported(stage, handle, party, shape=shape)
    if fourcc == b"XR24":
        theirs.fill(pattern(1).tobytes()).wait()
        same(resource.read(), pattern(1)[..., [2, 1, 0, 3]])
    else:
        trade(theirs, resource, party)


def _invert_in_child(pipe):
    with pipe.recv() as handle, crossbuf.from_handle(handle, home="cpu") as resource:
        pipe.send("imported")
        pipe.recv()
        resource.write(~resource.read())


@pytest.mark.parametrize(("home", "kind"), [("vulkan", "image"), ("cpu", "buffer")])
def test_a_handle_crosses_to_a_spawned_process(stage, capfd, home, kind):
    resource = _exportable(stage, kind, *stage.parties(home))
    spawning = multiprocessing.get_context("spawn")
    ours, theirs = spawning.Pipe()
    child = spawning.Process(target=_invert_in_child, args=(theirs,))
    child.start()
    stage.cleanup.callback(child.kill)
    theirs.close()
    with resource.export() as handle:
        ours.send(handle)
        with pytest.raises(TypeError, match="multiprocessing"):
            pickle.dumps(handle)
    assert ours.recv() == "imported"
    resource.write(pattern(1))
    ours.send("go")
    child.join()
    same(resource.read(), ~pattern(1))
    assert (child.exitcode, capfd.readouterr().err) == (0, "")


def test_export_is_refused_with_the_remedy(stage):
    with (
        crossbuf.buffer(4, "uint8", home="vulkan") as plain,
        pytest.raises(crossbuf.Unsupported, match="exportable=True"),
    ):
        plain.export()
    resource = _exportable(stage, "buffer", *stage.parties("vulkan"))
    with pytest.raises(crossbuf.Unsupported, match="exportable='dma-buf'"):
        resource.export("dma-buf")
    resource.export().close()
    with pytest.raises(crossbuf.StateError, match="resized"):
        resource.resize(8)


def test_a_handle_that_a_queue_sends_late_arrives_or_says_what_to_do():
    queue = multiprocessing.get_context("spawn").Queue()
    with crossbuf.buffer(4, "uint8", home="cpu", exportable=True) as buffer:
        with buffer.export() as handle:
            pass
        with pytest.raises(crossbuf.StateError, match=r"keep it open .* or put `resource.export\(\)`"):
            ForkingPickler.dumps(handle)
        queue.put(buffer.export())
        with queue.get(timeout=60) as received, crossbuf.from_handle(received, home="cpu") as other:
            buffer.write(b"ping")
            assert other.read().tobytes() == b"ping"
    queue.close()
    queue.join_thread()
