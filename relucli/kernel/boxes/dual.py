"""A network over a batch of boxes, backwards: an affine function above an output, in every run.

For any m, c·ReLU(z) <= m·z + gap, where the gap is the largest of c·ReLU(z) − m·z at the ends of
z's range and at 0. So any slopes m/c give a true bound, and good ones may be guessed. This is the
Lagrangian dual of the ReLUs' convex hulls, known in network verification as α-CROWN.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.core.network import Network
from relucli.kernel.boxes.zonotopes import BoxBounds
from relucli.kernel.rounding import up


class UpperLines(NamedTuple):
    """For each row, weights·outputs <= value + slopes·s at middle + radius·s of its box."""

    value: Floats  # [row]
    slopes: Floats  # [input, row]
    rounding: Floats  # the part of the value that is due to float arithmetic
    factors: list[Floats]  # c, for each hidden layer, [row, neuron]


def upper_lines(
    network: Network, bounds: BoxBounds, box: Ints, weights: Floats, slopes: Sequence[Floats]
) -> UpperLines:
    """A row is a box and weights of the outputs. `slopes` has [row, neuron] for each ReLU layer."""
    value, gaps, rounding = np.zeros((3, len(box)))
    multipliers, factors = weights, list[Floats]()
    for depth in reversed(range(len(network.layers))):
        layer = network.layers[depth]
        value += multipliers @ layer.bias
        rounding += _row_dots(np.abs(multipliers), bounds.layers[depth].error[box])
        factor = multipliers @ layer.weight
        if depth:
            low, high = bounds.layers[depth - 1].low[box], bounds.layers[depth - 1].high[box]
            multipliers = factor * slopes[depth - 1]
            ends = (factor * np.maximum(z, 0) - multipliers * z for z in (low, high))
            gaps += np.maximum(np.maximum(*ends), 0).sum(1)
            factors.insert(0, factor)
    value += _row_dots(factor, bounds.middle[box])
    rounding += _row_dots(np.abs(factor), bounds.input_error[box]) + bounds.underflow[box]
    return UpperLines(
        value + up(gaps + rounding), (factor * bounds.radius[box]).T, rounding, factors
    )


def _row_dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->i", left, right)
