"""Which part of a picture is on screen. Pixels count from the top left."""

Pair = tuple[float, float]

# A vector, or a list of points, is stretched to this much of its length, so that it can be seen.
_THINNEST = 1 / 16
_MOST_PIXELS = 256


def stretched(size: tuple[int, int]) -> Pair:
    thinnest = max(size) * _THINNEST
    return max(size[0], thinnest), max(size[1], thinnest)


class Camera:
    def __init__(self) -> None:
        self.room = (1, 1)
        self._size = (1, 1)
        self.fit()

    def fit(self) -> None:
        self._zoom = 1.0
        # The point of the picture, from 0 to 1, that is in the middle of the room.
        self._centre = (0.5, 0.5)

    def look_at(self, size: tuple[int, int]) -> None:
        if size != self._size:
            self._size = size
            self.fit()

    def scale(self) -> Pair:
        """Pixels for each element."""
        width, height = stretched(self._size)
        factor = min(self.room[0] / width, self.room[1] / height) * self._zoom
        return factor * width / self._size[0], factor * height / self._size[1]

    def _extent(self) -> Pair:
        across, down = self.scale()
        return across * self._size[0], down * self._size[1]

    def corner(self) -> Pair:
        """The pixel at the picture's top left."""
        width, height = self._extent()
        return self.room[0] / 2 - self._centre[0] * width, self.room[1] / 2 - self._centre[1] * height

    def point_at(self, pixel: Pair) -> Pair:
        (left, top), (across, down) = self.corner(), self.scale()
        return (pixel[0] - left) / across, (pixel[1] - top) / down

    def pan(self, right: float, down: float) -> None:
        width, height = self._extent()
        x, y = self._centre[0] - right / width, self._centre[1] - down / height
        self._centre = min(max(x, 0), 1), min(max(y, 0), 1)

    def zoom(self, factor: float, pixel: Pair | None = None) -> None:
        """What is at `pixel`, or in the middle, stays there."""
        pixel = pixel or (self.room[0] / 2, self.room[1] / 2)
        x, y = self.point_at(pixel)
        most = max(self._zoom * _MOST_PIXELS / min(self.scale()), 1)
        self._zoom = min(max(self._zoom * factor, 1 / 16), most)
        (left, top), (across, down) = self.corner(), self.scale()
        self.pan(pixel[0] - left - x * across, pixel[1] - top - y * down)
