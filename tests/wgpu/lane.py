"""A pytest plugin that connects wgpu, and keeps the conformance suite to wgpu with each other API."""

import os

import crossbuf
from tests.support.selection import keep_to
from tests.support.table import ROWS, Row

from .party import ADOPTED, WgpuParty

crossbuf.connect_wgpu()
ON_SWIFTSHADER = os.environ.get("TEST_VULKAN_DEVICE") == "SwiftShader"
GUESTS = ("cpu", "vulkan", "opencl", *(() if ON_SWIFTSHADER else ("opengl", "cuda")))
ROWS["wgpu"] = Row("wgpu", lambda stage: WgpuParty(stage.cleanup), graphics=True, adopts=ADOPTED)
pytest_collection_modifyitems = keep_to(ROWS, (*GUESTS, "wgpu"), "wgpu")
