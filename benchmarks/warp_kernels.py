"""The kernels of the Warp peer."""

import warp as wp


@wp.func
def level(value: float):
    return wp.uint8(wp.clamp(value, 0.0, 1.0) * 255.0 + 0.5)


@wp.kernel
def to_texels(planes: wp.array3d(dtype=float), texels: wp.array2d(dtype=wp.vec4ub)):
    y, x = wp.tid()
    texels[y, x] = wp.vec4ub(
        level(planes[0, y, x]), level(planes[1, y, x]), level(planes[2, y, x]), wp.uint8(255)
    )


@wp.kernel
def to_planes(planes: wp.array3d(dtype=float), texels: wp.array2d(dtype=wp.vec4ub)):
    y, x = wp.tid()
    texel = texels[y, x]
    for channel in range(3):
        planes[channel, y, x] = float(texel[channel]) / 255.0
