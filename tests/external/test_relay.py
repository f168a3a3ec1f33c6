"""OpenGL is told an imported texture's layout even where the other party has no semaphore."""

import pytest

import crossbuf
from crossbuf._apis.opengl.external import GLExternalSharing
from tests.conformance.checks import same
from tests.support.party import SHAPE, pattern


@pytest.fixture
def opengl(stage):
    return stage.parties("opengl-semaphores")[0]


def waits_and_signals(standin):
    calls = standin.calls()
    standin.reset_counts()
    return calls["glWaitSemaphoreEXT"], calls["glSignalSemaphoreEXT"]


@pytest.mark.parametrize(("make", "count"), [(crossbuf.image, 1), (crossbuf.buffer, 0)])
def test_each_turn_of_a_texture_is_one_wait_and_one_signal(opengl, vulkan_standin, make, count):
    vulkan_standin.reset_counts()
    with make(SHAPE, "uint8", home=opengl.spec, exportable=True) as ours:
        assert waits_and_signals(vulkan_standin) == (count, 0)
        with ours.export() as handle, crossbuf.from_handle(handle, home=opengl.spec) as theirs:
            assert waits_and_signals(vulkan_standin) == (0, count)
            for seed in range(3):
                with ours.access(opengl.spec) as native:
                    opengl.fill(native, pattern(seed))
                same(theirs.read(), pattern(seed))
                assert waits_and_signals(vulkan_standin) == (2 * count, 2 * count)


def test_a_new_texture_closes_cleanly_and_leaves_no_semaphore(opengl, vulkan_standin):
    before = vulkan_standin.live()
    crossbuf.image(SHAPE, "uint8", home=opengl.spec, exportable=True).close()
    assert not {"semaphore", "gl_semaphore"} & set(vulkan_standin.live() - before)
    assert not vulkan_standin.validation_messages()


def test_a_batch_leaves_on_one_signal(stage, opengl, vulkan_standin):
    images = [crossbuf.image(SHAPE, "uint8", home=opengl.spec, exportable=True) for _ in range(2)]
    for image in images:
        stage.cleanup.enter_context(image).export().close()
    for _ in range(2):
        vulkan_standin.reset_counts()
        with crossbuf.access(images, opengl.spec):
            pass
        assert waits_and_signals(vulkan_standin)[1] == 1


def test_a_semaphore_left_signalled_is_not_used_again(opengl, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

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
