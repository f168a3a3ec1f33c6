"""Makes OpenGL objects as an application would, and reads them back without crossbuf."""

import itertools
from typing import NamedTuple

import numpy as np

import crossbuf

from .raw import GL, generate

SUFFIXES = {
    "8": "u1",
    "8_SNORM": "i1",
    "8UI": "u1",
    "8I": "i1",
    "16": "u2",
    "16_SNORM": "i2",
    "16UI": "u2",
    "16I": "i2",
    "32UI": "u4",
    "32I": "i4",
    "16F": "f2",
    "32F": "f4",
}
_TYPES = {
    "u1": GL.UNSIGNED_BYTE,
    "i1": GL.BYTE,
    "u2": GL.UNSIGNED_SHORT,
    "i2": GL.SHORT,
    "u4": GL.UNSIGNED_INT,
    "i4": GL.INT,
    "f2": GL.HALF_FLOAT,
    "f4": GL.FLOAT,
}
FACES = range(GL.TEXTURE_CUBE_MAP_POSITIVE_X, GL.TEXTURE_CUBE_MAP_POSITIVE_X + 6)
_LAYERED = (GL.TEXTURE_3D, GL.TEXTURE_2D_ARRAY)
_seeds = itertools.count()


class Format(NamedTuple):
    internal: int
    components: int
    channels: int
    dtype: str

    @property
    def transfer(self):
        return self.components, _TYPES[self.dtype]

    def shape(self, *size):
        return size if self.channels == 1 and len(size) == 2 else (*size, self.channels)


def sized(channels, suffix):
    base = ("RED", "RG", "RGB", "RGBA")[channels - 1] + ("_INTEGER" if suffix.endswith("I") else "")
    return Format(getattr(GL, "RGBA"[:channels] + suffix), getattr(GL, base), channels, SUFFIXES[suffix])


def depth(name):
    return Format(getattr(GL, name), GL.DEPTH_COMPONENT, 1, "f4")


RGBA8 = sized(4, "8")


def noise(shape, dtype="u1"):
    """Other values at each call. Floats leave 0 to 1, so that clamping shows."""
    random = np.random.default_rng(next(_seeds))
    if np.dtype(dtype).kind == "f":
        return random.uniform(-9, 9, shape).astype(dtype)
    # Signed normalised formats have two codes for -1, and may give either.
    limits = np.iinfo(dtype)
    return random.integers(limits.min + 1, limits.max, shape, dtype, endpoint=True)


def buffer(contents, flags=None):
    name = generate("Buffers")
    GL.BindBuffer(GL.ARRAY_BUFFER, name)
    if flags is None:
        GL.BufferData(GL.ARRAY_BUFFER, contents.nbytes, contents, GL.STATIC_DRAW)
    else:
        GL.BufferStorage(GL.ARRAY_BUFFER, contents.nbytes, contents, flags)
    return name


def buffer_bytes(profile, name, size):
    result = np.zeros(size, np.uint8)
    with profile.desktop():
        GL.BindBuffer(GL.ARRAY_BUFFER, name)
        GL.GetBufferSubData(GL.ARRAY_BUFFER, 0, size, result)
    return result


def texture(contents, format=RGBA8, target=GL.TEXTURE_2D, name=None, level=0):
    name = name or generate("Textures")
    GL.BindTexture(target, name)
    if target in _LAYERED:
        GL.TexImage3D(target, level, format.internal, *contents.shape[2::-1], 0, *format.transfer, contents)
    else:
        cube = target == GL.TEXTURE_CUBE_MAP
        for face, rows in zip(FACES, contents, strict=True) if cube else [(target, contents)]:
            GL.TexImage2D(face, level, format.internal, *rows.shape[1::-1], 0, *format.transfer, rows)
    assert not GL.GetError()
    return name


def empty_texture(format, height, width):
    name = generate("Textures")
    GL.BindTexture(GL.TEXTURE_2D, name)
    arguments = {
        GL.DEPTH24_STENCIL8: (GL.DEPTH_STENCIL, GL.UNSIGNED_INT_24_8),
        GL.DEPTH32F_STENCIL8: (GL.DEPTH_STENCIL, GL.FLOAT_32_UNSIGNED_INT_24_8_REV),
        GL.DEPTH_COMPONENT16: (GL.DEPTH_COMPONENT, GL.UNSIGNED_INT),
        GL.DEPTH_COMPONENT24: (GL.DEPTH_COMPONENT, GL.UNSIGNED_INT),
    }.get(format.internal, format.transfer)
    GL.TexImage2D(GL.TEXTURE_2D, 0, format.internal, width, height, 0, *arguments, 0)
    assert not GL.GetError()
    return name


def texels(profile, name, shape, format=RGBA8, target=GL.TEXTURE_2D, level=0):
    result = np.zeros(shape, format.dtype)
    with profile.desktop():
        GL.BindTexture(target, name)
        cube = target == GL.TEXTURE_CUBE_MAP
        for face, rows in zip(FACES, result, strict=True) if cube else [(target, result)]:
            GL.GetTexImage(face, level, *format.transfer, rows)
        assert not GL.GetError()
    return result


def renderbuffer(format, height, width, samples=0, name=None):
    name = name or generate("Renderbuffers")
    GL.BindRenderbuffer(GL.RENDERBUFFER, name)
    GL.RenderbufferStorageMultisample(GL.RENDERBUFFER, samples, format.internal, width, height)
    assert not GL.GetError()
    return name


def attach(native, point=GL.COLOR_ATTACHMENT0):
    if isinstance(native, crossbuf.GLRenderbuffer):
        GL.FramebufferRenderbuffer(GL.FRAMEBUFFER, point, GL.RENDERBUFFER, native.id)
    else:
        GL.FramebufferTexture2D(GL.FRAMEBUFFER, point, native.target, native.id, 0)


def framebuffer(native=None, point=GL.COLOR_ATTACHMENT0):
    """A new framebuffer, left bound. Framebuffer 0 stands for itself."""
    if isinstance(native, crossbuf.GLFramebuffer):
        GL.BindFramebuffer(GL.FRAMEBUFFER, native.id)
        return native.id
    name = generate("Framebuffers")
    GL.BindFramebuffer(GL.FRAMEBUFFER, name)
    if native:
        attach(native, point)
    return name


def pixels(profile, native, shape, format=RGBA8, point=GL.COLOR_ATTACHMENT0):
    result = np.zeros(shape, format.dtype)
    with profile.desktop():
        framebuffer(native, point)
        GL.ClampColor(GL.CLAMP_READ_COLOR, GL.FALSE)
        GL.ReadPixels(0, 0, shape[1], shape[0], *format.transfer, result)
        assert not GL.GetError()
    return result


def clear(colour=(0, 0, 0, 0), depth=1.0, stencil=0, rows=None):
    """Clear the bound framebuffer, or a `range` of its rows."""
    if rows:
        GL.Enable(GL.SCISSOR_TEST)
        GL.Scissor(0, rows.start, 4096, len(rows))
    GL.ClearColor(*(value / 255 for value in colour))
    GL.ClearDepthf(depth)
    GL.ClearStencil(stencil)
    GL.Clear(GL.COLOR_BUFFER_BIT | GL.DEPTH_BUFFER_BIT | GL.STENCIL_BUFFER_BIT)
    GL.Disable(GL.SCISSOR_TEST)
    assert not GL.GetError()
