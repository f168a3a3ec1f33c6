"""A pytest plugin that keeps the suites to OpenGL with Vulkan, in a process where OpenGL is ANGLE."""

import os
from dataclasses import replace
from unittest import mock

import pytest

import crossbuf
from tests.support import opengl

from .party import AngleParty

# Before the table and the watchers import it.
opengl.GLParty = AngleParty

from tests.support.selection import keep_to  # noqa: E402
from tests.support.table import ROWS  # noqa: E402
from tests.zink.parties import VULKAN_ROWS  # noqa: E402

ROWS["opengl"] = replace(ROWS["opengl"], adopts=("mutable-buffer", "immutable-buffer", "mutable-image"))
ROWS.update(VULKAN_ROWS)
pytest_collection_modifyitems = keep_to(ROWS, ("cpu", "opengl", *VULKAN_ROWS), "opengl")


@pytest.fixture(scope="session", autouse=True)
def _angle_on_swiftshader():
    with mock.patch.dict(os.environ):
        # ANGLE's own Vulkan calls are not crossbuf's to validate.
        del os.environ["VK_INSTANCE_LAYERS"]
        AngleParty.context.__enter__()
    context = crossbuf.device("opengl")._context
    assert context.name.startswith("ANGLE") and "SwiftShader" in context.name, context.name
    # ANGLE does not say which device it is on, so crossbuf would not choose `external` by itself.
    assert context.uuid is None
    context.uuid = crossbuf.device("vulkan")._context.uuid
