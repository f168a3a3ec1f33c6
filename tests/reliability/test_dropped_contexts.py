"""Resources that are dropped together with their OpenGL context."""

from tests.support.processes import output_of

SOURCE = """
import gc, moderngl, numpy as np, crossbuf
from crossbuf._core.lease import live_objects

gc.disable()
for destroy_first in (False, True) * 3:
    gl = moderngl.create_standalone_context(backend="egl")
    image = crossbuf.image((8, 8, 4), "uint8", home="opengl")
    image.write(np.ones((3, 8, 8), np.float32))
    if destroy_first:
        gl.release()
    del image
    if not destroy_first:
        gl.release()
    # Unlike `stats`, this frees nothing.
    print(live_objects()["opengl texture"])
"""


def test_they_are_let_go_when_the_next_context_is_used():
    assert output_of(SOURCE).split() == ["1"] * 6
