"""Layers that stand for several operations of a file."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from relucli.arrays import Floats
from relucli.core.network import Layer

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
        stored = super().rounded(dtype)
        noise = Layer(
            self.noise.weight + np.abs(stored.weight - self.weight),
            self.noise.bias + np.abs(stored.bias - self.bias),
        )
        return Fused(stored.weight, stored.bias, noise, self.peak, self.largest)
