from importlib import import_module
from itertools import permutations

import pytest

from crossbuf import _apis
from crossbuf._cli.selftest import USES, summary
from crossbuf._routes import planner
from tests.standins import cuda, opencl, vulkan

GL_TO_CL = "selftest --home opengl --guest opencl"
ORDERING = "--check home-first --check guest-first"


def tried(report):
    return [result for result in report["results"] if result["status"] != "unavailable"]


def statuses(report, check):
    return [result["checks"][check]["status"] for result in tried(report)]


@pytest.mark.parametrize("api", [*_apis.NAMES, "wgpu"])
def test_every_api_has_a_whole_client(api):
    assert not import_module(f"crossbuf._cli.clients.{api}").Client.__abstractmethods__


@pytest.mark.slow
def test_everything_passes_without_the_viewer_or_pytest(command):
    command.plant("import sys; sys.modules.update(moderngl=None, glfw=None, PIL=None, pytest=None)")
    report = command.report("selftest")
    assert report["passed"] and report["os"] and report["versions"]["pyopencl"]
    devices = [device["id"] for device in report["devices"]]
    assert all(device["driver"] for device in report["devices"] if device["api"] != "cpu")
    pairs = {pair for pair in permutations(devices, 2) if pair[1] != "wgpu:0"}
    assert len(report["results"]) == len(pairs) * len(planner.NAMES) * 2
    assert {(result["home"], result["guest"]) for result in tried(report)} == pairs
    for result in tried(report):
        assert {"aliasing", "home-first", "guest-first", "conversion"} <= result["checks"].keys()
        assert "torch" in result["checks"] or result["guest"] != "cpu:0"
    uses = {(use["home"], use["guest"], use["check"]) for use in report["uses"] if use["status"] == "passed"}
    for guest in ("cpu:0", "opencl:0"):
        assert {("opengl:0", guest, name) for name in USES} <= uses
        for home in ("vulkan:0", "wgpu:0"):
            assert {(home, guest, name) for name in ("texture", "1080p", "feed")} <= uses
    assert report["proved"]["wgpu"] == ["external", "mapped", "staged"]
    assert report["proved"]["opencl"] == ["mapped", "staged"] and report["proved"]["cuda"] == []
    assert report["summary"].endswith("CUDA: not tested. HIP: not tested. No GPU was tested.")
    for role in ("home", "guest"):
        for device in devices:
            flights = [r["checks"][f"{role}-first"]["in_flight"] for r in tried(report) if r[role] == device]
            assert any(flights) == (device != "cpu:0" and (role, device) != ("guest", "wgpu:0"))


def test_the_registered_route_on_the_stand_ins(command, cuda_standin):
    command.env |= cuda.environment() | opencl.environment()
    report = command.report("selftest --home opengl --route registered --check aliasing --check conversion")
    assert {result["guest"] for result in tried(report)} == {"cuda:0", "opencl:1"}
    assert all(result["detail"] for result in report["results"] if result["status"] == "unavailable")


@pytest.mark.slow
def test_the_external_route_with_semaphores_on_the_stand_ins(command, cuda_standin):
    command.env |= vulkan.environment(discrete=True, gl_semaphores=True) | cuda.environment()
    report = command.report("selftest --home vulkan --guest cuda:0 --guest opengl --route external")
    assert [result["blocks"] for result in tried(report)] == [False] * 4


def test_draws_reach_a_buffer_without_shader_storage(command):
    command.env["MESA_EXTENSION_OVERRIDE"] = "-GL_ARB_shader_storage_buffer_object"
    text = command.run("selftest --home opengl --guest cpu --route staged --check home-first").stdout
    assert text.splitlines()[-1].startswith(
        "passed (2 passed). OpenGL: proved only through the host. Vulkan: not"
    )


def test_a_missing_wait_for_the_home_is_caught(command):
    command.plant("""
        from crossbuf._apis.opengl.context import GLContext
        GLContext.wait = GLContext.emit_wait = lambda *_: []
    """)
    report = command.report(f"selftest --home opengl --guest cpu --route mapped {ORDERING}", status=1)
    buffer = tried(report)[0]["checks"]
    assert "the guest ran before the home's work was done" in buffer["home-first"]["detail"]
    assert buffer["guest-first"]["status"] == "passed"


