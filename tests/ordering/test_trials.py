"""Planning tries routes out on the devices. What it then gives up must not be freed under the trial."""

import pytest

import crossbuf
from crossbuf._apis.vulkan.external import VulkanExternalSharing
from crossbuf._routes import exportable
from crossbuf._routes.external import External
from crossbuf._routes.link import Link
from crossbuf._routes.semaphores import Semaphores
from tests.conformance.checks import any_route
from tests.support.party import SHAPE
from tests.support.stage import Case, over

pytestmark = any_route
VULKAN = "vulkan-user-semaphores"


@pytest.fixture
def idle_at_close(watch, monkeypatch):
    """Requires a party to be idle whenever a route's memory and semaphores go, and lists those routes."""

    def require(party):
        closed, close = [], External.close

        def checked(route):
            closed.append(route)
            try:
                watch.free(party)
            finally:
                close(route)

        monkeypatch.setattr(External, "close", checked)
        return closed

    return require


def refuse(*_, **__):
    raise crossbuf.Unsupported("a planted refusal")


@over([Case(VULKAN, "vulkan-semaphores"), Case("vulkan-semaphores", VULKAN)], quick=True)
def test_semaphores_that_fail_their_trial_outlive_both_sides_work(watch, stage, case, monkeypatch):
    *_, party = stage.parties(case.home, case.guest, VULKAN)
    waits, acquire, make = [], VulkanExternalSharing.acquire, Semaphores.__init__

    def refusing_the_second_wait(sharing, memories, queue, wait):
        waits.extend([wait] if wait else [])
        (refuse if wait and len(waits) == 2 else acquire)(sharing, memories, queue, wait)

    def checking_at_close(semaphores, *contexts):
        make(semaphores, *contexts)
        semaphores.close = lambda close=semaphores.close: (watch.free(party), close())

    monkeypatch.setattr(VulkanExternalSharing, "acquire", refusing_the_second_wait)
    monkeypatch.setattr(Semaphores, "__init__", checking_at_close)
    assert "a planted refusal" in stage.scene(case).route().wait_reason


@over([Case(VULKAN, "cuda-lazy")], quick=True)
def test_a_trial_hand_over_is_over_when_the_route_is_known(watch, stage, case):
    """Ctrl-C may then drop the link, which is freed without a wait."""
    scene = stage.scene(case, invited=False, exportable=True)
    assert not scene.route().blocks
    watch.free(scene.home)


def test_a_route_that_a_cheaper_one_displaces_outlives_its_trial(stage, idle_at_close):
    home, guest = stage.parties(VULKAN, "opencl-semaphores")
    # Memory that others hold gets no trial hand-over, and so no wait after the trial of its semaphores.
    with (
        crossbuf.buffer(SHAPE, "u1", home=home.spec, exportable=True, stable=True) as shared,
        shared.export(),
    ):
        closed = idle_at_close(home)
        shared.route(guest.spec)
        assert closed


def test_a_route_whose_guest_cannot_copy_outlives_its_trial(stage, idle_at_close, monkeypatch):
    home, guest = stage.parties(VULKAN, "opengl-semaphores")
    with crossbuf.image(SHAPE, "u1", home=home.spec, exportable=True) as image, image.export():
        closed, target = idle_at_close(home), Link.target
        monkeypatch.setattr(
            Link, "target", lambda *given, **named: (target if closed else refuse)(*given, **named)
        )
        image.route(guest.spec)
        assert closed


def test_memory_from_a_broker_is_idle_when_a_guest_may_refuse_it(watch, stage, monkeypatch):
    _, home = stage.parties("vulkan", "opencl-external")
    tried = []
    monkeypatch.setattr(exportable, "_try_importers", lambda *given: tried.append(watch.free(home)))
    crossbuf.buffer(SHAPE, "u1", home=home.spec, exportable="opaque-fd").close()
    assert tried
