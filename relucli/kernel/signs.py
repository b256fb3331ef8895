"""Exact signs of neurons that only touch 0, which outward rounding would count as unstable."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from relucli.arrays import Floats
from relucli.core.fused import Fused
from relucli.core.network import Layer
from relucli.kernel.verdict import Ranges

TOUCHING = 1e-2  # a neuron is tried if less than this share of its range is on one side of 0


def sharpen(ranges: Ranges, hidden: Sequence[Layer], box: Floats | None) -> Ranges:
    """The ranges, with an end moved to 0 where rational interval arithmetic allows it.

    `box` has the rows (lo, hi) of the inputs; without it the first layer is left alone.
    """
    lows, highs = [low.copy() for low in ranges.low], [high.copy() for high in ranges.high]
    for layer, low, high in zip(hidden, lows, highs, strict=False):
        touching = (low < 0) & (high > 0) & (np.minimum(-low, high) < TOUCHING * (high - low))
        if box is not None and np.isfinite(box).all() and not isinstance(layer, Fused):
            for i in np.flatnonzero(touching & np.isfinite(high - low)):
                if _least(layer.weight[i], layer.bias[i], box) >= 0:
                    low[i] = 0
                elif _least(-layer.weight[i], -layer.bias[i], box) >= 0:
                    high[i] = 0
        box = np.maximum([low, high], 0)
    return Ranges(tuple(lows), tuple(highs))


def _least(weight: Floats, bias: float, box: Floats) -> Fraction:
    corner = np.where(weight > 0, box[0], box[1])
    live = (weight != 0) & (corner != 0)
    terms = (Fraction(w) * Fraction(a) for w, a in zip(weight[live], corner[live], strict=True))
    return sum(terms, Fraction(bias))
