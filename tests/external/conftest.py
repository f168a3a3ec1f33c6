"""The user's application, the foreign program, and a count of descriptors."""

import gc

import pytest

from tests.foreign.peer import Peer
from tests.foreign.user_vulkan import STANDIN_EXTENSIONS, Application
from tests.standins import vulkan
from tests.support.vulkan import USUAL_EXTENSIONS, lasting_application


def _lend(request, application):
    """Close what the test made in an application that outlives it."""
    earlier = list(application.children)

    def tidy():
        gc.collect(0)
        application.finish()
        for child in [child for child in application.children if child not in earlier]:
            child.close()

    request.getfixturevalue("stage").cleanup.callback(tidy)
    return application


@pytest.fixture
def user(request):
    """A `VulkanDevice` on plain lavapipe, and its application."""
    device, application = lasting_application(USUAL_EXTENSIONS, "{}")
    return device, _lend(request, application)


@pytest.fixture
def outsider(request, stage):
    """An application with semaphores and dma-bufs. crossbuf's own devices get them too."""
    stage.use_vulkan(additions=True)
    return _lend(request, lasting_application(STANDIN_EXTENSIONS, "outsider")[1])


@pytest.fixture(scope="module")
def lasting_peer():
    with Peer() as peer:
        yield peer


@pytest.fixture
def peer(request, lasting_peer):
    return _lend(request, lasting_peer)


@pytest.fixture
def peer_with_additions(stage):
    stage.use_vulkan(additions=True)
    environment = vulkan.environment(additions=True, delay_ms=20)
    return stage.cleanup.enter_context(Peer(STANDIN_EXTENSIONS, environment=environment))


@pytest.fixture
def new_application(stage):
    return lambda *extensions, **more: stage.cleanup.enter_context(Application(extensions, **more))
