"""The Qt binding that this process uses, and what its cases have in common."""

import gc
import importlib
import os

import numpy as np

BINDING = os.environ.get("PYQTGRAPH_QT_LIB", "PySide6")
QtCore, QtGui, QtOpenGL, QtOpenGLWidgets, QtTest, QtWidgets = (
    importlib.import_module(f"{BINDING}.Qt{name}")
    for name in ("Core", "Gui", "OpenGL", "OpenGLWidgets", "Test", "Widgets")
)
APP = QtWidgets.QApplication([])
# Destroying an old OpenGL widget releases the current context, even in the middle of another's paintGL.
gc.disable()


def shown(view, width, height):
    view.resize(width, height)
    view.show()
    assert QtTest.QTest.qWaitForWindowExposed(view)
    APP.processEvents()
    return view


def pixels_of(view):
    """A new frame, bottom row first."""
    if isinstance(view, QtOpenGL.QOpenGLWindow):
        view.makeCurrent()
        view.paintGL()
    image = view.grabFramebuffer().convertToFormat(QtGui.QImage.Format.Format_RGBA8888)
    bits = image.constBits()
    data = bits.asstring(image.sizeInBytes()) if BINDING == "PyQt6" else bytes(bits)
    return np.frombuffer(data, np.uint8).reshape(image.height(), image.width(), 4)[::-1]


def delete(widget):
    widget.deleteLater()
    APP.sendPostedEvents(None, QtCore.QEvent.Type.DeferredDelete)
