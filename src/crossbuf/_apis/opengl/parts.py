"""A block of an image, such as one picture of an atlas, as an image in its own right."""

from ..._core.context import Queue
from ..._core.errors import Unsupported
from ..._core.layout import Box, Bytes, Layout
from ..._core.memory import GLObject
from ..._core.operations import Operation
from .changes import Changes
from .images import Image
from .pixels import Pixels


class Part(Image):
    """Guests reach it through a copy, so that the rest of the image is out of their reach."""

    def __init__(self, whole: Image, layout: Layout, box: Box) -> None:
        super().__init__(whole.context, layout, whole.format, whole.shared_as)
        self._whole = whole
        self._origin = box
        self.label = f"a region of {whole}"
        self.copy_steps = whole.copy_steps
        self.read_only = whole.read_only

    def _placed(self, box: Box) -> Box:
        origin = self._origin
        return box._replace(x=origin.x + box.x, y=origin.y + box.y, z=origin.z + box.z)

    def check(self) -> None:
        self._whole.check()

    def emit_checks(self) -> list[Operation]:
        return self._whole.emit_checks()

    def emit_written(self) -> list[Operation]:
        return self._whole.emit_written()

    def gl_object(self) -> GLObject:
        raise Unsupported("only a region of the image is shared, and a region cannot be registered")

    def upload(self, rows: Bytes, box: Box, queue: Queue) -> None:
        self._whole.upload(rows, self._placed(box), queue)

    def download(self, rows: Bytes, box: Box, queue: Queue) -> None:
        self._whole.download(rows, self._placed(box), queue)

    def unpack(self, pixels: Pixels, box: Box) -> None:
        self._whole.unpack(pixels, self._placed(box))

    def pack(self, pixels: Pixels, box: Box, arguments: tuple[int, int]) -> None:
        whole, placed = self._whole, self._placed(box)
        (whole.pack if whole.packs(placed) else whole.read_pixels)(pixels, placed, arguments)

    def read_arguments(self) -> tuple[int, int]:
        return self._whole.read_arguments()

    def check_copyable(self) -> None:
        self._whole.check_copyable()
        if not self._whole.packs(self._origin):
            with Changes(self.context.gl, "glCheckFramebufferStatus") as changes:
                self._whole.bind_for_reading(changes, self._origin.z)

    def attach(self, binding: int, layer: int) -> None:
        raise Unsupported("a region of an image cannot be attached to a framebuffer")

    def close(self) -> None:
        self._whole.dispose()
