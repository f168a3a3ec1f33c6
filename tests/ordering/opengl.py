"""OpenGL's rules. The application's work is a shader that stores to the object, which nothing orders.

- Between that and a call that reads or writes the object comes a barrier with the call's bit.
- Before another party gets the memory comes a barrier, and after it whatever the route orders by.
- A semaphore's signal is flushed, since the other API cannot do that.
- Between a semaphore's wait and a transfer between an object that it names and host memory comes a host wait.
  Drivers do such transfers on the host, and heed only their own work.
"""

import moderngl

import crossbuf
from tests.opengl.raw import GL, numbers

from .watcher import Watcher

_ALL_BITS = GL.ALL_BARRIER_BITS
# By call, the arguments that are a buffer's name, or a target that it is bound to.
_BY_NAME = {
    **dict.fromkeys(("NamedBufferSubData", "GetNamedBufferSubData", "MapNamedBufferRange"), 1),
    "CopyNamedBufferSubData": 2,
}
_BY_TARGET = {
    **dict.fromkeys(("BufferSubData", "GetBufferSubData", "MapBufferRange"), 1),
    "CopyBufferSubData": 2,
}
_TEXEL_TRANSFERS = ("TexSubImage", "TextureSubImage", "GetTexImage", "GetTextureImage", "GetTextureSubImage")
_ON_TEXTURES = (*_TEXEL_TRANSFERS, "CopyImageSubData", "GenerateMipmap")
_ON_FRAMEBUFFERS = ("ReadPixels", "BlitFramebuffer")
# The watcher does not tell one image from another.
_IMAGE = "image"


def _key(native):
    if isinstance(native, crossbuf.GLBuffer | moderngl.Buffer):
        return getattr(native, "id", None) or native.glo
    return _IMAGE


def _update_bit(key):
    return GL.TEXTURE_UPDATE_BARRIER_BIT if key == _IMAGE else GL.BUFFER_UPDATE_BARRIER_BIT


def _transferred_by_host(call, arguments):
    """The object that a call moves to or from host memory, if any."""
    if call in _BY_NAME and not call.startswith("Copy"):
        return "buffer", arguments[0]
    if call in _BY_TARGET and not call.startswith("Copy"):
        return "buffer", int(numbers(arguments[0])[0])
    if not call.startswith(_TEXEL_TRANSFERS):
        return None
    if numbers(GL.PIXEL_PACK_BUFFER_BINDING if call.startswith("Get") else GL.PIXEL_UNPACK_BUFFER_BINDING)[0]:
        return None
    if "Texture" in call:
        return "texture", arguments[0]
    binding = GL.TEXTURE_BINDING_3D if arguments[0] == GL.TEXTURE_3D else GL.TEXTURE_BINDING_2D
    return "texture", int(numbers(binding)[0])


class GLWatcher(Watcher):
    prefix = "gl"

    def __init__(self):
        super().__init__()
        # By object, the barrier bits that have yet to follow the shader.
        self._owed: dict[object, int] = {}
        # The same as it stood at each fence, and at each point that others order by.
        self._fences: dict[int, dict] = {}
        self._owed_at: dict[str, dict] = {"host wait": {}, "finish": {}, "signal": {}}
        self._unflushed_signal = False
        # The buffers and textures that semaphore waits have named, and the same as they stood at each fence.
        self._awaited: set[tuple[str, int]] = set()
        self._awaited_at: dict[int, set] = {}

    def see(self, call, arguments, result):
        self._follow_semaphore_waits(call, arguments, result)
        if call == "MemoryBarrier":
            self._owed = {key: bits & ~arguments[0] for key, bits in self._owed.items()}
        elif call == "FenceSync":
            self._fences[result] = dict(self._owed)
        elif call == "ClientWaitSync" and result in (GL.ALREADY_SIGNALED, GL.CONDITION_SATISFIED):
            self._owed_at["host wait"] = self._fences.get(arguments[0], {})
        elif call == "Finish":
            self._owed_at |= {"host wait": dict(self._owed), "finish": dict(self._owed)}
        elif call == "SignalSemaphoreEXT":
            self._owed_at["signal"], self._unflushed_signal = dict(self._owed), True
        if call in ("Flush", "Finish") or (call == "ClientWaitSync" and arguments[1]):
            self._unflushed_signal = False
        for key, bit in self._accesses(call, arguments):
            self.require(not self._owed.get(key, 0) & bit, f"gl{call} follows a shader with no barrier")

    def _follow_semaphore_waits(self, call, arguments, result):
        if call == "WaitSemaphoreEXT":
            for kind, count, names in (("buffer", *arguments[1:3]), ("texture", *arguments[3:5])):
                self._awaited |= {(kind, names[index]) for index in range(count)}
        elif call == "FenceSync":
            self._awaited_at[result] = set(self._awaited)
        elif call == "ClientWaitSync" and result in (GL.ALREADY_SIGNALED, GL.CONDITION_SATISFIED):
            self._awaited -= self._awaited_at.pop(arguments[0], set())
        elif self._awaited:
            early = _transferred_by_host(call, arguments) in self._awaited
            self.require(not early, f"gl{call} follows a semaphore's wait with no host wait")

    def _accesses(self, call, arguments):
        if call.startswith(_ON_TEXTURES):
            return [(_IMAGE, GL.TEXTURE_UPDATE_BARRIER_BIT)]
        if call in _ON_FRAMEBUFFERS:
            return [(_IMAGE, GL.FRAMEBUFFER_BARRIER_BIT)]
        # The targets for copying are their own queries.
        bound = [int(numbers(target)[0]) for target in arguments[: _BY_TARGET.get(call, 0)]]
        return [
            (name, GL.BUFFER_UPDATE_BARRIER_BIT) for name in (*arguments[: _BY_NAME.get(call, 0)], *bound)
        ]

    def use(self, party, native):
        self._owed[_key(native)] = _ALL_BITS
        for owed in (*self._fences.values(), *self._owed_at.values()):
            owed.pop(_key(native), None)

    def give_away(self, party, native, route):
        key, owed = _key(native), self._owed
        bits, point = _update_bit(key), "hand-over"
        if route.name == "direct":
            bits = _ALL_BITS
        elif route.name == "mapped" and route.stable:
            bits = GL.CLIENT_MAPPED_BUFFER_BARRIER_BIT
        if route.blocks:
            # cl_khr_gl_sharing names glFinish as the only portable way.
            point = "finish" if route.name == "registered" else "host wait"
        elif route.name == "external":
            point = "signal"
        owed = self._owed_at.get(point, owed)
        self.require(key in owed, f"no {point} follows OpenGL's work")
        self.require(not owed.get(key, 0) & bits, f"no barrier lies between a shader and the {point}")
        self.require(not self._unflushed_signal, "a semaphore's signal is not flushed")

    def free(self, party):
        """OpenGL keeps an object for as long as its own work needs it."""
