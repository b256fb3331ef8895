"""A network's slopes and corners, found in floats. Nothing is proved here."""

import numpy as np

from relucli.arrays import Floats
from relucli.core.network import Network
from relucli.guess.break_points import CHUNK, NOISE, break_points

WORK = 2**30  # pieces times weights
MOST_CORNERS = 2**19


def affordable_pieces(network: Network) -> int:
    return min(MOST_CORNERS, WORK // max(1, network.dense_weights))


def corners(network: Network, lo: float, hi: float) -> Floats:
    """lo, the inputs at which an output of a one-input network bends, and hi.

    A ReLU that switches where nothing reads it makes no corner. Raises Undecided if there are too
    many pieces to list.

    >>> from relucli.core.network import Layer
    >>> hinges = Layer([[1.0], [1.0]], [-0.5, 0.5])
    >>> corners(Network((hinges, Layer([[1.0, 0.0]], [0.0]))), -1, 1)
    array([-1. ,  0.5,  1. ])
    """
    x = break_points(network.hidden, lo, hi, affordable_pieces(network))
    # Switches that coincide come out a few floats apart, with no slope of their own between.
    apart = np.diff(x) > NOISE * 2**6 * max(-lo, hi)
    if not apart.any():
        return x[[0, -1]]
    starts, middles = x[:-1][apart], (x[:-1] / 2 + x[1:] / 2)[apart]
    found = slopes(network, middles[:, None])[:, 0]
    bends = (np.abs(np.diff(found, axis=0)) > NOISE * 2**6 * np.abs(found).max(axis=0)).any(axis=1)
    return np.r_[lo, starts[1:][bends], hi]


def slopes(network: Network, rows: Floats) -> Floats:
    """The derivatives [row, input, output] at points that are on no corner."""
    step = max(1, CHUNK // (network.inputs * max(network.width, network.inputs, network.outputs)))
    return np.concatenate([_slopes(network, rows[i : i + step]) for i in range(0, len(rows), step)])


def _slopes(network: Network, rows: Floats) -> Floats:
    first = network.layers[0]
    values = first(rows)
    rates = np.broadcast_to(first.weight.T, (len(rows), *first.weight.T.shape))
    for layer in network.layers[1:]:
        passed = (rates * (values > 0)[:, None]).reshape(-1, values.shape[1])
        rates = (passed @ layer.weight.T).reshape(len(rows), network.inputs, layer.size)
        values = layer(np.maximum(values, 0))
    return rates
