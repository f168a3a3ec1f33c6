"""CUDA with OpenGL. Every contender is timed until both APIs are idle."""

from contextlib import contextmanager
from functools import partial

import moderngl
import numpy as np
from cuda.bindings import driver as cu

import crossbuf
from crossbuf._cli.bench.measure import compare, expect
from crossbuf._cli.bench.transfers import planes_and_texels
from crossbuf._cli.clients import client_for
from crossbuf._cli.clients.base import pattern
from crossbuf._cli.worker import Mismatch

from . import cuda_peers
from .cuda_driver import STREAM, completed, finish, ok, on_device, registered, start
from .textures import contents, new_texture, released


def _expect_route(resource, device, name):
    """A figure must be that of the route which its row names."""
    if (found := resource.route(device).name) != name:
        raise Mismatch(f"this measures `{name}`, and the resource took `{found}`")


def _bound(method, array):
    """With a torch tensor where there can be one, as most users have."""
    try:
        return partial(method, array.as_tensor())
    except (ModuleNotFoundError, crossbuf.Unsupported):
        return partial(method, array, stream=int(STREAM))


@contextmanager
def by_crossbuf(call, texture, framebuffer, array):
    shared = texture if call == "write" else framebuffer
    with crossbuf.share(shared, guests=["cuda"], require="on-device") as image:
        _expect_route(image, "cuda", "registered")
        yield _bound(getattr(image, call), array)


@contextmanager
def _transfer(who, way, call, frame, converted):
    planes, texels = planes_and_texels(frame)
    values = planes if converted else texels
    held, given = (np.zeros_like(texels), values) if call == "write" else (texels, np.zeros_like(values))
    with (
        new_texture(frame, held) as texture,
        released(moderngl.get_context().framebuffer([texture])) as framebuffer,
        on_device(given) as array,
    ):
        with way(call, texture, framebuffer, array) as transfer:
            yield completed(transfer)
        rows = slice(None, None, -1 if way is cuda_peers.torchgl else 1)
        if call == "write":
            expect(contents(texture)[rows], texels, who, tolerance=int(converted))
        elif converted:
            expect(array.get()[:, rows], texels[..., :3].transpose(2, 0, 1) / 255, who, tolerance=1e-6)
        else:
            expect(array.get(), texels, who)


def _against(peers, converted, case, frame, call, effort):
    start(case)
    ways = {"crossbuf": by_crossbuf, **peers}
    return compare(effort, {who: _transfer(who, way, call, frame, converted) for who, way in ways.items()})


plain = partial(_against, {"round trip": cuda_peers.round_trip}, False)
converted = partial(
    _against,
    {
        "cuda-bindings": cuda_peers.bindings,
        "cuda.core": cuda_peers.core,
        "Warp": cuda_peers.warp,
        "torchgl": cuda_peers.torchgl,
    },
    True,
)


@contextmanager
def _access(buffer):
    with crossbuf.share(buffer, guests=["cuda"], require="zero-copy") as shared:
        _expect_route(shared, "cuda", "registered")

        def turn(data=None):
            with shared.access("cuda") as array:
                if data is not None:
                    ok(cu.cuMemcpyHtoD(array.ptr, data, data.nbytes))

        yield turn


@contextmanager
def _map_and_unmap(buffer):
    with registered(buffer) as resource:

        def turn(data=None):
            ok(cu.cuGraphicsMapResources(1, resource, STREAM))
            pointer, _ = ok(cu.cuGraphicsResourceGetMappedPointer(resource))
            if data is not None:
                ok(cu.cuMemcpyHtoD(pointer, data, data.nbytes))
            ok(cu.cuGraphicsUnmapResources(1, resource, STREAM))

        yield turn


@contextmanager
def _block(who, way, frame):
    data = pattern(1, (frame.nbytes,))
    with released(moderngl.get_context().buffer(reserve=frame.nbytes, dynamic=True)) as buffer:
        with way(buffer) as turn:
            yield completed(turn)
            turn(data)
        expect(np.frombuffer(buffer.read(), np.uint8), data, who)


def block(case, frame, effort):
    start(case)
    ways = {"crossbuf": _access, "map and unmap": _map_and_unmap}
    return compare(effort, {who: _block(who, way, frame) for who, way in ways.items()})


@contextmanager
def _by_route(case, frame):
    data = pattern(1, frame.shape)
    with on_device(data) as array, case.resource(frame.shape) as resource:
        yield completed(_bound(resource.write, array))
        _expect_route(resource, case.devices()[1], case.route)
        finish()
        expect(client_for(case.devices()[0]).fetch(resource.native, data), data, f"the {case.route} route")


def planner(case, frame, kind, effort):
    start(case)
    case = case._replace(kind=kind)
    with case.resource(frame.shape) as resource:
        chosen = resource.route(case.devices()[1]).name
    routes = dict.fromkeys((chosen, "registered", "external"))
    return compare(effort, {route: _by_route(case._replace(route=route), frame) for route in routes})
