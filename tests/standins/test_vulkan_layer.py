"""The harness itself: validation, identity, counts, injected failures and subprocesses."""

import os
from pathlib import Path

import pytest

from tests import newest_mesa
from tests.fixtures import left_out_unless
from tests.foreign.binding import VulkanError
from tests.foreign.peer import Peer, PeerError
from tests.foreign.user_vulkan import EXTERNAL, SEMAPHORE_FD, STANDIN_EXTENSIONS, Application
from tests.reliability.apart import passes_apart
from tests.standins import vulkan

LAYER = vulkan.load()
ROOT = Path(__file__).resolve().parents[2]
OUT_OF_DEVICE_MEMORY, DEVICE_LOST, EXTENSION_NOT_PRESENT = -2, -4, -7


@pytest.fixture(autouse=True)
def strict():
    with LAYER.strict():
        yield


@pytest.mark.parametrize("additions", [False, True])
def test_a_planted_hazard_is_reported(additions):
    LAYER.set("additions", additions)
    with Application() as application:
        application.buffer(64).fill(bytes(64), hazard=True)
    (message,) = LAYER.validation_messages()
    assert "WRITE-AFTER-WRITE" in message
    assert LAYER.validation_messages() == []


def test_repeated_messages_are_all_reported():
    with Application() as application:
        for _ in range(15):
            application.buffer(64).fill(bytes(64), hazard=True)
    assert len(LAYER.validation_messages()) == 15


def test_a_leak_is_reported_when_the_device_goes():
    with Application() as application:
        application.buffer(64)
        application.children.clear()
    assert any("vkDestroyDevice" in message for message in LAYER.validation_messages())


def test_plain_and_standin_devices_live_side_by_side():
    with Application() as plain:
        LAYER.set("additions", True)
        with Application(STANDIN_EXTENSIONS) as added:
            assert "stand-in" in added.name
            assert "stand-in" not in plain.name
            assert (added.device_uuid, added.driver_uuid) == (plain.device_uuid, plain.driver_uuid)
        LAYER.set("other_gpu", True)
        with Application() as other:
            assert other.device_uuid != plain.device_uuid
            assert other.driver_uuid != plain.driver_uuid


def test_validation_sits_above_the_additions():
    LAYER.set("additions", True)
    with Application([SEMAPHORE_FD]) as application, pytest.raises(VulkanError):
        application.semaphore().export()
    assert "not created for export" in LAYER.violations()[0]
    assert any("handleType" in message for message in LAYER.validation_messages())


def test_added_functions_need_their_extension():
    LAYER.set("additions", True)
    with Application([]) as application, pytest.raises(VulkanError) as raised:
        application.semaphore().export()
    assert raised.value.code == EXTENSION_NOT_PRESENT


@pytest.mark.parametrize("additions", [False, True])
def test_calls_and_objects_are_counted(additions):
    LAYER.set("additions", additions)
    before = LAYER.live()
    with Application() as application:
        buffer = application.buffer(16)
        assert LAYER.live() - before == {"instance": 1, "device": 1, "buffer": 1, "memory": 1}
        LAYER.reset_counts()
        job = buffer.fill(bytes(16))
        calls = LAYER.calls()
        assert calls["vkQueueSubmit"] == calls["vkBeginCommandBuffer"] == calls["vkAllocateMemory"] == 1
        assert calls["host_waits"] == 0
        job.wait()
        assert (LAYER.calls()["host_waits"], LAYER.calls()["idles"]) == (1, 0)
    assert LAYER.live() == before


def test_calls_fail_on_request():
    with Application() as application:
        LAYER.fail("vkAllocateMemory", OUT_OF_DEVICE_MEMORY, after=1, times=2)
        codes = []
        for _ in range(4):
            try:
                application.buffer(16)
                codes.append(0)
            except VulkanError as error:
                codes.append(error.code)
    assert codes == [0, OUT_OF_DEVICE_MEMORY, OUT_OF_DEVICE_MEMORY, 0]


@pytest.mark.parametrize("call", ["vkCreateInstance", "vkCreateDevice", "vkQueueSubmit"])
def test_a_failure_leaves_nothing_behind(call):
    before = LAYER.live()
    LAYER.fail(call, OUT_OF_DEVICE_MEMORY)
    with pytest.raises(VulkanError), Application() as application:
        application.buffer(16).fill(bytes(16))
    assert LAYER.live() == before


def test_unknown_names_are_refused():
    with pytest.raises(ValueError, match="vkNothing"):
        LAYER.fail("vkNothing", DEVICE_LOST)
    with pytest.raises(ValueError, match="speed"):
        LAYER.set("speed", 1)


def test_delayed_work_exposes_a_missing_wait():
    LAYER.set("additions", True)
    LAYER.set("delay_ms", 500)
    with Application() as application:
        buffer = application.buffer(4, host_visible=True)
        buffer.mapped[:4] = b"past"
        job = buffer.fill(b"next")
        assert buffer.mapped[:4] == b"past"
        job.wait()
        assert buffer.mapped[:4] == b"next"


@pytest.mark.parametrize(
    ("first", "second", "complaint"),
    [
        ({"release": EXTERNAL}, {"release": EXTERNAL}, "released twice"),
        ({"acquire": EXTERNAL}, {"acquire": EXTERNAL}, "acquired twice"),
        ({"release": EXTERNAL}, {}, "used after its release"),
    ],
)
def test_ownership_must_alternate(first, second, complaint):
    with Application() as application:
        buffer = application.buffer(4, kind="opaque-fd")
        buffer.fill(b"once", **first).wait()
        assert LAYER.violations() == []
        buffer.fill(b"more", **second).wait()
    assert complaint in LAYER.violations()[-1]


def test_a_subprocess_takes_options_and_reports_on_standard_error():
    peer = Peer(environment=vulkan.environment(additions=True))
    assert "stand-in" in peer.name
    buffer = peer.buffer(4, kind="opaque-fd")
    buffer.fill(b"oops", hazard=True, release=EXTERNAL)
    buffer.fill(b"more")
    with pytest.raises(PeerError, match=r"(?s)WRITE-AFTER-WRITE.*used after its release"):
        peer.close()


@pytest.mark.slow
def test_everything_holds_on_the_newest_mesa():
    left_out_unless(newest_mesa.available(), "needs micromamba")
    environment = os.environ | newest_mesa.environment()
    with Application() as system, Peer(environment=environment) as newest:
        assert newest.device_uuid != system.device_uuid
    files = sorted(ROOT.glob("tests/standins/test_vulkan_*.py")) + sorted(
        ROOT.glob("tests/foreign/test_*.py")
    )
    passes_apart("-m", "not slow", *files, environment=environment)
