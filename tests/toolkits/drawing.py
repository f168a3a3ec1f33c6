"""Draws into the current compatibility context with PyOpenGL."""

import numpy as np
from OpenGL import GL


def clear(width, height):
    GL.glViewport(0, 0, width, height)
    GL.glClearColor(0, 0, 0, 1)
    GL.glClear(GL.GL_COLOR_BUFFER_BIT)


def draw_texture(name):
    """Over the whole viewport, row 0 at the bottom."""
    GL.glBindTexture(GL.GL_TEXTURE_2D, name)
    GL.glEnable(GL.GL_TEXTURE_2D)
    GL.glBegin(GL.GL_TRIANGLE_STRIP)
    for u, v in np.ndindex(2, 2):
        GL.glTexCoord2f(u, v)
        GL.glVertex2f(2 * u - 1, 2 * v - 1)
    GL.glEnd()
    GL.glDisable(GL.GL_TEXTURE_2D)


def draw_points(count):
    """From the bound buffer's pairs of floats."""
    GL.glEnableClientState(GL.GL_VERTEX_ARRAY)
    GL.glVertexPointer(2, GL.GL_FLOAT, 0, None)
    GL.glDrawArrays(GL.GL_POINTS, 0, count)
    GL.glDisableClientState(GL.GL_VERTEX_ARRAY)


def positions_of(pixels, width, height):
    """The clip coordinates of the centres of `(row, column)` pixels."""
    return ((np.array(pixels)[:, ::-1] + 0.5) / (width, height) * 2 - 1).astype(np.float32)


def lit(frame):
    return np.argwhere(frame[..., :3].any(axis=-1)).tolist()
