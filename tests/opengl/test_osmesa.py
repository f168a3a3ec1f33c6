"""Contexts of OSMesa, which MuJoCo uses under `MUJOCO_GL=osmesa`. Each test has a process of its own."""

import textwrap

import pytest

from tests.support.processes import output_of

PRELUDE = """
import ctypes, numpy as np, crossbuf
assert "opengl" not in [device.api for device in crossbuf.devices()]
osmesa = ctypes.CDLL("libOSMesa.so.8")
osmesa.OSMesaCreateContext.restype = osmesa.OSMesaGetCurrentContext.restype = ctypes.c_size_t

class Context:
    def __init__(self, height, width):
        self.pixels = np.zeros((height, width, 4), np.uint8)
        self.handle = osmesa.OSMesaCreateContext(0x1908, None)

    def make_current(self):
        height, width, _ = self.pixels.shape
        handle = ctypes.c_size_t(self.handle)
        assert osmesa.OSMesaMakeCurrent(handle, self.pixels.ctypes, 0x1401, width, height)

picture = np.random.default_rng(0).integers(0, 256, (6, 10, 4), np.uint8)
"""


def in_osmesa(script):
    return output_of(PRELUDE + textwrap.dedent(script))


def test_its_framebuffer_is_written_and_its_buffers_are_mapped():
    script = """
        (context := Context(6, 10)).make_current()
        with crossbuf.share(crossbuf.GLFramebuffer(0)) as frame:
            frame.write(picture)
            osmesa.glFinish()
            print((context.pixels == picture).all())
        for guest in ("cpu", "opencl"):
            with crossbuf.buffer(4, "u1", home="opengl", guests=[guest]) as buffer:
                with buffer.access(guest) as array:
                    array.fill(7)
                print(buffer.route(guest).name, buffer.read().sum())
    """
    assert in_osmesa(script).split() == ["True", "mapped", "28", "mapped", "28"]


def test_the_context_that_was_current_is_put_back():
    script = """
        first, second = Context(6, 10), Context(3, 5)
        with crossbuf.share(crossbuf.GLFramebuffer(0), context=first) as frame:
            print(osmesa.OSMesaGetCurrentContext())
            second.make_current()
            frame.write(picture)
            print(osmesa.OSMesaGetCurrentContext() == second.handle, (frame.read() == picture).all())
            print(crossbuf.share(crossbuf.GLFramebuffer(0)).shape)
    """
    assert in_osmesa(script).splitlines() == ["0", "True True", "(3, 5, 4)"]


@pytest.mark.slow
def test_a_mujoco_renderer():
    script = """
        import mujoco, crossbuf
        body = '<light pos="0 0 3"/><geom size=".3" rgba="1 0 0 1"/>'
        model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{body}</worldbody></mujoco>")
        mujoco.mj_forward(model, data := mujoco.MjData(model))
        with mujoco.Renderer(model, 48, 64) as renderer:
            renderer.update_scene(data)
            with crossbuf.share(renderer) as frame:
                seen = frame.read(flip=True)[..., :3]
                print(frame.home._context.system.name, seen[24, 32].argmax())
                print((seen == renderer.render()).all())
    """
    assert output_of(script, MUJOCO_GL="osmesa", PYOPENGL_PLATFORM="osmesa").split() == [
        "osmesa",
        "0",
        "True",
    ]
