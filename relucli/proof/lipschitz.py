"""A bound L with max|Δoutput| <= L·max|Δinput| on a box, in exact arithmetic."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from relucli.arrays import Floats
from relucli.claim.domain import Domain
from relucli.errors import Undecided
from relucli.network.layers import Layer, Network
from relucli.network.pieces import break_points
from relucli.proof.rounding import above, below, step_error, up
from relucli.proof.verdict import Ranges
from relucli.proof.zonotopes import batch_size, bound_boxes

WORK = 2**24  # pieces times weights
SLIVER = 2.0**-36  # of the domain's reach: on either side of a break point


@np.errstate(all="ignore")
def lipschitz_bound(network: Network, domain: Domain, ranges: Ranges) -> float:
    """Intervals on the Jacobian, given which neurons are on or off: for one input, piece by piece.

    `ranges` are proved on the domain.
    """
    bound = _steepest(network, [low[None] for low in ranges.low], [hi[None] for hi in ranges.high])
    if network.inputs == 1:
        with suppress(Undecided):
            bound = np.fmin(bound, _by_pieces(network, *domain.spans[0].outer))
    return float(np.nan_to_num(bound, nan=np.inf, posinf=np.inf))


def _by_pieces(network: Network, lo: float, hi: float) -> float:
    weights = sum(layer.weight.size for layer in network.layers)
    x, margin = break_points(network.hidden, lo, hi, WORK // weights), SLIVER * max(-lo, hi)
    edges = np.unique(np.clip(np.r_[x - margin, x + margin, lo, hi], lo, hi))[:, None]
    step, found = batch_size(network), []
    for start in range(0, len(edges) - 1, step):
        cells = edges[start : start + step + 1]
        bounds = bound_boxes(network, cells[:-1], cells[1:], with_rounding=False)
        found.append(_steepest(network, bounds.low, bounds.high))
    return float(np.max(found))


def _steepest(network: Network, lows: Sequence[Floats], highs: Sequence[Floats]) -> float:
    """The bound over cells in which pre-activations lie between lows and highs [cell, neuron]."""
    cells, inputs = len(lows[0]), network.inputs
    least = most = np.tile(network.layers[0].weight.T, (cells, 1))  # a row for each cell and input
    for layer, low, high in zip(network.layers[1:], lows, highs, strict=False):
        on, off = np.repeat(low >= 0, inputs, axis=0), np.repeat(high <= 0, inputs, axis=0)
        least = np.where(on, least, np.where(off, 0, np.minimum(least, 0)))
        most = np.where(on, most, np.where(off, 0, np.maximum(most, 0)))
        plus, minus = np.maximum(layer.weight.T, 0), np.minimum(layer.weight.T, 0)
        error = step_error(Layer(layer.weight, 0 * layer.bias), least, most, "float64")
        least, most = (
            below(least @ plus + most @ minus, error),
            above(most @ plus + least @ minus, error),
        )
    return float(np.max(up(np.maximum(-least, most).reshape(cells, inputs, -1).sum(axis=1))))
