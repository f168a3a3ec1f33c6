"""Arrays and feeds on screen. Only opening a window loads GLFW, moderngl and Pillow."""

from .showing import show
from .window import Window

__all__ = ["Window", "show"]

for _name in __all__:
    globals()[_name].__module__ = "crossbuf"
