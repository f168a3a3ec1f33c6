"""The application's OpenGL state neither changes a transfer nor is changed by it."""

from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import crossbuf
from crossbuf import GLBuffer, GLFramebuffer, GLRenderbuffer, GLTexture

from . import objects
from .guests import assert_holds, put
from .objects import RGBA8, buffer, framebuffer, noise, pixels, renderbuffer, sized, texels, texture
from .raw import GL, WINDOW, generate, numbers

ROWS = {"ALIGNMENT": 8, "ROW_LENGTH": 11, "SKIP_PIXELS": 2, "SKIP_ROWS": 1}
SLICES = {"IMAGE_HEIGHT": 9, "SKIP_IMAGES": 1}
BITS = {"SWAP_BYTES": 1, "LSB_FIRST": 1}
# From GL_ANGLE_pack_reverse_row_order, which only the ES headers have.
PACK_REVERSE_ROW_ORDER = 0x93A4


def pixel_store(profile):
    unpack = ROWS | SLICES | ({} if profile.es else BITS)
    pack = ROWS if profile.es else unpack
    store = {getattr(GL, f"UNPACK_{name}"): value for name, value in unpack.items()}
    store |= {getattr(GL, f"PACK_{name}"): value for name, value in pack.items()}
    return store | {PACK_REVERSE_ROW_ORDER if profile.es else GL.PACK_INVERT_MESA: 1}


@contextmanager
def unchanged(keys):
    def snapshot():
        return {hex(key): numbers(key) for key in keys}

    before = snapshot()
    assert not GL.GetError()
    yield
    assert not GL.GetError()
    assert snapshot() == before


@contextmanager
def hostile(profile):
    """Awkward values for all that bears on a transfer or blit, checked at the end and then put back."""
    store = pixel_store(profile)
    switches = [GL.SCISSOR_TEST, GL.RASTERIZER_DISCARD, GL.BLEND, GL.DEPTH_TEST, GL.STENCIL_TEST, GL.DITHER]
    switches += [] if profile.es else [GL.FRAMEBUFFER_SRGB, GL.COLOR_LOGIC_OP]
    watched = [*store, *switches, GL.ACTIVE_TEXTURE, GL.COLOR_WRITEMASK, GL.DEPTH_WRITEMASK, GL.SCISSOR_BOX]
    GL.ActiveTexture(GL.TEXTURE3)
    for kind in ("2D", "3D", "2D_ARRAY", "CUBE_MAP"):
        GL.BindTexture(getattr(GL, f"TEXTURE_{kind}"), generate("Textures"))
        watched.append(getattr(GL, f"TEXTURE_BINDING_{kind}"))
    bystander = buffer(np.zeros(4096, np.uint8))
    buffer_targets = ("PIXEL_PACK", "PIXEL_UNPACK", "COPY_READ", "COPY_WRITE", "ARRAY")
    for kind in buffer_targets:
        GL.BindBuffer(getattr(GL, f"{kind}_BUFFER"), bystander)
        watched.append(getattr(GL, f"{kind}_BUFFER_BINDING"))
    renderbuffer(RGBA8, 1, 1)
    for binding in (GL.READ_FRAMEBUFFER, GL.DRAW_FRAMEBUFFER):
        GL.BindFramebuffer(binding, generate("Framebuffers"))
    GL.ReadBuffer(GL.COLOR_ATTACHMENT1)
    watched += [GL.RENDERBUFFER_BINDING, GL.READ_FRAMEBUFFER_BINDING, GL.DRAW_FRAMEBUFFER_BINDING]
    watched += [GL.READ_BUFFER, GL.DRAW_BUFFER0]
    if not profile.es:
        GL.ClampColor(GL.CLAMP_READ_COLOR, GL.TRUE)
        watched.append(GL.CLAMP_READ_COLOR)
    for key, value in store.items():
        GL.PixelStorei(key, value)
    for switch in switches:
        GL.Enable(switch)
    GL.Scissor(1, 1, 1, 1)
    GL.ColorMask(False, True, False, False)
    GL.DepthMask(False)

    with unchanged(watched):
        yield

    for key in store:
        GL.PixelStorei(key, key in (GL.PACK_ALIGNMENT, GL.UNPACK_ALIGNMENT))
    for switch in switches:
        GL.Disable(switch)
    for kind in buffer_targets:
        GL.BindBuffer(getattr(GL, f"{kind}_BUFFER"), 0)
    GL.ColorMask(True, True, True, True)
    GL.DepthMask(True)
    assert not objects.buffer_bytes(profile, bystander, 4096).any()


