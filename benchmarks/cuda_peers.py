"""Other ways between a CUDA array and an RGBA8 texture.

Each takes the call ("write" or "read"), the texture, a framebuffer over it and the array. It sets up
once all that it can, and yields the transfer. But for `round_trip`, arrays are channels-first float32.
"""

from contextlib import closing, contextmanager
from functools import partial

import moderngl
import numpy as np
from cuda.bindings import driver as cu

import crossbuf

from .cuda_driver import (
    GL_TEXTURE_2D,
    KERNEL_NAMES,
    KERNELS,
    STREAM,
    THREADS,
    finish,
    kernel,
    launch,
    ok,
    on_device,
    pinned,
    registered,
)
from .textures import released


@contextmanager
def round_trip(call, texture, framebuffer, array):
    with pinned(array.nbytes) as host:

        def write():
            ok(cu.cuMemcpyDtoH(host, array.ptr, array.nbytes))
            texture.write(host)

        def read():
            framebuffer.read_into(host, components=4)
            ok(cu.cuMemcpyHtoD(array.ptr, host, array.nbytes))

        yield write if call == "write" else read


@contextmanager
def bindings(call, texture, framebuffer, array):
    """A kernel between the array and linear texels, and a copy between those and the mapped texture."""
    width, height = texture.size
    with on_device(np.zeros((height, width, 4), np.uint8)) as texels, registered(texture, call) as resource:
        convert = partial(launch, kernel(call), array.ptr, texels.ptr, width * height)
        linear, mapped = ("src", "dst") if call == "write" else ("dst", "src")
        copy = cu.CUDA_MEMCPY2D()
        copy.WidthInBytes, copy.Height = width * 4, height
        setattr(copy, f"{linear}MemoryType", cu.CUmemorytype.CU_MEMORYTYPE_DEVICE)
        setattr(copy, f"{linear}Device", texels.ptr)
        setattr(copy, f"{linear}Pitch", width * 4)
        setattr(copy, f"{mapped}MemoryType", cu.CUmemorytype.CU_MEMORYTYPE_ARRAY)

        def exchange():
            ok(cu.cuGraphicsMapResources(1, resource, STREAM))
            setattr(copy, f"{mapped}Array", ok(cu.cuGraphicsSubResourceGetMappedArray(resource, 0, 0)))
            ok(cu.cuMemcpy2DAsync(copy, STREAM))
            ok(cu.cuGraphicsUnmapResources(1, resource, STREAM))

        yield _in_order(call, convert, exchange)


def _in_order(call, convert, exchange):
    first, second = (convert, exchange) if call == "write" else (exchange, convert)

    def transfer():
        first()
        second()

    return transfer


@contextmanager
def core(call, texture, framebuffer, array):
    """cuda.core maps only buffers, so its kernel works on a pixel buffer."""
    from cuda.core import Device, GraphicsResource, LaunchConfig, Program, ProgramOptions
    from cuda.core import launch as core_launch

    device, count = Device(), texture.width * texture.height
    device.set_current()
    stream, config = device.default_stream, LaunchConfig(grid=-(-count // THREADS), block=THREADS)
    module = Program(KERNELS, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin")
    function = module.get_kernel(KERNEL_NAMES[call])
    flags = "write_discard" if call == "write" else "read_only"
    with (
        released(moderngl.get_context().buffer(reserve=count * 4, dynamic=True)) as pixels,
        closing(GraphicsResource.from_gl_buffer(pixels.glo, flags=flags)) as resource,
    ):

        def convert():
            with resource.map(stream=stream) as mapped:
                core_launch(stream, config, function, array.ptr, mapped, np.int32(count))

        upload, download = (
            partial(texture.write, pixels),
            partial(framebuffer.read_into, pixels, components=4),
        )
        yield _in_order(call, convert, upload if call == "write" else download)
        finish()


@contextmanager
def torchgl(call, texture, framebuffer, array):
    """Registered once, and converted by torch. torchgl always reverses the rows."""
    tensor = array.as_tensor()

    import torch
    import torchgl

    texels = torch.full((texture.height, texture.width, 4), 255, dtype=torch.uint8, device=tensor.device)

    def write():
        texels[..., :3] = tensor.clamp(0, 1).mul_(255).permute(1, 2, 0)
        torchgl.map(texture)
        torchgl.to_texture(texels, texture)
        torchgl.unmap(texture)

    def read():
        torchgl.map(texture)
        pixels = torchgl.to_tensor(texture)
        torchgl.unmap(texture)
        torch.div(pixels[..., :3].permute(2, 0, 1), 255, out=tensor)

    torchgl.register(texture, call[0])
    try:
        yield write if call == "write" else read
    finally:
        finish()
        torchgl.unregister(texture)


@contextmanager
def warp(call, texture, framebuffer, array):
    """A Warp kernel between the array and linear texels, and Warp's copy between those and the texture."""
    import pyglet
    import warp as wp

    from . import warp_kernels

    # Warp imports pyglet.gl for its constants, which would otherwise open a window.
    pyglet.options["shadow_window"] = False
    if not wp.is_cuda_available():
        raise crossbuf.Unsupported("Warp finds no CUDA device")
    device, shape = f"cuda:{int(ok(cu.cuCtxGetDevice()))}", (texture.height, texture.width)
    planes = wp.array(ptr=array.ptr, dtype=wp.float32, shape=array.shape, device=device)
    texels = wp.zeros(shape, dtype=wp.vec4ub, device=device)
    flags = wp.TextureResourceFlags.WRITE_DISCARD if call == "write" else wp.TextureResourceFlags.READ_ONLY
    resource = wp.GLTextureResource(texture.glo, GL_TEXTURE_2D, device, flags)
    function = getattr(warp_kernels, KERNEL_NAMES[call])
    convert = wp.launch(function, shape, [planes, texels], device=device, record_cmd=True).launch

    def exchange():
        mapped = resource.map()
        (mapped.copy_from if call == "write" else mapped.copy_to)(texels)
        resource.unmap()

    yield _in_order(call, convert, exchange)
    finish()
    # Warp unregisters in a finalizer, which must run while the texture exists.
    resource = None
