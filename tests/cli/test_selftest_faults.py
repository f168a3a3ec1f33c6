"""`selftest` fails under each fault of a driver, whether the call reports it or not."""

from pathlib import Path

import pytest

import crossbuf
from crossbuf._apis.vulkan.generated import ERROR_INVALID_EXTERNAL_HANDLE
from crossbuf._cli.selftest.verdicts import REFUSALS
from tests.standins import cuda, opencl, vulkan

pytestmark = pytest.mark.slow

GL_CUDA = "--home opengl --guest cuda:0"
GL_CL = "--home opengl --guest opencl:1"
VULKAN_CUDA = "--home vulkan --guest cuda:0 --route external"
VULKAN_GL = "--home vulkan --guest opengl --route external"
GL_CPU = "--home opengl --guest cpu"
ALIASING = "--check aliasing"


def assert_fails(command, words, complaint):
    lines = command.run(f"selftest {words}", status=1, violations=True).stdout.splitlines()
    assert lines[-1].startswith("failed (") and ": failed" in lines[-1]
    assert complaint in " ".join(" ".join(lines).split())


@pytest.fixture
def command(command, cuda_standin):
    """Each run is shorter for not starting OpenCL's driver. Its own tests bring that back."""
    command.env["OCL_ICD_VENDORS"] = str(command.folder / "nowhere")
    return command


@pytest.mark.parametrize(
    ("words", "call", "times"),
    [
        (f"{GL_CUDA} --route registered", "cuGraphicsMapResources", -1),
        # The planner goes on with a registered buffer, which it copies to the image.
        (f"{GL_CUDA} --route registered", "cuGraphicsGLRegisterImage", -1),
        # The allocation goes on with memory that is not exportable.
        (f"{GL_CUDA} --route external", "cuImportExternalMemory", 1),
        # The route goes on with host waits.
        (VULKAN_CUDA, "cuWaitExternalSemaphoresAsync", -1),
    ],
)
def test_a_cuda_call_that_fails(command, words, call, times):
    command.env |= vulkan.environment(additions=True) | cuda.environment(fail=f"{call}:999:0:{times}")
    assert_fails(command, f"{words} {ALIASING}", f"{call} failed with cuda error 999")


def test_a_first_use_does_not_pass_on_the_route_that_a_failure_left_it(command):
    command.env |= cuda.environment(fail="cuGraphicsGLRegisterImage:999:0:-1")
    assert_fails(command, f"{GL_CUDA} --check texture", "texture failed: cuGraphicsGLRegisterImage failed")


@pytest.mark.parametrize(
    ("words", "call", "complaint"),
    [
        (f"{VULKAN_CUDA} --check home-first", "cuWaitExternalSemaphoresAsync", "failed: "),
        (f"{GL_CUDA} --route registered --check conversion", "cuLaunchKernel", "than `write` should give"),
    ],
)
def test_a_cuda_call_that_does_nothing(command, words, call, complaint):
    command.env |= vulkan.environment(additions=True, delay_ms=50) | cuda.environment(patience_ms=500)
    # Programs call through cffi, and everything else through the bindings.
    command.plant(f"from cuda.bindings import driver; driver.{call} = lambda *_: (0,)")
    command.replace_call(call, "0")
    assert_fails(command, words, complaint)


@pytest.mark.parametrize(
    ("call", "body", "complaint"),
    [
        ("clEnqueueAcquireGLObjects", "-5", "clEnqueueAcquireGLObjects failed with opencl error -5"),
        ("clEnqueueReleaseGLObjects", "0", "failed: "),
    ],
)
def test_a_fault_of_opencl(command, call, body, complaint):
    del command.env["OCL_ICD_VENDORS"]
    command.env |= opencl.environment()
    command.replace_call(call, body)
    assert_fails(command, f"{GL_CL} --route registered {ALIASING}", complaint)


@pytest.mark.parametrize(
    ("call", "body", "check", "complaint"),
    [
        ("vkGetMemoryFdKHR", "-10", "aliasing", "vkGetMemoryFdKHR failed"),
        ("glImportSemaphoreFdEXT", "gl_error()", "aliasing", "glImportSemaphoreFdEXT failed"),
        ("glBufferStorageMemEXT", "None", "aliasing", "buffer to opengl:0, external: planning failed"),
        ("glWaitSemaphoreEXT", "None", "home-first", "the guest ran before the home's work was done"),
    ],
)
def test_a_fault_between_vulkan_and_opengl(command, call, body, check, complaint):
    command.env |= vulkan.environment(additions=True, gl_semaphores=True)
    command.replace_call(call, body)
    assert_fails(command, f"{VULKAN_GL} --check {check}", complaint)