def test_a_missing_wait_for_the_guest_is_caught(command):
    command.plant("""
        from crossbuf._apis.opencl.queues import Queue
        from crossbuf._cli.clients.opencl import Client

        fill, wait, fills = Client.start_fill, Queue.wait, []
        Client.start_fill = lambda *arguments: fills.append(1) or fill(*arguments)
        Queue.wait = lambda self, *rest: self.flush() if fills else wait(self, *rest)
    """)
    report = command.report(f"{GL_TO_CL} --route mapped {ORDERING}", status=1)
    assert statuses(report, "home-first") == ["passed", "passed"]
    for result in tried(report):
        assert "the home ran before the guest's work was done" in result["checks"]["guest-first"]["detail"]


def test_wgpus_queued_writes_being_left_behind_is_caught(command):
    command.plant("""
        from crossbuf._apis.wgpu.connected import ConnectedContext
        ConnectedContext.flush = lambda self: None
    """)
    report = command.report("selftest --home wgpu --guest cpu --route mapped --check conversion", status=1)
    assert statuses(report, "conversion")[0] == "failed"


def test_without_wgpu_nothing_is_missed(command):
    command.plant("import sys; sys.modules['wgpu'] = None")
    report = command.report("selftest --guest cpu --route staged --check aliasing")
    assert report["apis"]["wgpu"] == {"status": "unavailable", "detail": "wgpu is not installed"}
    assert "wgpu" not in report["summary"]


def test_a_copy_that_passes_for_zero_copy_is_caught(command):
    command.plant("""
        from crossbuf._routes.staged import Staged
        Staged.copies = property(lambda self: 0, lambda self, value: None)
    """)
    text = command.run(f"{GL_TO_CL} --route staged --check aliasing", status=1).stdout
    assert "the route claims no copy, but the memory is not shared" in text


def test_a_conversion_that_is_wrong_both_ways_is_caught(command):
    command.plant("""
        from crossbuf._resources import transfer
        check = transfer.check_options
        transfer.check_options = lambda layout, flip, *rest: check(layout, False, *rest)
    """)
    report = command.report(f"{GL_TO_CL} --route staged --check conversion", status=1)
    assert statuses(report, "conversion") == ["passed", "failed"]


def test_it_goes_on_after_a_crash(command):
    command.plant("""
        import os
        from crossbuf._resources.resource import Resource

        def access(self, device, *rest, access=Resource.access):
            return os.abort() if self.route(device).name == "mapped" else access(self, device, *rest)

        Resource.access = access
    """)
    report = command.report("selftest --home opengl --guest cpu --check aliasing", status=1)
    assert statuses(report, "aliasing") == ["crashed", "crashed", "passed", "passed"]
    assert not report["passed"]


def test_testing_nothing_is_no_pass(command):
    command.remove_drivers()
    assert "Nothing was tested" in command.run("selftest", status=1).stdout


def test_a_feed_proves_a_route_only_for_its_subscriber():
    feed = {"home": "opengl:0", "guest": "cuda:0", "check": "feed", "route": "mapped", "status": "passed"}
    proved = summary.proved_routes({"devices": [], "results": [], "uses": [feed]})
    assert (proved["opengl"], proved["cuda"]) == (["mapped"], [])


def test_a_software_driver_beside_a_gpu_is_not_taken_for_it():
    software = {"cpu:0": True, "opengl:0": True, "vulkan:0": False, "vulkan:1": True, "cuda:0": False}
    passes = [("opengl:0", "vulkan:1", "external"), ("vulkan:0", "cuda:0", "staged")]
    report = {
        "passed": True,
        "apis": {api: {"status": "ok"} for api in _apis.NAMES},
        "devices": [{"id": spec, "software": flag} for spec, flag in software.items()],
        "results": [{"home": h, "guest": g, "route": r, "status": "passed"} for h, g, r in passes],
        "uses": [],
    }
    report["proved"] = summary.proved_routes(report)
    assert summary.last_line(report).startswith(
        "passed (2 passed). OpenGL: proved external, but not on a GPU. "
        "Vulkan, CUDA: proved only through the host."
    )
