"""What only Wine's own Direct3D 12 shows: its faults, and several threads at once."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

import crossbuf
from crossbuf._apis.d3d12 import binding, discovery, faults
from tests.conformance.checks import takes_turns
from tests.support.stage import Case


def test_wines_faults_are_listed_and_quoted():
    assert crossbuf.device("d3d12")._context.faults == faults.FAULTS
    with pytest.raises(crossbuf.Unsupported, match=str(faults.NO_SHARED_HANDLES)):
        crossbuf.buffer(16, "uint8", home="d3d12", exportable="d3d12-resource")


def test_vulkan_imports_direct3ds_mapping_though_wine_says_that_it_cannot(stage):
    scene = stage.scene(Case("d3d12", "vulkan"))
    assert (scene.route().name, scene.route().copies) == ("mapped", 0)
    takes_turns(scene)


def test_threads_that_begin_together_share_one_device_queue_and_fence(monkeypatch):
    made, create, threads = [], binding.Com.create, 4

    def slowly(self, method, *arguments):
        made.append(method)
        # The other threads get every chance to overtake.
        time.sleep(0.01)
        return create(self, method, *arguments)

    def begin(seed):
        barrier.wait()
        with crossbuf.buffer(16, "uint8", home="d3d12:0") as buffer:
            buffer.write(bytearray([seed] * 16))
            return buffer.home._context, buffer.read().tolist() == [seed] * 16

    monkeypatch.setattr(discovery, "_own", cache(discovery._own.__wrapped__))
    monkeypatch.setattr(binding.Com, "create", slowly)
    barrier = threading.Barrier(threads)
    with ThreadPoolExecutor(threads) as pool:
        contexts, right = zip(*pool.map(begin, range(threads)), strict=True)
    assert len(set(contexts)) == 1 and all(right)
    assert (made.count("CreateCommandQueue"), made.count("CreateFence")) == (1, 1)
