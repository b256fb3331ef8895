"""Half-spaces that hold a network's graph, in exact arithmetic."""

from collections.abc import Callable
from functools import partial

import numpy as np

from relucli.arrays import Floats
from relucli.core.arithmetic.directed import U
from relucli.core.claim.domain import Domain
from relucli.core.network import Network
from relucli.guess.break_points import is_listable
from relucli.kernel.boxes.dual import upper_lines
from relucli.kernel.boxes.zonotopes import batch_size, bound_boxes, halves
from relucli.kernel.one_input.trace import trace
from relucli.kernel.rounding import above, require_short_sums, up

MOST_PIECES = 2**15
MOST_BOXES = 2**9
WORK = 2**30  # multiplications, about
CUTS_AT_ONCE = 64


@np.errstate(all="ignore")
def largest_sums(network: Network, domain: Domain, weights: Floats) -> Floats:
    """For each row w of `weights`, an upper bound on w·(inputs, outputs) over the domain.

    It is infinite or NaN where nothing is proved.
    """
    require_short_sums(network)
    lo, hi = domain.outer
    if network.inputs > 1 or lo == hi or not is_listable(network, lo[0], hi[0], MOST_PIECES):
        return _by_boxes(network, lo[None], hi[None], weights)
    # The network is within `stray` of a polyline, on each cell of which a sum is largest at an end.
    polyline = trace(network, lo[0], hi[0], "float64")
    sums, rounding = _products(np.c_[polyline.x, polyline.y], weights)
    at_nodes, margins = above(sums, rounding), up(polyline.stray @ np.abs(weights[:, 1:]).T)
    return above(np.maximum(at_nodes[:-1], at_nodes[1:]), margins).max(axis=0)


def _products(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """[point, row]: weights·point in floats, and a bound on its rounding."""
    size = up(np.abs(points) @ np.abs(weights).T)
    return points @ weights.T, up(2 * (points.shape[1] + 1) * U * size)


def _by_boxes(network: Network, lo: Floats, hi: Floats, weights: Floats) -> Floats:
    influence = np.abs(network.layers[0].weight).sum(0)
    most = min(MOST_BOXES, WORK // (network.dense_weights * (network.neurons + len(weights))))
    at_once = max(1, min(batch_size(network) // len(weights), CUTS_AT_ONCE))
    bound = partial(_on_boxes, network, weights=weights)
    return largest_by_halving(bound, lo, hi, bound(lo, hi), influence, most, at_once).max(axis=0)


def largest_by_halving(
    bound: Callable[[Floats, Floats], Floats],
    lo: Floats,
    hi: Floats,
    largest: Floats,
    influence: Floats,
    most: int,
    at_once: int,
) -> Floats:
    """Upper bounds [box, row] on about `most` parts of the boxes, whose own are `largest`.

    The boxes that hold some row's bound up are halved, across their widest side by `influence`.
    """
    while len(lo) < most:
        rank = np.argsort(np.argsort(-largest, axis=0, kind="stable"), axis=0).min(axis=1)
        cut, kept = np.split(np.argsort(rank, kind="stable"), [at_once])
        new_lo, new_hi = halves(lo[cut], hi[cut], np.argmax((hi - lo)[cut] * influence, axis=1))
        found = np.fmin(bound(new_lo, new_hi), np.tile(largest[cut], (2, 1)))
        lo, hi = np.r_[lo[kept], new_lo], np.r_[hi[kept], new_hi]
        largest = np.r_[largest[kept], found]
    return largest


def _on_boxes(network: Network, lo: Floats, hi: Floats, weights: Floats) -> Floats:
    """[box, row]. At middle + radius·s of a box, a sum is at most centre + tilt·s."""
    bounds, (box, row) = bound_boxes(network, lo, hi), np.indices((len(lo), len(weights)))
    box, row = box.ravel(), row.ravel()
    of_inputs, of_outputs = np.split(weights, [network.inputs], axis=1)
    chords = [layer.chord[box] for layer in bounds.layers[:-1]]
    lines = upper_lines(network, bounds, box, of_outputs[row], chords)
    rises = (of_inputs[row] * bounds.radius[box]).T
    tilt = np.abs(lines.slopes + rises) + 2 * U * np.abs(rises)
    sums, rounding = (each.ravel() for each in _products(bounds.middle, of_inputs))
    centre = lines.value + sums
    margin = up(tilt.sum(0) + rounding + 2 * U * (np.abs(centre) + np.abs(lines.value)))
    return above(centre, margin).reshape(len(lo), -1)
