import numpy as np
import pyglet
import pyrender
import pytest
import trimesh
from OpenGL import GL

import crossbuf

from . import gl_state
from .contract import Contract, Kind

W, H = 64, 48
# pyrender uses this name, which NumPy 2 dropped.
np.infty = np.inf


def staged(renderer, seed, far=20.0):
    pose = trimesh.transformations.compose_matrix(angles=(0.4, 0.5, 0), translate=(seed / 3, 0, -3))
    renderer.scene = pyrender.Scene(ambient_light=(0.5, 0.3, 0.1))
    renderer.scene.add(pyrender.Mesh.from_trimesh(trimesh.creation.box(), smooth=False), pose=pose)
    renderer.scene.add(pyrender.PerspectiveCamera(0.8, znear=0.5, zfar=far))
    return renderer


def frame(index, **more):
    def draw(renderer, _):
        return renderer.render(renderer.scene)[index]

    return Kind(staged, lambda seed: seed, rendered=True, draw=draw, options={"flip": True}, **more)


class TestPyrender(Contract):
    kinds = {
        "colour": frame(0, convert=lambda read: read[..., :3]),
        "linear-depth": frame(1, share={"attachment": "linear-depth"}, tolerance=1e-5),
    }

    def open(self):
        return pyrender.OffscreenRenderer(W, H)

    def destroy(self, renderer):
        renderer.delete()

    def make_current(self, renderer):
        renderer._platform.make_current()

    def state(self):
        return pyglet.gl.current_context


@pytest.mark.parametrize("guest", ["write", "cuda"], indirect=True)
def test_distances_follow_the_camera(guest):
    renderer = pyrender.OffscreenRenderer(W, H)
    with pytest.raises(ValueError, match="`render` first"):
        crossbuf.share(renderer)
    renderer.render(staged(renderer, 0).scene)
    with (
        crossbuf.share(renderer, attachment="linear-depth") as depth,
        crossbuf.share(renderer, attachment="depth") as raw,
    ):
        for far in (5.0, None):
            own = renderer.render(staged(renderer, 1, far).scene, pyrender.RenderFlags.DEPTH_ONLY)[::-1]
            assert 0 < (own == 0).mean() < 1
            np.testing.assert_allclose(guest.get(depth), own, rtol=1e-5)
            np.testing.assert_array_equal(guest.get(raw) == 1, own == 0)
        renderer.viewport_width = W // 2
        renderer.render(renderer.scene)
        with pytest.raises(crossbuf.StateError, match="again"):
            depth.read()
    del renderer._renderer._latest_znear
    with pytest.raises(crossbuf.Unsupported, match=r"_latest_znear.*tested with pyrender 0\.1\.45"):
        crossbuf.share(renderer, attachment="linear-depth")
    renderer.delete()
    with pytest.raises(crossbuf.ContextError, match="deleted"):
        crossbuf.share(renderer)


@pytest.mark.parametrize("guest", ["cuda"], indirect=True)
def test_the_shader_that_decodes_leaves_the_state_alone(guest):
    def state():
        keys = (GL.GL_SHADER_STORAGE_BUFFER_BINDING, GL.GL_SHADER_STORAGE_BUFFER_START, size)
        found = [gl_state.snapshot(), GL.glGetInteger(GL.GL_SHADER_STORAGE_BUFFER_BINDING)]
        for index in range(2):
            for key in keys:
                GL.glGetInteger64i_v(key, index, value := np.zeros(1, np.int64))
                found.append(value.item())
        GL.glActiveTexture(GL.GL_TEXTURE0)
        found += [GL.glGetInteger(GL.GL_SAMPLER_BINDING), GL.glGetInteger(GL.GL_TEXTURE_BINDING_2D)]
        GL.glActiveTexture(GL.GL_TEXTURE3)
        return found

    renderer, size = pyrender.OffscreenRenderer(W, H), GL.GL_SHADER_STORAGE_BUFFER_SIZE
    own = renderer.render(staged(renderer, 0).scene)[1][::-1]
    renderer._platform.make_current()
    first, second, third = GL.glGenBuffers(3)
    GL.glBindBufferBase(GL.GL_SHADER_STORAGE_BUFFER, 0, first)
    GL.glBindBufferRange(GL.GL_SHADER_STORAGE_BUFFER, 1, second, 256, 64)
    GL.glBindBuffer(GL.GL_SHADER_STORAGE_BUFFER, third)
    # With this sampler, a texture without mipmaps would read as zeros.
    GL.glBindSampler(0, GL.glGenSamplers(1))
    GL.glActiveTexture(GL.GL_TEXTURE0)
    GL.glBindTexture(GL.GL_TEXTURE_2D, GL.glGenTextures(1))
    GL.glActiveTexture(GL.GL_TEXTURE3)
    GL.glUseProgram(next(iter(renderer._renderer._program_cache._program_cache.values()))._program_id)
    before = state()
    with crossbuf.share(renderer, attachment="linear-depth") as depth:
        np.testing.assert_allclose(guest.get(depth), own, rtol=1e-5)
        assert depth.route("cuda").name == "registered"
    assert state() == before
    renderer.delete()
