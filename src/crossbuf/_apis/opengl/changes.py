"""Changes OpenGL's state for a moment, and puts it back."""

from functools import partial
from typing import Any

from ..._core.cleanup import Step
from ..._core.operations import Call, expect_in_cell, new_cell, pointer_to
from . import constants as c
from .driver import TEXTURE_BINDINGS, Driver

BINDINGS = {
    **{target: ("BindTexture", query) for target, query in TEXTURE_BINDINGS.items()},
    c.ARRAY_BUFFER: ("BindBuffer", c.ARRAY_BUFFER_BINDING),
    c.ELEMENT_ARRAY_BUFFER: ("BindBuffer", c.ELEMENT_ARRAY_BUFFER_BINDING),
    c.COPY_READ_BUFFER: ("BindBuffer", c.COPY_READ_BUFFER),
    c.COPY_WRITE_BUFFER: ("BindBuffer", c.COPY_WRITE_BUFFER),
    c.PIXEL_PACK_BUFFER: ("BindBuffer", c.PIXEL_PACK_BUFFER_BINDING),
    c.PIXEL_UNPACK_BUFFER: ("BindBuffer", c.PIXEL_UNPACK_BUFFER_BINDING),
    c.RENDERBUFFER: ("BindRenderbuffer", c.RENDERBUFFER_BINDING),
    c.READ_FRAMEBUFFER: ("BindFramebuffer", c.READ_FRAMEBUFFER_BINDING),
    c.DRAW_FRAMEBUFFER: ("BindFramebuffer", c.DRAW_FRAMEBUFFER_BINDING),
}


def setting(gl: Driver, setter: Any, key: int, value: int, query: int | None = None) -> Call:
    """`Changes.set` for a program: a query whose fallback makes the change, until the program stops."""
    before = new_cell()

    def change(_: object) -> Step:
        restore = partial(setter, key, before.item())
        try:
            setter(key, value)
        except BaseException:
            # Ctrl-C is raised once the driver has made the change.
            restore()
            raise
        return restore

    asked = key if query is None else query
    return expect_in_cell(value, before, gl.GetIntegerv, asked, pointer_to(before, "int *"), otherwise=change)


def binding(gl: Driver, target: int, name: int) -> Call:
    """`Changes.bind` for a program."""
    function, query = BINDINGS[target]
    return setting(gl, getattr(gl, function), target, name, query)


class Changes:
    """A `with` block's changes to GL state, undone at its end, where a GL error is blamed on `call`.

    Errors that were pending before are discarded: GL has no way to put them back.
    """

    __slots__ = ("_call", "_gl", "_undo")

    def __init__(self, gl: Driver, call: str) -> None:
        self._gl = gl
        self._call = call
        self._undo: list[tuple[Any, ...]] = []

    def __enter__(self) -> "Changes":
        self._gl.take_error()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        for function, *arguments in reversed(self._undo):
            function(*arguments)
        if failure is None:
            self._gl.raise_pending(self._call)
        else:
            self._gl.take_error()

    def set(self, setter: Any, key: int, value: int, query: int | None = None) -> None:
        before = self._gl.integer(key if query is None else query)
        if before != value:
            self._undo.append((setter, key, before))
            setter(key, value)

    def bind(self, target: int, name: int) -> None:
        function, query = BINDINGS[target]
        self.set(getattr(self._gl, function), target, name, query)

    def set_transfer(self, key: int, value: float) -> None:
        gl = self._gl
        gl.GetFloatv(key, gl.float32)
        if gl.float32[0] != value:
            self._undo.append((gl.PixelTransferf, key, gl.float32[0]))
            gl.PixelTransferf(key, value)

    def disable(self, capability: int) -> None:
        gl = self._gl
        if not gl.IsEnabled(capability):
            return
        if capability == c.SCISSOR_TEST and gl.has_viewports:
            # Only the first viewport's bears on a blit, and `glEnable` would switch on every one.
            self._undo.append((gl.Enablei, capability, 0))
            gl.Disablei(capability, 0)
        else:
            self._undo.append((gl.Enable, capability))
            gl.Disable(capability)
