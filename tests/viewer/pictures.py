"""The colours that the manual promises, and ways to look at a picture."""

import numpy as np
from PIL import Image

# Viridis.
LOW, MIDDLE, HIGH = (68, 1, 84), (33, 145, 140), (253, 231, 37)
NAN, PLUS_INF, MINUS_INF, EMPTY = (255, 0, 255), (0, 255, 255), (0, 255, 0), (24, 25, 28)


def greys(levels):
    return np.repeat(np.asarray(levels)[..., None], 3, -1)


def pixels_of(file):
    with Image.open(file) as picture:
        return np.asarray(picture)


def places_of(pixels, colour):
    return np.argwhere((pixels == colour).all(-1))


def centre_of(pixels, colour):
    """The mean row and column of the pixels of this colour."""
    places = places_of(pixels, colour)
    return tuple(places.mean(0).tolist()) if len(places) else (np.inf, np.inf)
