"""moderngl's objects, read back by moderngl and by drawing."""

import moderngl
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import crossbuf

from .guests import assert_shared, get, put
from .objects import noise

DTYPES = {
    "f1": "u1",
    "nu2": "u2",
    **{name: name for name in ("f2", "f4", "u1", "u2", "u4", "i1", "i2", "i4")},
}
POINTS = """#version 330
uniform sampler2D colours;
in vec2 place;
flat out vec4 colour;
void main() {
    gl_Position = vec4(place, 0, 1);
    colour = texelFetch(colours, ivec2(gl_VertexID, 0), 0);
}"""
FLAT = "#version 330\nflat in vec4 colour; out vec4 result; void main() { result = colour; }"


def check(obj, guest, shape, dtype, read):
    with crossbuf.share(obj) as shared:
        assert_shared(shared, guest, lambda: np.frombuffer(read(), dtype).reshape(shape))


def test_every_kind(gl, guest):
    for obj, shape in (
        (gl.buffer(reserve=21), 21),
        (gl.texture((5, 3), 3), (3, 5, 3)),
        (gl.texture3d((5, 3, 2), 1), (2, 3, 5, 1)),
        (gl.texture_array((5, 3, 2), 2), (2, 3, 5, 2)),
        (gl.simple_framebuffer((5, 3), 3), (3, 5, 3)),
    ):
        check(obj, guest, shape, "u1", obj.read)
    cube, renderbuffer = gl.texture_cube((3, 3), 4), gl.renderbuffer((5, 3), 3)
    check(cube, guest, (6, 3, 3, 4), "u1", lambda: b"".join(map(cube.read, range(6))))
    check(renderbuffer, guest, (3, 5, 3), "u1", gl.framebuffer([renderbuffer]).read)


def test_every_dtype(gl, guest):
    for name, dtype in DTYPES.items():
        texture = gl.texture((5, 3), 4, dtype=name)
        check(texture, guest, (3, 5, 4), dtype, texture.read)


@pytest.mark.parametrize("samples", [0, 4])
def test_depth_objects(gl, guest, samples):
    for depth in (gl.depth_texture((5, 3), samples=samples), gl.depth_renderbuffer((5, 3), samples=samples)):
        target = gl.framebuffer(depth_attachment=depth)
        target.clear(depth=0.25)
        for obj in (depth, target):
            with crossbuf.share(obj) as shared:
                assert_allclose(get(shared, guest), np.full((3, 5), 0.25, "f4"), atol=1e-6, strict=True)


def test_a_draw_uses_what_the_guest_wrote_and_the_guest_sees_the_draw(gl, guest):
    vertices, colours, target = gl.buffer(reserve=32), gl.texture((4, 1), 4), gl.simple_framebuffer((4, 1))
    points = gl.vertex_array(gl.program(POINTS, FLAT), vertices, "place")
    with (
        crossbuf.share(vertices, shape=(4, 2), dtype="f4") as places,
        crossbuf.share(colours) as palette,
        crossbuf.share(target) as frame,
    ):
        target.use()
        colours.use()
        for columns in ([0, 1, 2, 3], [2, 0, 3, 1]):
            values = noise((1, 4, 4))
            put(places, guest, np.float32([[column / 2 - 0.75, 0] for column in columns]))
            put(palette, guest, values)
            points.render(moderngl.POINTS)
            assert_array_equal(get(frame, guest)[:, columns], values)


def test_released_object(gl):
    texture = gl.texture((5, 3), 4)
    texture.release()
    with pytest.raises(crossbuf.StateError, match="released"):
        crossbuf.share(texture)
