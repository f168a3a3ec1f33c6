"""YUV and resizing for every home, guest and route. tests/video checks the host's own results."""

import numpy as np

import crossbuf
from tests.support.party import SHAPE, pattern
from tests.support.stage import CASES, over
from tests.support.table import ROWS

from .checks import any_route

pytestmark = any_route
NV12 = SHAPE[:2], (SHAPE[0] // 2, SHAPE[1] // 2, 2)
SMALLER = (5, 7), (3, 4, 2)


def nv12(planes):
    return crossbuf.YUV(*planes, matrix="bt709")


def within_a_level(got, wanted):
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1)


@over(
    case for case in CASES if case.kind.endswith("image") and not case.raw and not ROWS[case.guest].graphics
)
def test_each_plane_is_ordered_with_its_own_queue_and_with_the_home(scene, stage):
    guest, on_host = scene.guest, stage.cleanup.enter_context(crossbuf.image(SHAPE, np.uint8, home="cpu"))
    values = [pattern(1, shape) for shape in NV12]
    planes = [guest.new(pattern(0, shape)) for shape in NV12]
    for plane, data in zip(planes, values, strict=True):
        guest.fill(plane, data)
    scene.resource.write(nv12(planes))
    guest.fill(planes[1], pattern(2, NV12[1]))
    on_host.write(nv12(values))
    within_a_level(scene.read_at_home(), on_host.native)

    values = [pattern(0, shape) for shape in SMALLER]
    planes = [guest.new(data) for data in values]
    scene.fill_at_home(pattern(3))
    scene.resource.read(nv12(planes), resize="bilinear", flip=True)
    scene.fill_at_home(pattern(4))
    on_host.write(pattern(3))
    on_host.read(nv12(values), resize="bilinear", flip=True)
    for plane, data in zip(planes[::-1], values[::-1], strict=True):
        within_a_level(guest.read(plane, data.shape), data)
