"""The galaxy at its start: each particle's orbit, and how it looks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Galaxy(NamedTuple):
    # The shared vertex buffer: x, y, z, place in the wave; mean radius, angle, angular speed, height.
    particles: Floats
    # Red, green, blue, dust; size, how closely it keeps to the arms, how far behind them.
    looks: Floats


class _Population(NamedTuple):
    share: float
    # Radii follow a gamma distribution of this shape and scale.
    spread: tuple[float, float]
    thickness: float
    # The whole population's red, green, blue and dust.
    light: tuple[float, float, float, float]
    size: float = 1.0
    keeps_to_arms: float = 0.0
    lag: float = 0.0
    # With clusters, how many there are and how wide.
    clusters: tuple[int, float] | None = None
    # The standard deviation of the logarithm of brightness.
    variety: float = 0.3


_POPULATIONS = (
    # The bulge, the old disc and the young disc.
    _Population(0.10, (1.5, 0.045), 0.028, (0.42, 0.29, 0.17, 0), size=2),
    _Population(0.27, (2.2, 0.15), 0.014, (0.56, 0.43, 0.36, 0), size=2),
    _Population(0.27, (5.0, 0.125), 0.008, (0.4, 0.76, 1.65, 0), size=2, keeps_to_arms=1.0),
    # Clusters of blue stars, and the hydrogen that they light up.
    _Population(0.11, (7.0, 0.092), 0.004, (0.5, 0.9, 1.7, 0), 1, 3, 0.1, (1500, 0.009), 0.8),
    _Population(0.04, (6.0, 0.098), 0.002, (1.5, 0.3, 0.6, 0), 2, 12, 0.3, (520, 0.0042)),
    # Dust, in lanes along the arms' inner edges and in wisps between them.
    _Population(0.11, (3.0, 0.15), 0.002, (0, 0, 0, 6.0), 2, 9, 0.85, (3000, 0.008)),
    _Population(0.09, (3.4, 0.13), 0.003, (0, 0, 0, 1.1), 2, 0, 0, (1100, 0.009)),
    # Giants, and the stars of the halo.
    _Population(0.006, (5.0, 0.14), 0.02, (0.04, 0.045, 0.06, 0), size=1.5, variety=1.2),
    _Population(0.004, (4.0, 0.45), 0.9, (0.035, 0.033, 0.036, 0), size=1.5, variety=1.3),
)


def create(count: int) -> Galaxy:
    random = np.random.default_rng(7)
    ends = np.rint(np.cumsum([population.share for population in _POPULATIONS]) * count).astype(int)
    galaxy = Galaxy(np.zeros((count, 8), np.float32), np.zeros((count, 7), np.float32))
    for population, start, end in zip(_POPULATIONS, [0, *ends], ends, strict=False):
        _scatter(population, galaxy.particles[start:end], galaxy.looks[start:end], random)
    return galaxy


def _scatter(population: _Population, particles: Floats, looks: Floats, random: np.random.Generator) -> None:
    count = len(particles)
    groups, width = population.clusters or (count, 0.0)
    group = random.integers(groups, size=count) if population.clusters else np.arange(count)
    centre = random.gamma(*population.spread, groups)[group] + 0.002
    widths = width * random.lognormal(0, 0.35, groups)[group]
    radius = np.abs(centre + widths * random.normal(size=count)) + 0.001
    # Rotation draws dust out along its orbit.
    stretch = 3.0 if population.light[3] else 1.0
    angle = random.uniform(0, 2 * np.pi, groups)[group]
    angle += stretch * widths * random.normal(size=count) / centre
    # A flat rotation curve. A cluster's stars share one speed, so that it holds together.
    speed = 0.12 / (centre + 0.15)
    particles[:, 4:] = np.column_stack([radius, angle, speed, random.normal(0, population.thickness, count)])

    brightness = random.lognormal(0, population.variety, count)
    looks[:, :4] = np.outer(brightness / brightness.sum(), population.light)
    looks[:, 4:] = population.size, population.keeps_to_arms, population.lag
