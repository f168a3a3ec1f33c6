"""Textures of every target and format."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import crossbuf
from crossbuf import GLTexture

from .guests import assert_holds, assert_shared, put
from .objects import FACES, RGBA8, SUFFIXES, Format, noise, renderbuffer, sized, texels, texture
from .raw import GL

TARGETS = {
    GL.TEXTURE_2D: (3, 5, 4),
    GL.TEXTURE_RECTANGLE: (3, 5, 4),
    GL.TEXTURE_3D: (4, 3, 5, 4),
    GL.TEXTURE_2D_ARRAY: (4, 3, 5, 4),
    GL.TEXTURE_CUBE_MAP: (6, 5, 5, 4),
}


def targets(profile):
    return [item for item in TARGETS.items() if not (profile.es and item[0] == GL.TEXTURE_RECTANGLE)]


def check_texture(profile, guest, shape, format=RGBA8, target=GL.TEXTURE_2D):
    start = noise(shape, format.dtype)
    name = texture(start, format, target)
    with crossbuf.share(GLTexture(name, target)) as shared:
        assert_holds(shared, guest, start)
        assert_shared(shared, guest, partial(texels, profile, name, shape, format, target))
        assert shared.route(guest).on_device or profile.es
        return shared.normalized


def test_every_target(profile, guest):
    for target, shape in targets(profile):
        check_texture(profile, guest, shape, target=target)
        check_texture(profile, guest, sized(1, "32F").shape(*shape[:-1]), sized(1, "32F"), target)


def test_every_format(profile, guest):
    for suffix, dtype in SUFFIXES.items():
        if profile.es and "SNORM" in suffix:
            continue
        if suffix == "16" and profile.version == (3, 0):
            with pytest.raises(crossbuf.Unsupported, match="norm16"):
                crossbuf.image((3, 5), dtype, home="opengl")
            continue
        # ES reads only through framebuffers, which take few three-channel formats.
        for channels in (1, 2, 4) if profile.es and suffix != "8" else (1, 2, 3, 4):
            format = sized(channels, suffix)
            normalized = check_texture(profile, guest, format.shape(3, 5), format)
            assert normalized == (dtype[0] != "f" and not suffix.endswith("I"))


@pytest.mark.profiles("es")
@pytest.mark.parametrize("format", [sized(3, "32UI"), sized(4, "8_SNORM")], ids=["rgb32ui", "snorm"])
def test_es_fills_a_format_that_it_cannot_read(profile, guest, format):
    values = noise(format.shape(3, 5), format.dtype)
    name = texture(values // 3, format)
    with crossbuf.share(GLTexture(name)) as shared:
        shared.write(values)
        assert_array_equal(texels(profile, name, values.shape, format), values)
        put(shared, guest, values // 2)
        assert_array_equal(texels(profile, name, values.shape, format), values // 2)
        with pytest.raises(crossbuf.Unsupported, match="format"):
            shared.read()


def test_srgb_passes_unconverted(profile, guest):
    check_texture(profile, guest, (3, 5, 4), RGBA8._replace(internal=GL.SRGB8_ALPHA8))
    if not profile.es:
        check_texture(profile, guest, (3, 5, 3), sized(3, "8")._replace(internal=GL.SRGB8))


def test_unsized_formats(profile, guest):
    for channels, internal in ((3, GL.RGB), (4, GL.RGBA)):
        check_texture(profile, guest, (3, 5, channels), sized(channels, "8")._replace(internal=internal))


@pytest.mark.profiles("compatibility", "glx")
def test_legacy_formats(profile, guest):
    for format in (
        Format(GL.ALPHA8, GL.ALPHA, 1, "u1"),
        Format(GL.LUMINANCE, GL.LUMINANCE, 1, "u1"),
        Format(GL.LUMINANCE16, GL.LUMINANCE, 1, "u2"),
        Format(GL.LUMINANCE8_ALPHA8, GL.LUMINANCE_ALPHA, 2, "u1"),
        Format(GL.ALPHA16, GL.ALPHA, 1, "u2"),
        Format(GL.INTENSITY8, GL.LUMINANCE, 1, "u1"),
        Format(GL.LUMINANCE16F_ARB, GL.LUMINANCE, 1, "f2"),
        Format(GL.INTENSITY32F_ARB, GL.LUMINANCE, 1, "f4"),
        Format(GL.LUMINANCE_ALPHA32F_ARB, GL.LUMINANCE_ALPHA, 2, "f4"),
        Format(3, GL.RGB, 3, "u1"),
        Format(4, GL.RGBA, 4, "u1"),
    ):
        check_texture(profile, guest, format.shape(3, 5), format)


@pytest.mark.profiles("core")
@pytest.mark.parametrize(
    "name, like, levels",
    [
        ("RGB10_A2", sized(4, "16"), [65535 * 341 // 1023, 65535, 0, 65535 * 2 // 3]),
        ("RGB10_A2UI", sized(4, "16UI"), [341, 1023, 0, 2]),
        ("R11F_G11F_B10F", sized(3, "16F"), [0.375, 1024, 3]),
        ("RGB9_E5", sized(3, "16F"), [0.375, 2, 3]),
        ("RGB565", sized(3, "8"), [255, 85, 0]),
        ("RGBA4", sized(4, "8"), [17, 255, 0, 136]),
    ],
)
def test_packed_formats_convert_through_opengl(profile, guest, name, like, levels):
    format = like._replace(internal=getattr(GL, name))
    values = np.zeros(format.shape(3, 5), format.dtype)
    values[1, 2:] = levels
    made = texture(values, format)
    with crossbuf.share(GLTexture(made)) as shared:
        assert_holds(shared, guest, values)
        put(shared, guest, values[:, ::-1].copy())
        assert_array_equal(texels(profile, made, values.shape, format), values[:, ::-1])
    if name != "RGB9_E5":
        with crossbuf.share(crossbuf.GLRenderbuffer(renderbuffer(format, 3, 5))) as target:
            target.write(values)
            assert_holds(target, guest, values)


def test_cube_face_leaves_the_others_alone(profile, guest):
    expected = noise((6, 5, 5, 4))
    name = texture(expected, target=GL.TEXTURE_CUBE_MAP)
    for index, face in enumerate(FACES):
        with crossbuf.share(GLTexture(name, face)) as shared:
            assert_holds(shared, guest, expected[index])
            assert_array_equal(shared.read(region=np.s_[1:3, 2:]), expected[index, 1:3, 2:])
            expected[index] = noise((5, 5, 4))
            put(shared, guest, expected[index])
        assert_array_equal(texels(profile, name, expected.shape, target=GL.TEXTURE_CUBE_MAP), expected)


def test_regions_keep_the_rest(profile, guest):
    for target, shape in targets(profile):
        expected = noise(shape)
        name = texture(expected, target=target)
        region = np.s_[1:3, 1:3, 2:5][4 - len(shape) :]
        with (
            crossbuf.share(GLTexture(name, target)) as shared,
            crossbuf.buffer(expected[region].shape, "u1", home=guest) as patch,
        ):
            with patch.access(guest) as array:
                shared.read(array, region=region)
            assert_array_equal(patch.read(), expected[region])
            expected[region] = noise(patch.shape)
            patch.write(expected[region])
            with patch.access(guest) as array:
                shared.write(array, region=region)
        assert_array_equal(texels(profile, name, shape, target=target), expected)


def test_mipmaps_follow_each_change(profile, guest):
    white = np.full((4, 4, 4), 255, np.uint8)
    name = texture(white)
    smallest = partial(texels, profile, name, (1, 1, 4), level=2)
    with crossbuf.share(GLTexture(name), mipmaps=True) as shared:
        put(shared, guest, white // 3)
        assert (smallest() == 85).all()
        shared.write(white // 5)
        assert (smallest() == 51).all()
    with crossbuf.share(GLTexture(name)) as shared:
        put(shared, guest, white)
        assert (smallest() == 51).all()


def test_mipmaps_of_integers_are_refused(profile):
    values = noise((4, 4), "u4")
    with pytest.raises(ValueError, match="mipmaps"):
        crossbuf.share(GLTexture(texture(values, sized(1, "32UI"))), mipmaps=True)


def test_allocated_images(profile, guest):
    for shape, format in (
        ((3, 5), sized(1, "8")),
        ((3, 5, 3), sized(3, "8")),
        ((2, 3, 5, 2), sized(2, "16F")),
    ):
        with crossbuf.image(shape, format.dtype, home="opengl", guests=[guest]) as made:
            read_back = partial(texels, profile, made.native.id, shape, format, made.native.target)
            assert not read_back().any()
            assert_shared(made, guest, read_back)


def test_rows_are_not_padded_under_the_default_alignment(profile, guest):
    values, format = np.arange(6, dtype=np.uint8).reshape(2, 3), sized(1, "8")
    name = texture(np.zeros_like(values), format)
    GL.PixelStorei(GL.UNPACK_ALIGNMENT, 4)
    GL.PixelStorei(GL.PACK_ALIGNMENT, 4)
    with crossbuf.share(GLTexture(name)) as shared:
        shared.write(values)
        assert_holds(shared, guest, values)
    GL.PixelStorei(GL.PACK_ALIGNMENT, 1)
    assert texels(profile, name, (2, 3), format).ravel().tolist() == [0, 1, 2, 3, 4, 5]
