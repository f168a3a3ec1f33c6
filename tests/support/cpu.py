"""The host's party."""

import numpy as np

from .party import Party


class CpuParty(Party):
    spec = "cpu"

    def new(self, data, like=None):
        return data.copy()

    def copy(self, source, target, shape):
        np.copyto(target, source, casting="no")

    def download(self, own, shape):
        return own.copy()
