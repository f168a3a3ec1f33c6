"""Repeats this folder's tests in contexts that need a process of their own."""

from pathlib import Path

import pytest

from tests.reliability.apart import passes_apart

# Some others cannot be turned off: asking Mesa 25 to breaks its core formats.
NEWER = (
    "ARB_buffer_storage ARB_shader_image_load_store "
    "ARB_direct_state_access ARB_get_texture_sub_image ARB_copy_image KHR_debug "
    "ARB_viewport_array AMD_pinned_memory EXT_memory_object EXT_memory_object_fd"
)
CONTEXTS = {
    "3.3": {
        "TEST_GL_PROFILES": "core",
        "TEST_GL_VERSION": "3.3",
        "MESA_GL_VERSION_OVERRIDE": "3.3",
        "MESA_EXTENSION_OVERRIDE": " ".join(f"-GL_{name}" for name in NEWER.split()),
    },
    # As NVIDIA answers a request for 3.3.
    "3.3 with extensions": {
        "TEST_GL_PROFILES": "core",
        "TEST_GL_VERSION": "3.3",
        "MESA_GL_VERSION_OVERRIDE": "3.3",
    },
    "es 3.0": {"TEST_GL_PROFILES": "es", "TEST_GL_VERSION": "3.0", "MESA_GLES_VERSION_OVERRIDE": "3.0"},
    "glx": {"TEST_GL_PROFILES": "glx"},
}
# Guests that would only repeat there what another shows.
LEFT_OUT = {
    "3.3": "cuda or opencl_standin",
    "3.3 with extensions": "cuda or opencl_standin or pocl",
    "es 3.0": "cuda or pocl",
    "glx": "pocl",
}
# Some tests are for other profiles than a context's, and the main run has them.
OTHER_PROFILES = "got empty parameter set for (profile)"
SKIPS = {
    "3.3": (OTHER_PROFILES, "no immutable buffers", "has one viewport"),
    "3.3 with extensions": (OTHER_PROFILES, "no immutable buffers", "has one viewport"),
    "es 3.0": (OTHER_PROFILES, "no immutable buffers", "no layered attachments"),
    "glx": (OTHER_PROFILES,),
}
FILES = ("buffers", "textures", "framebuffers", "state", "misuse")


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTEXTS)
def test_context(name):
    files = [Path(__file__).with_name(f"test_{file}.py") for file in FILES]
    chosen = ("-k", f"not ({LEFT_OUT[name]})")
    passes_apart(*files, *chosen, skips=SKIPS[name], display=name == "glx", **CONTEXTS[name])
