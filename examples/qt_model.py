"""A torch model's output, live in a Qt window. Needs torch and PySide6."""

import time

import torch
from PySide6.QtCore import QTimer
from PySide6.QtGui import QMatrix4x4
from PySide6.QtOpenGL import QOpenGLTexture, QOpenGLTextureBlitter
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QApplication
from torch import nn

import crossbuf

WIDTH, HEIGHT = 480, 320
device = "cuda" if torch.cuda.is_available() else "cpu"

# An untrained network from a pixel's place, and the time, to its colour.
torch.manual_seed(3)
layers = [nn.Conv2d(3, 12, 1), nn.Tanh(), nn.Conv2d(12, 12, 1), nn.Tanh(), nn.Conv2d(12, 3, 1), nn.Sigmoid()]
model = nn.Sequential(*layers).to(device).requires_grad_(False)
for weights in model.parameters():
    weights.normal_()
x, y = torch.meshgrid(torch.linspace(-3, 3, WIDTH), torch.linspace(-2, 2, HEIGHT), indexing="xy")
inputs = torch.stack([x, y, x])[None].to(device)


class View(QOpenGLWidget):
    def initializeGL(self):
        self.texture = QOpenGLTexture(QOpenGLTexture.Target.Target2D)
        self.texture.setFormat(QOpenGLTexture.TextureFormat.RGBA8_UNorm)
        self.texture.setSize(WIDTH, HEIGHT)
        self.texture.allocateStorage()
        self.blitter = QOpenGLTextureBlitter()
        self.blitter.create()
        self.frame = crossbuf.share(self.texture, context=self)
        self.timer = QTimer(self, interval=16, timeout=self.advance)
        self.timer.start()

    def advance(self):
        inputs[0, 2] = torch.sin(inputs[0, :2].norm(dim=0) * 2 - time.monotonic() % (2 * torch.pi))
        self.frame.write(model(inputs))  # (1, 3, H, W) floats, converted where they are
        self.update()

    def paintGL(self):
        self.blitter.bind()
        self.blitter.blit(self.texture.textureId(), QMatrix4x4(), QOpenGLTextureBlitter.Origin.OriginTopLeft)
        self.blitter.release()

    def closeEvent(self, event):
        self.timer.stop()
        self.frame.close()
        self.makeCurrent()
        self.texture.destroy()
        self.blitter.destroy()


app = QApplication([])
view = View()
view.resize(WIDTH, HEIGHT)
view.show()
app.exec()
