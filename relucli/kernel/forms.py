"""Affine forms (zonotopes) about 0, pushed through layers over a batch of cells."""

import numpy as np

from relucli.arrays import Floats
from relucli.kernel.rounding import UNIT_ROUNDOFF, up

MOST_TERMS = 1024  # past this, the smaller half of the terms is forgotten into a box


class Forms:
    """For each cell, v[i] = Σ_k shared[i, k]·s_k + own[i]·e_i, where all |s|, |e| <= 1.

    The symbols s are common to the neurons, which is what lets errors cancel as values do.
    """

    def __init__(self, shared: Floats, own: Floats) -> None:
        self.shared, self.own = shared, own  # [cell, neuron, term], [cell, neuron]
        self.radius = up(np.abs(shared).sum(2) + own)

    @classmethod
    def box(cls, radius: Floats) -> "Forms":
        return cls(np.zeros((*radius.shape, 0)), radius)

    def map(self, weight: Floats, noise: Floats) -> "Forms":
        """weight·v, plus an independent error of at most `noise` in each neuron."""
        shared = np.concatenate([weight @ self.shared, weight * self.own[:, None, :]], axis=2)
        rounding = (
            (weight.shape[1] + 2) * UNIT_ROUNDOFF["float64"] * (self.radius @ np.abs(weight).T)
        )
        return Forms(*_shorten(shared, up(noise + up(rounding))))

    def scale(self, slope: Floats, noise: Floats) -> "Forms":
        """slope·v for slopes in [0, 1], plus an independent error of at most `noise`."""
        rounding = 2 * UNIT_ROUNDOFF["float64"] * slope * self.radius
        own = up(slope * self.own + noise + rounding)
        return Forms(slope[:, :, None] * self.shared, own)


def _shorten(shared: Floats, own: Floats) -> tuple[Floats, Floats]:
    if shared.shape[2] <= MOST_TERMS:
        return shared, own
    size = np.abs(shared)
    share = (size / up(size.sum(2, keepdims=True))).max((0, 1), initial=0)
    order = np.argsort(-share, kind="stable")
    keep, drop = order[: MOST_TERMS // 2], order[MOST_TERMS // 2 :]
    return shared[:, :, keep], up(own + size[:, :, drop].sum(2))


def past_relu(deviation: Forms, low: Floats, high: Floats, noise: Floats | float = 0.0) -> Forms:
    """ReLU(z + d) − ReLU(z), for d in `deviation` and low <= z <= high, plus `noise`.

    Where the ReLU may switch this is between none and all of d: half of it, and a new term.
    """
    reach = deviation.radius
    slope = np.where(low >= reach, 1.0, np.where(high <= -reach, 0.0, 0.5))
    return deviation.scale(slope, np.where(slope == 0.5, reach / 2, 0) + noise)
