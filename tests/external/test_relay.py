"""OpenGL is told an imported texture's layout even where the other party has no semaphore."""

import pytest

import crossbuf
from crossbuf._apis.opengl.external import GLExternalSharing
from tests.conformance.checks import same
from tests.support.party import SHAPE, pattern
from tests.support.vulkan import USUAL_EXTENSIONS, Application, VulkanParty, device_of


@pytest.fixture
def opengl(stage):
    return stage.parties("opengl-semaphores")[0]


def waits_and_signals(standin):
    calls = standin.calls()
    standin.reset_counts()
    return calls["glWaitSemaphoreEXT"], calls["glSignalSemaphoreEXT"]


@pytest.mark.parametrize(("make", "count"), [(crossbuf.image, 1), (crossbuf.buffer, 0)])
def test_a_texture_goes_round_the_semaphore_each_way(opengl, vulkan_standin, make, count):
    vulkan_standin.reset_counts()
    with make(SHAPE, "uint8", home=opengl.spec, exportable=True) as ours:
        assert waits_and_signals(vulkan_standin) == (count, count)
        with ours.export() as handle, crossbuf.from_handle(handle, home=opengl.spec) as theirs:
            assert waits_and_signals(vulkan_standin) == (count, count)
            for seed in range(3):
                with ours.access(opengl.spec) as native:
                    opengl.fill(native, pattern(seed))
                same(theirs.read(), pattern(seed))
                assert waits_and_signals(vulkan_standin) == (4 * count, 4 * count)


def test_a_new_texture_closes_cleanly_and_leaves_no_semaphore(opengl, vulkan_standin):
    before = vulkan_standin.live()
    crossbuf.image(SHAPE, "uint8", home=opengl.spec, exportable=True).close()
    assert not {"semaphore", "gl_semaphore"} & set(vulkan_standin.live() - before)
    assert not vulkan_standin.validation_messages()


def test_a_batch_leaves_together(stage, opengl, vulkan_standin):
    images = [crossbuf.image(SHAPE, "uint8", home=opengl.spec, exportable=True) for _ in range(2)]
    for image in images:
        stage.cleanup.enter_context(image).export().close()
    for _ in range(2):
        vulkan_standin.reset_counts()
        with crossbuf.access(images, opengl.spec):
            pass
        assert waits_and_signals(vulkan_standin) == (3, 3)


def test_a_guest_is_told_the_layout_too(stage, opengl, vulkan_standin):
    home = device_of(application := Application(USUAL_EXTENSIONS))
    stage.cleanup.callback(application.close)
    with home, crossbuf.image(SHAPE, "uint8", home=home, guests=[opengl.spec]) as image:
        vulkan_standin.reset_counts()
        with image.access(opengl.spec) as native:
            opengl.fill(native, pattern(1))
        assert image.route(opengl.spec).blocks and waits_and_signals(vulkan_standin) == (2, 2)
        same(image.read(), pattern(1))


def test_no_turn_waits_for_unrelated_vulkan_work(stage, opengl, monkeypatch):
    image = stage.cleanup.enter_context(crossbuf.image(SHAPE, "uint8", home=opengl.spec, exportable=True))
    image.export().close()
    monkeypatch.setenv("CROSSBUF_TIMEOUT", "1")
    with VulkanParty(stage.cleanup, crossbuf.device("vulkan")).stalled():
        image.write(pattern(1))
        same(image.read(), pattern(1))
        image.close()


def test_a_semaphore_left_signalled_is_waited_for_first(opengl, monkeypatch):
    hand_over = GLExternalSharing._hand_over

    def interrupt(self, memories, point, inward):
        if inward:
            raise KeyboardInterrupt
        hand_over(self, memories, point, inward)

    with crossbuf.image(SHAPE, "uint8", home=opengl.spec, exportable=True) as image:
        image.write(pattern(1))
        image.export().close()
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(GLExternalSharing, "_hand_over", interrupt)
            image.read()
        same(image.read(), pattern(1))


def test_a_texture_does_without_a_semaphore_that_cannot_be_imported(opengl, vulkan_standin):
    vulkan_standin.fail("glImportSemaphoreFdEXT", 0x0501)
    with crossbuf.image(SHAPE, "uint8", home=opengl.spec, exportable=True) as image:
        image.export().close()
        image.write(pattern(1))
        same(image.read(), pattern(1))
    assert waits_and_signals(vulkan_standin) == (0, 0)
