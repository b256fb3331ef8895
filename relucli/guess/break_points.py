"""The break points of a network of one input, found in floats."""

from collections.abc import Sequence

import numpy as np

from relucli.arrays import Floats
from relucli.core.network import Layer, Network
from relucli.errors import Undecided

MOST_PIECES = 2**22
QUICK_WEIGHTS = 2**19  # zeros included
CHUNK = 2**19  # numbers held for one layer at a time
NOISE = 2.0**-49  # relative to its terms, a pre-activation this small is taken for 0


def break_points(hidden: Sequence[Layer], lo: float, hi: float, most: int = MOST_PIECES) -> Floats:
    """lo, the inputs at which some ReLU switches, and hi, in increasing order.

    0 is included if it lies between, since floats are densest there. Nothing is proved here.

    >>> break_points([Layer([[1.0], [1.0]], [-0.5, -3.0])], 0, 1)
    array([0. , 0.5, 1. ])
    """
    start = np.array([lo, 0, hi] if lo < 0 < hi else [lo, hi], dtype=float)
    found, count = [], 0
    # Each item: a layer, nodes, the layer's inputs there, and whether its switches are among them.
    work = [(0, start, start[:, None], False)]
    while work:
        depth, x, rows, refined = work.pop()
        if count + len(x) - 1 > most:
            raise Undecided(f"the network has more than {most:,} linear pieces, too many to list")
        if depth + refined >= len(hidden):
            found.append(x[:-1])
            count += len(x) - 1
        elif len(x) > 2 and len(x) * max(hidden[depth].weight.shape) > CHUNK:
            half = len(x) // 2
            work.append((depth, x[half:], rows[half:], refined))
            work.append((depth, x[: half + 1], rows[: half + 1], refined))
        elif refined:
            work.append((depth + 1, x, np.maximum(hidden[depth](rows), 0), False))
        else:
            nodes = np.unique(np.r_[x, _switches(hidden[depth], x, rows)])
            is_last = depth + 1 == len(hidden)
            work.append((depth, nodes, rows if is_last else _interpolate(nodes, x, rows), True))
    return np.concatenate([*found, start[-1:]])


def is_listable(network: Network, lo: float, hi: float, most: int) -> bool:
    """Whether the network has at most this many pieces."""
    try:
        break_points(network.hidden, lo, hi, most)
    except Undecided:
        return False
    return True


def is_wide_and_deep(network: Network) -> bool:
    """Such as a long sum. Tracing its pieces takes the cube of its width, however few they are."""
    return network.depth > 1 and network.dense_weights > QUICK_WEIGHTS


def _switches(layer: Layer, x: Floats, rows: Floats) -> Floats:
    z = layer(rows)
    noise = NOISE * (np.abs(rows) @ np.abs(layer.weight).T + np.abs(layer.bias))
    on, off = z > noise, z < -noise
    cell, neuron = np.nonzero((on[:-1] & off[1:]) | (off[:-1] & on[1:]))
    before, after = z[cell, neuron], z[cell + 1, neuron]
    roots = x[cell] * (after / (after - before)) + x[cell + 1] * (before / (before - after))
    return np.clip(roots, x[cell], x[cell + 1])[np.isfinite(roots)]


def _interpolate(nodes: Floats, x: Floats, rows: Floats) -> Floats:
    cell = np.minimum(np.searchsorted(x, nodes, "right"), len(x) - 1) - 1
    left, right = x[cell], x[cell + 1]
    near, far = (right - nodes) / (right - left), (nodes - left) / (right - left)
    return near[:, None] * rows[cell] + far[:, None] * rows[cell + 1]
