"""Renderbuffers, framebuffers' attachments and the window."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import crossbuf
from crossbuf import GLFramebuffer, GLRenderbuffer, GLTexture

from . import objects
from .guests import assert_holds, assert_shared, get, put
from .objects import (
    FACES,
    RGBA8,
    clear,
    framebuffer,
    noise,
    pixels,
    renderbuffer,
    sized,
    texels,
    texture,
)
from .raw import GL, WINDOW, generate, numbers

DEPTHS = (
    "DEPTH_COMPONENT16",
    "DEPTH_COMPONENT24",
    "DEPTH_COMPONENT32F",
    "DEPTH24_STENCIL8",
    "DEPTH32F_STENCIL8",
)
STENCIL = objects.Format(0, GL.STENCIL_INDEX, 1, "u1")
SRGB = RGBA8._replace(internal=GL.SRGB8_ALPHA8)


def depth_targets():
    """Each depth format as a renderbuffer and as a texture, in a framebuffer that is bound."""
    for name in DEPTHS:
        format = objects.depth(name)
        point = GL.DEPTH_STENCIL_ATTACHMENT if "STENCIL" in name else GL.DEPTH_ATTACHMENT
        for native in (
            GLRenderbuffer(renderbuffer(format, 3, 5)),
            GLTexture(objects.empty_texture(format, 3, 5)),
        ):
            yield GLFramebuffer(framebuffer(native, point), "depth"), format, point


def test_renderbuffers(profile, guest):
    for format in (
        RGBA8,
        SRGB,
        sized(3, "8"),
        sized(1, "8"),
        sized(2, "16F"),
        sized(4, "32F"),
        sized(1, "32I"),
    ):
        native = GLRenderbuffer(renderbuffer(format, 3, 5))
        with crossbuf.share(native) as shared:
            assert_shared(shared, guest, partial(pixels, profile, native, format.shape(3, 5), format))
            assert shared.route(guest).on_device or profile.es


def test_region_of_a_renderbuffer(profile):
    native, expected = GLRenderbuffer(renderbuffer(RGBA8, 3, 5)), noise((3, 5, 4))
    with crossbuf.share(native) as shared:
        shared.write(expected)
        expected[1:, 2:4] = noise((2, 2, 4))
        shared.write(expected[1:, 2:4], region=np.s_[1:, 2:4])
        assert_array_equal(shared.read(region=np.s_[:2, 3:]), expected[:2, 3:])
    assert_array_equal(pixels(profile, native, (3, 5, 4)), expected)


def test_colour_attachment_by_index(profile, guest):
    first, third = noise((3, 5, 4)), noise((3, 5, 4))
    names = texture(first), texture(third)
    target = framebuffer(GLTexture(names[0]))
    objects.attach(GLTexture(names[1]), GL.COLOR_ATTACHMENT2)
    with crossbuf.share(GLFramebuffer(target, 2)) as shared:
        assert shared.native == GLFramebuffer(target, 2)
        assert_holds(shared, guest, third)
        assert_shared(shared, guest, partial(texels, profile, names[1], third.shape))
    with crossbuf.share(GLFramebuffer(target)) as shared:
        assert_holds(shared, guest, first)


@pytest.mark.parametrize("level", [0, 1])
def test_attached_layer_or_face_of_a_level(profile, guest, level):
    for target in (GL.TEXTURE_2D_ARRAY, GL.TEXTURE_3D, GL.TEXTURE_CUBE_MAP):
        name = texture(noise((6, 8, 8, 4)), target=target)
        GL.GenerateMipmap(target)
        shape = (6 >> level if target == GL.TEXTURE_3D else 6, 8 >> level, 8 >> level, 4)
        read_back = partial(texels, profile, name, shape, target=target, level=level)
        expected, native = read_back(), GLFramebuffer(framebuffer())
        if target == GL.TEXTURE_CUBE_MAP:
            GL.FramebufferTexture2D(GL.FRAMEBUFFER, GL.COLOR_ATTACHMENT0, FACES[2], name, level)
        else:
            GL.FramebufferTextureLayer(GL.FRAMEBUFFER, GL.COLOR_ATTACHMENT0, name, level, 2)
        with crossbuf.share(native) as shared:
            assert_holds(shared, guest, expected[2])
            expected[2] = noise(shape[1:])
            put(shared, guest, expected[2])
        assert_array_equal(read_back(), expected)


def test_depth_reads_as_float32(profile, guest):
    expected = np.float32([[0.25] * 5, [1] * 5, [0] * 5])
    for native, _, _ in depth_targets():
        for row in range(3):
            clear(depth=float(expected[row, 0]), rows=range(row, row + 1))
        with crossbuf.share(native) as shared:
            for values in (get(shared, guest), shared.read()):
                assert_allclose(values, expected, atol=2e-5, strict=True)
            assert shared.route(guest).on_device or profile.es


@pytest.mark.profiles("core", "compatibility", "glx")
def test_depth_write_keeps_the_stencil(profile, guest):
    for native, format, point in depth_targets():
        clear(stencil=0xA5)
        with crossbuf.share(native) as shared:
            expected = abs(noise((3, 5), "f4")) / 9
            put(shared, guest, expected)
            expected[1:, 2:] = 0.75
            shared.write(expected[1:, 2:], region=np.s_[1:, 2:])
        assert_allclose(pixels(profile, native, (3, 5), format), expected, atol=2e-5)
        if point == GL.DEPTH_STENCIL_ATTACHMENT:
            assert (pixels(profile, native, (3, 5), STENCIL) == 0xA5).all()


@pytest.mark.profiles("core", "compatibility", "glx")
def test_depth_write_to_layers_keeps_the_stencil(profile, guest):
    name, packed = generate("Textures"), np.full((2, 3, 5), 0xA5, np.uint32)
    transfer = GL.DEPTH_STENCIL, GL.UNSIGNED_INT_24_8
    GL.BindTexture(GL.TEXTURE_2D_ARRAY, name)
    GL.TexImage3D(GL.TEXTURE_2D_ARRAY, 0, GL.DEPTH24_STENCIL8, 5, 3, 2, 0, *transfer, packed)
    expected = abs(noise((2, 3, 5, 1), "f4")) / 9
    with crossbuf.share(GLTexture(name, GL.TEXTURE_2D_ARRAY)) as shared:
        put(shared, guest, expected)
    GL.GetTexImage(GL.TEXTURE_2D_ARRAY, 0, *transfer, packed)
    assert (packed & 0xFF == 0xA5).all()
    assert_allclose((packed >> 8) / 0xFFFFFF, expected[..., 0], atol=1e-6)


@pytest.mark.profiles("es")
def test_es_refuses_to_write_depth(profile):
    native, _, _ = next(depth_targets())
    with crossbuf.share(native) as shared, pytest.raises(crossbuf.Unsupported, match="depth"):
        shared.write(np.zeros((3, 5), np.float32))


def multisampled_texture(format):
    name = generate("Textures")
    GL.BindTexture(GL.TEXTURE_2D_MULTISAMPLE, name)
    GL.TexStorage2DMultisample(GL.TEXTURE_2D_MULTISAMPLE, 4, format.internal, 5, 3, True)
    return GLTexture(name, GL.TEXTURE_2D_MULTISAMPLE)


def test_multisampled_targets_are_resolved(profile, guest):
    makers = [lambda format: GLRenderbuffer(renderbuffer(format, 3, 5, samples=4))]
    makers += [multisampled_texture] if profile.version > (3, 0) else []
    for make in makers:
        for depth in ("DEPTH_COMPONENT24", "DEPTH24_STENCIL8", "DEPTH_COMPONENT32F"):
            name = framebuffer(make(RGBA8))
            objects.attach(make(objects.depth(depth)), GL.DEPTH_ATTACHMENT)
            with (
                crossbuf.share(GLFramebuffer(name), guests=[guest]) as colour,
                crossbuf.share(GLFramebuffer(name, "depth"), guests=[guest]) as distance,
            ):
                clear((10, 20, 30, 40), depth=0.25)
                assert_holds(colour, guest, np.tile(np.uint8([10, 20, 30, 40]), (3, 5, 1)))
                for values in (get(distance, guest), distance.read()):
                    assert_allclose(values, np.full((3, 5), 0.25, np.float32), atol=1e-6, strict=True)
                for use in (partial(colour.write, noise((3, 5, 4))), colour.access(guest).__enter__):
                    with pytest.raises(crossbuf.Unsupported, match="multisampled"):
                        use()


def test_flip_puts_the_top_row_of_a_render_first(profile):
    name = framebuffer(GLRenderbuffer(renderbuffer(RGBA8, 3, 5)))
    clear()
    clear((255,) * 4, rows=range(2, 3))
    with crossbuf.share(GLFramebuffer(name)) as frame:
        assert frame.read(flip=True).mean(axis=(1, 2)).tolist() == [255, 0, 0]
        assert frame.read().mean(axis=(1, 2)).tolist() == [0, 0, 255]


def test_window_colour(profile, guest):
    window = GLFramebuffer(0)
    with crossbuf.share(window) as shared:
        assert_shared(shared, guest, partial(pixels, profile, window, (*WINDOW, 4)))


def test_window_depth(profile, guest):
    window = GLFramebuffer(0, "depth")
    clear(depth=0.25, stencil=0xA5)
    with crossbuf.share(window) as shared:
        assert_allclose(get(shared, guest), np.full(WINDOW, 0.25, np.float32), atol=1e-6, strict=True)
        if not profile.es:
            put(shared, guest, np.full(WINDOW, 0.5, np.float32))
            assert_allclose(pixels(profile, window, WINDOW, objects.depth(DEPTHS[0])), 0.5, atol=1e-6)
            assert (pixels(profile, window, WINDOW, STENCIL) == 0xA5).all()


@pytest.mark.parametrize("window_samples", [4])
def test_multisampled_window(profile, guest):
    clear((10, 20, 30, 40))
    multisampled = numbers(GL.SAMPLE_BUFFERS)[0]
    resolved = GLRenderbuffer(renderbuffer(RGBA8, *WINDOW))
    framebuffer(resolved)
    GL.BindFramebuffer(GL.READ_FRAMEBUFFER, 0)
    GL.BlitFramebuffer(0, 0, *WINDOW[::-1], 0, 0, *WINDOW[::-1], GL.COLOR_BUFFER_BIT, GL.NEAREST)
    if not multisampled or not pixels(profile, resolved, (*WINDOW, 4)).any():
        pytest.skip("this driver, like llvmpipe 25, has no multisampled window that a plain blit resolves")
    with crossbuf.share(GLFramebuffer(0)) as shared:
        assert_holds(shared, guest, np.tile(np.uint8([10, 20, 30, 40]), (*WINDOW, 1)))
        with pytest.raises(crossbuf.Unsupported, match="multisampled"):
            shared.write(noise((*WINDOW, 4)))


@pytest.mark.parametrize(("target", "layers"), [("2D_ARRAY", 5), ("3D", 5), ("CUBE_MAP", 6)])
def test_an_attachment_of_every_layer_has_them_all(profile, target, layers):
    if profile.es and numbers(GL.MINOR_VERSION)[0] < 2:
        pytest.skip("no layered attachments")
    values = noise((layers, 3, 3, 4))
    native = GLTexture(generate("Textures"), getattr(GL, f"TEXTURE_{target}"))
    GL.BindTexture(native.target, native.id)
    if target == "CUBE_MAP":
        GL.TexStorage2D(native.target, 1, GL.RGBA8, 3, 3)
    else:
        GL.TexStorage3D(native.target, 1, GL.RGBA8, 3, 3, layers)
    GL.BindFramebuffer(GL.FRAMEBUFFER, name := generate("Framebuffers"))
    GL.FramebufferTexture(GL.FRAMEBUFFER, GL.COLOR_ATTACHMENT0, native.id, 0)
    with crossbuf.share(native) as whole, crossbuf.share(GLFramebuffer(name)) as attached:
        whole.write(values)
        assert_array_equal(attached.read(), values, strict=True)
        if target != "CUBE_MAP":
            GL.FramebufferTextureLayer(GL.FRAMEBUFFER, GL.COLOR_ATTACHMENT0, native.id, 0, 0)
            with pytest.raises(crossbuf.StateError, match="another attachment"):
                attached.read()
