"""A registration or an import that succeeds with the wrong object is rejected before its first use."""

from tests.conformance.checks import any_route, guest_sees_home_writes, home_sees_guest_writes
from tests.support.stage import Case, over

pytestmark = any_route
REASONS = {
    Case("opengl", "opencl-gpu", "mutable-buffer"): ("registered", "120 bytes out of 240"),
    Case("opengl", "opencl-gpu", "mutable-image"): ("registered", "as (5, 6, 1), not (10, 6, 1)"),
    Case("vulkan", "opencl-external"): ("external", "bytes out of 240"),
}


@over(REASONS, quick=True)
def test_an_object_of_the_wrong_size_is_rejected(stage, case, opencl_standin):
    opencl_standin.set("half_size", True)
    scene = stage.scene(case)
    route, reason = REASONS[case]
    assert reason in scene.route().rejected[route]
    guest_sees_home_writes(scene)
    home_sees_guest_writes(scene)
