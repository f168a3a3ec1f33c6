"""Names that are wrong from the start, and objects that change after they are shared."""

import numpy as np
import pytest

import crossbuf
from crossbuf import GLBuffer, GLFramebuffer, GLRenderbuffer, GLTexture

from . import objects
from .guests import assert_holds
from .objects import RGBA8, buffer, framebuffer, noise, renderbuffer, sized, texture
from .raw import GL, generate

IMAGE = np.zeros((3, 5, 4), np.uint8)


def assert_stale(shared, guest):
    for use in (
        shared.read,
        lambda: shared.write(np.zeros(shared.shape, "u1")),
        shared.access(guest).__enter__,
    ):
        with pytest.raises(crossbuf.StateError):
            use()
    shared.close()


def test_unknown_names(profile):
    natives = [kind(name) for kind in (GLBuffer, GLTexture, GLRenderbuffer) for name in (0, 4321)]
    natives += [GLFramebuffer(4321), GLBuffer(generate("Buffers")), GLTexture(texture(IMAGE), GL.TEXTURE_3D)]
    name = framebuffer(GLRenderbuffer(renderbuffer(RGBA8, 3, 5)))
    natives += [GLFramebuffer(name, attachment) for attachment in ("depth", 1, 99)]
    for native in [*natives, GLFramebuffer(0, 1)]:
        with pytest.raises(ValueError, match="context has no"):
            crossbuf.share(native)
        assert not GL.GetError()


def test_objects_without_storage(profile):
    for kind, bind, target in (
        (GLBuffer, GL.BindBuffer, GL.ARRAY_BUFFER),
        (GLTexture, GL.BindTexture, GL.TEXTURE_2D),
        (GLRenderbuffer, GL.BindRenderbuffer, GL.RENDERBUFFER),
    ):
        native = kind(generate(f"{kind.__name__[2:]}s"))
        bind(target, native.id)
        with pytest.raises(ValueError, match="no storage"):
            crossbuf.share(native)


def test_kinds_that_no_array_matches(profile):
    with pytest.raises(crossbuf.Unsupported, match="target 0x0DE0"):
        crossbuf.share(GLTexture(1, GL.TEXTURE_1D))
    stencil = RGBA8._replace(internal=GL.STENCIL_INDEX8)
    with pytest.raises(crossbuf.Unsupported, match="format 0x8D48"):
        crossbuf.share(GLRenderbuffer(renderbuffer(stencil, 3, 5)))
    if profile.es:
        with pytest.raises(crossbuf.Unsupported, match="packed format of 10 bits"):
            crossbuf.share(GLRenderbuffer(renderbuffer(RGBA8._replace(internal=GL.RGB10_A2), 3, 5)))


def test_wrong_claims(profile):
    native = GLTexture(texture(IMAGE))
    for shape, dtype in (((3, 6, 4), "u1"), ((2, 5, 4), "u1"), ((3, 5, 2), "u1"), ((3, 5, 4), "f4")):
        with pytest.raises(ValueError, match=f"texture {native.id}"):
            crossbuf.share(native, shape=shape, dtype=dtype)


def test_cube_with_a_missing_face(profile):
    name = generate("Textures")
    GL.BindTexture(GL.TEXTURE_CUBE_MAP, name)
    face = noise((3, 3, 4))
    GL.TexImage2D(objects.FACES[0], 0, GL.RGBA8, 3, 3, 0, *RGBA8.transfer, face)
    with pytest.raises(ValueError, match="no storage"):
        crossbuf.share(GLTexture(name, GL.TEXTURE_CUBE_MAP))
    with crossbuf.share(GLTexture(name, objects.FACES[0])) as shared:
        shared.write(face[::-1])
        assert (shared.read(region=np.s_[1:]) == face[1::-1]).all()


def test_deleted_objects(profile, guest):
    for native in (
        GLBuffer(buffer(IMAGE)),
        GLTexture(texture(IMAGE)),
        GLRenderbuffer(renderbuffer(RGBA8, 3, 5)),
        GLFramebuffer(framebuffer(GLTexture(texture(IMAGE)))),
    ):
        shared = crossbuf.share(native)
        shared.read()
        getattr(GL, f"Delete{type(native).__name__[2:]}s")(1, np.uint32([native.id]))
        assert_stale(shared, guest)


def test_resized_buffer_can_be_shared_again(profile, guest):
    native, larger = GLBuffer(buffer(noise(16))), noise(64)
    shared = crossbuf.share(native)
    GL.BufferData(GL.ARRAY_BUFFER, 64, larger, GL.STATIC_DRAW)
    assert_stale(shared, guest)
    with crossbuf.share(native) as again:
        assert_holds(again, guest, larger)


def test_respecified_images(profile, guest):
    for values, format in ((noise((4, 5, 4)), RGBA8), (noise((3, 5), "f4"), sized(1, "32F"))):
        native = GLTexture(texture(IMAGE))
        shared = crossbuf.share(native)
        texture(values, format, name=native.id)
        assert_stale(shared, guest)
        with crossbuf.share(native) as again:
            assert_holds(again, guest, values)
    for height, samples in ((4, 0), (3, 4)):
        shared = crossbuf.share(GLRenderbuffer(renderbuffer(RGBA8, 3, 5)))
        renderbuffer(RGBA8, height, 5, samples, shared.native.id)
        assert_stale(shared, guest)


def test_replaced_attachment(profile, guest):
    shared = crossbuf.share(GLFramebuffer(framebuffer(GLTexture(texture(IMAGE)))))
    objects.attach(GLTexture(texture(IMAGE)))
    assert_stale(shared, guest)
