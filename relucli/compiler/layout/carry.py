"""How neurons are scaled, and how a wire carries a value past layers that do not use it."""

import numpy as np

from relucli.arrays import Floats

CLEARANCE = 1 / 16  # of its range: how far a carried value stays above 0, so that it is provably on


def power_of_two(size: Floats) -> Floats:
    """The power of two nearest to each size; 1 for 0. Dividing by it is exact."""
    return np.exp2(np.round(np.log2(np.where(size > 0, size, 1.0))))


def carrier(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """(scale, shift) such that scale·v + shift is positive and about 1, for low <= v <= high.

    A ReLU passes that unchanged, so one neuron carries v. The scale is a power of two.

    >>> carrier(np.array([-3.0]), np.array([3.0]))
    (array([0.125]), array([0.421875]))
    """
    # A value that hardly varies still has to clear its own rounding error.
    extent = np.maximum(high - low, np.maximum(-low, high) / 1024)
    extent = np.where(extent > 0, extent, 1.0)
    scale = np.ldexp(1.0, -np.ceil(np.log2(extent)).astype(int))
    return scale, scale * (CLEARANCE * extent - low)
