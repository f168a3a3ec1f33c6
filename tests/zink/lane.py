"""A pytest plugin that keeps the suites to OpenGL with Vulkan and the CPU, where OpenGL is Zink."""

import os
from unittest import mock

import moderngl
import pytest

from tests.opengl.raw import egl_context
from tests.support import opengl
from tests.support.selection import keep_to
from tests.support.table import ROWS

from .parties import VULKAN_ROWS

opengl.VERSION = 330
ROWS.update(VULKAN_ROWS)
_WITHOUT_ROWS = (
    "test_every_kind_of_opengl_object",
    "test_a_brokers_memory_is_not_freed_under_its_work_when_a_wait_fails",
    "test_a_finalizer_leaves_gl_objects_to_the_next_call_in_their_context",
    "test_a_batch_over_two_contexts_is_right_or_refused",
    "test_resize_replaces_the_native_object_and_survives_bad_shapes",
)
pytest_collection_modifyitems = keep_to(ROWS, ("cpu", "opengl", *VULKAN_ROWS), "opengl", _WITHOUT_ROWS)


@pytest.fixture(scope="session", autouse=True)
def _zink_without_layers():
    """Opens both EGL displays, and so Zink's Vulkan instances, whose calls are not ours to validate."""
    with mock.patch.dict(os.environ):
        del os.environ["VK_INSTANCE_LAYERS"]
        context = moderngl.create_standalone_context(backend="egl")
        renderer = context.info["GL_RENDERER"]
        context.release()
        with egl_context("core"):
            pass
    assert renderer.startswith("zink") and "SwiftShader" in renderer, renderer
