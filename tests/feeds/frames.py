"""Frames in which every byte depends on the index, so that a mixture of two shows."""

import numpy as np

SHAPE = (6, 10, 4)


def pixels(index, shape=SHAPE):
    words = np.full(int(np.prod(shape)) // 4, 0x01010101 * (index % 251 + 1), np.uint32)
    words[0] = index
    return words.view(np.uint8).reshape(shape)


def is_whole(frame, array=None):
    return np.array_equal(frame.read() if array is None else array, pixels(frame.index, frame.shape))