def subjects(profile):
    """An object of each kind that has its own way in or out, with a function that reads it."""
    name = buffer(noise(24))
    yield GLBuffer(name), partial(objects.buffer_bytes, profile, name, 24)
    for format, target, size in (
        (sized(3, "8"), GL.TEXTURE_2D, (3, 5)),
        (sized(1, "32F"), GL.TEXTURE_2D, (3, 5)),
        (sized(2, "16UI"), GL.TEXTURE_3D, (2, 3, 5)),
        (RGBA8, GL.TEXTURE_CUBE_MAP, (6, 3, 3)),
    ):
        name = texture(noise(format.shape(*size), format.dtype), format, target)
        yield GLTexture(name, target), partial(texels, profile, name, format.shape(*size), format, target)
    for format in (sized(4, "32F"), RGBA8._replace(internal=GL.SRGB8_ALPHA8)):
        native = GLRenderbuffer(renderbuffer(format, 3, 5))
        yield native, partial(pixels, profile, native, (3, 5, 4), format)
    yield GLFramebuffer(0), partial(pixels, profile, GLFramebuffer(0), (*WINDOW, 4))


def check_transfers(profile, guest, state):
    for native, read_back in subjects(profile):
        like = read_back()
        for through_guest in (True, False):
            values = noise(like.shape, like.dtype)
            with state(), crossbuf.share(native) as shared:
                put(shared, guest, values) if through_guest else shared.write(values)
                assert_holds(shared, guest, values)
                assert_array_equal(shared.read(region=np.s_[1:3]), values[1:3])
            assert_array_equal(read_back(), values, err_msg=str(native))


def test_transfers(profile, guest):
    check_transfers(profile, guest, partial(hostile, profile))


def test_allocation(profile, guest):
    with hostile(profile):
        for create in (crossbuf.image, crossbuf.buffer):
            with create((2, 3, 5, 2), "u1", home="opengl", guests=[guest]) as made:
                assert_holds(made, guest, np.zeros(made.shape, np.uint8))


def test_resolving(profile, guest):
    colour = GLRenderbuffer(renderbuffer(RGBA8._replace(internal=GL.SRGB8_ALPHA8), 3, 5, samples=4))
    name = framebuffer(colour)
    objects.attach(
        GLRenderbuffer(renderbuffer(objects.depth("DEPTH24_STENCIL8"), 3, 5, 4)), GL.DEPTH_ATTACHMENT
    )
    objects.clear((255, 0, 255, 40), depth=0.25)
    with (
        hostile(profile),
        crossbuf.share(colour) as frame,
        crossbuf.share(GLFramebuffer(name, "depth")) as depth,
    ):
        assert_holds(frame, guest, np.tile(np.uint8([255, 0, 255, 40]), (3, 5, 1)))
        assert_allclose(depth.read(), 0.25, atol=1e-6)


def test_pending_error_is_not_blamed_on_crossbuf(profile, guest):
    for native, read_back in subjects(profile):
        like = read_back()
        values = noise(like.shape, like.dtype)
        GL.Enable(0)
        with crossbuf.share(native) as shared:
            for step in (put, assert_holds):
                GL.Enable(0)
                step(shared, guest, values)
        GL.GetError()
        assert_array_equal(read_back(), values)


@contextmanager
def legacy_pixel_transfer():
    neutral = {GL.MAP_COLOR: 0.0}
    for channel in ("RED", "GREEN", "BLUE", "ALPHA", "DEPTH"):
        neutral |= {getattr(GL, f"{channel}_SCALE"): 1.0, getattr(GL, f"{channel}_BIAS"): 0.0}
    for key in neutral:
        GL.PixelTransferf(key, 0.25)
    with unchanged(neutral):
        yield
    for key, value in neutral.items():
        GL.PixelTransferf(key, value)


@pytest.mark.profiles("compatibility", "glx")
def test_legacy_pixel_transfer(profile):
    check_transfers(profile, crossbuf.device("cpu"), legacy_pixel_transfer)
    objects.clear(depth=0.75)
    with legacy_pixel_transfer(), crossbuf.share(GLFramebuffer(0, "depth")) as depth:
        assert_allclose(depth.read(), 0.75, atol=1e-6)


@pytest.mark.profiles("core")
def test_each_viewport_keeps_its_scissor_test(profile):
    if profile.version < (4, 1):
        pytest.skip("this context has one viewport")
    native, values = GLRenderbuffer(renderbuffer(RGBA8, 3, 5)), noise((3, 5, 4))
    GL.Scissor(1, 1, 1, 1)
    GL.Enablei(GL.SCISSOR_TEST, 0)
    GL.Enablei(GL.SCISSOR_TEST, 2)
    with crossbuf.share(native) as shared:
        shared.write(values)
    assert [GL.IsEnabledi(GL.SCISSOR_TEST, index) for index in range(3)] == [1, 0, 1]
    assert_array_equal(pixels(profile, native, values.shape), values)


def test_sampling_parameters_do_not_matter(profile, guest):
    values = noise((4, 4, 4))
    name = texture(values)
    GL.GenerateMipmap(GL.TEXTURE_2D)
    GL.TexParameteri(GL.TEXTURE_2D, GL.TEXTURE_SWIZZLE_R, GL.ONE)
    GL.TexParameteri(GL.TEXTURE_2D, GL.TEXTURE_MAX_LEVEL, 1)
    with crossbuf.share(GLTexture(name)) as shared:
        assert_holds(shared, guest, values)