@pytest.mark.parametrize(
    ("home", "call", "reached"), [("vulkan", "vkWaitForFences", 0), ("opengl", "glClientWaitSync", 0x911A)]
)
def test_a_fence_that_is_reached_early(command, home, call, reached):
    # On llvmpipe glMemoryBarrier waits too, which would hide the fault, so this context has none.
    command.env["MESA_GL_VERSION_OVERRIDE"] = "3.3"
    command.env["MESA_EXTENSION_OVERRIDE"] = "-GL_ARB_shader_image_load_store"
    command.replace_call(call, reached)
    words = f"--home {home} --guest cpu --route mapped --check home-first"
    assert_fails(command, words, "buffer to cpu:0, mapped: home-first")


@pytest.mark.parametrize(
    ("call", "body", "check", "complaint"),
    [
        ("glTexSubImage2D", "None", "texture", "texture failed: the "),
        ("glBlitFramebuffer", "None", "framebuffer", "framebuffer failed: the "),
        ("glDepthFunc", "real(0x0200)", "depth", "`read` gave other depths"),
        ("glTexSubImage2D", "arguments[4] > 1024 or real(*arguments)", "1080p", "1080p failed: "),
        ("glGetTexImage", "None", "feed", "the subscriber found other bytes than were published"),
    ],
)
def test_a_silent_fault_of_opengl_in_a_first_use(command, call, body, check, complaint):
    command.replace_call(call, body)
    assert_fails(command, f"{GL_CPU} --check {check}", complaint)


def test_a_refusal_that_is_not_listed_is_a_failure(command):
    command.plant("""
        from crossbuf import Unsupported
        from crossbuf._apis.opengl.host import GLHostSharing

        def expose(*_):
            raise Unsupported("it is Tuesday")

        GLHostSharing.expose = expose
    """)
    assert_fails(command, f"{GL_CPU} --route mapped {ALIASING}", "way, and yet it is Tuesday")


def test_semaphores_that_are_lost_with_no_error_are_a_failure(command):
    command.env |= vulkan.environment(additions=True, gl_semaphores=True)
    command.plant("""
        from crossbuf._apis.opengl.external import ExternalSharing, GLExternalSharing

        GLExternalSharing.import_semaphore = ExternalSharing.import_semaphore
    """)
    assert_fails(command, f"{VULKAN_GL} {ALIASING}", "both drivers take semaphores, and yet the host waits")


def test_what_a_machine_lacks_is_no_failure(command):
    """CUDA says that it has no OpenGL interop, as under WSL2, and there is no Vulkan to export memory."""
    command.env |= cuda.environment(gl_error=304) | {"VK_ICD_FILENAMES": str(command.folder / "nowhere")}
    report = command.report(f"selftest {GL_CUDA} {ALIASING}")
    assert (
        report["proved"]["cuda"] == ["staged"] and "CUDA: proved only through the host" in report["summary"]
    )


@pytest.mark.parametrize(("accepted", "status"), [(1, "unavailable"), (0, "failed")])
def test_vulkan_may_refuse_another_drivers_mapping_but_not_ordinary_pages(command, accepted, status):
    """The first pointer that the driver is asked about is that of crossbuf's probe."""
    count = "next(vars(table).setdefault('asked', iter(range(99))))"
    body = f"real(*arguments) if {count} < {accepted} else {ERROR_INVALID_EXTERNAL_HANDLE}"
    command.replace_call("vkGetMemoryHostPointerPropertiesEXT", body)
    report = command.report(f"selftest --home opengl --guest vulkan --route mapped {ALIASING}", status=1)
    assert {result["status"] for result in report["results"]} == {status}


def test_every_listed_refusal_is_one_that_crossbuf_gives():
    package = Path(crossbuf.__file__).parent
    source = "".join(
        path.read_text() for name in ("_apis", "_routes") for path in (package / name).rglob("*.py")
    )
    assert [words for listed in REFUSALS.values() for words in listed if words not in source] == []
