"""Layers that stand for several operations of a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relucli.arrays import Floats
from relucli.core.network import Layer, Network

SAFETY = 1 + 2.0**-20  # covers the float64 rounding of a bound that sums up to 2^30 terms


@dataclass(frozen=True, eq=False)
class Fused(Layer):
    """An affine map that the file computes in several steps, such as W·((a − mean)/scale) + b.

    The weights are only close to the file's map, and the steps round in their own way.
    `noise` and `peak` have no negative entries, and are applied to bounds on |a|.
    """

    noise: Layer  # bounds the distance from weight·a + bias to the file's value, exact or run
    peak: Layer  # one row: bounds every value on the way
    largest: float  # the value at which the file's dtype overflows

    def extra_error(self, size: Floats) -> Floats:
        """What a proof must add to this layer's error, where |a| <= size."""
        return np.where(self.peak(size) * SAFETY < self.largest, self.noise(size) * SAFETY, np.inf)

    def rounded(self, dtype: str) -> Fused:
        """Itself: no file stores these weights, so they stay in float64."""
        return self


def fusing_gap(network: Network, box: Floats, highs: Sequence[Floats]) -> Floats:
    """For each output, bound the distance from the network's exact value to that of its file.

    The inputs lie in `box`, which has the rows (lo, hi), and `highs` has proved upper bounds on
    each layer's neurons there. Without fused layers the gap is 0.
    """
    gap = np.zeros(network.inputs)
    sizes = [np.abs(box).max(axis=0), *(np.maximum(high, 0) for high in highs[:-1])]
    for layer, size in zip(network.layers, sizes, strict=True):
        gap = np.abs(layer.weight) @ gap * SAFETY
        if isinstance(layer, Fused):
            gap = (gap + layer.extra_error(size[None])[0]) * SAFETY
    return gap
