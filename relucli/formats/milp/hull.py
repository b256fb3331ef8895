"""Faces of the convex hull of a network's graph. As rows, they tighten a program without binaries.

The slopes are guessed from points of the graph, and the kernel proves each offset.
"""

import math
from contextlib import suppress

import numpy as np

from relucli.arrays import Floats
from relucli.core.claim.domain import Domain
from relucli.core.network import Network
from relucli.errors import Undecided
from relucli.guess.break_points import break_points, is_wide_and_deep
from relucli.guess.hulls import upper_hull

MOST_FACES = 4  # on each side of an output; 12 made HiGHS no faster
LEAST_GAIN = 2.0**-7  # a face must cut off this share of the box round the graph
MOST_INPUTS = 3  # with more, the offsets are proved too loosely to help
MOST_OUTPUTS = 16
MOST_PIECES = 2**12  # more are sampled
GRID_POINTS = 2**9


def hull_faces(network: Network, domain: Domain) -> tuple[Floats, Floats]:
    """(weights, bounds) with weights·(inputs, outputs) <= bounds, everywhere in the domain."""
    from relucli.kernel import largest_sums

    (lo, hi), faces = domain.nearest, []
    varies, identity = lo < hi, np.eye(network.outputs)
    is_quick = network.outputs <= MOST_OUTPUTS and not is_wide_and_deep(network)
    if 0 < varies.sum() <= MOST_INPUTS and is_quick:
        grid = _grid(lo, hi)
        points = _with_break_points(network, grid)
        shares = (points - lo)[:, varies] / (hi - lo)[varies]
        for sign in (1, -1):
            for output, values in enumerate(sign * network(points).T):
                for rises in _best_faces(shares, values, len(grid)):
                    slopes = np.zeros(len(lo))
                    slopes[varies] = rises / (hi - lo)[varies]
                    faces.append(np.r_[-slopes, sign * identity[output]])
    weights = np.reshape(faces, (-1, network.inputs + network.outputs))
    bounds = largest_sums(network, domain, weights) if faces else np.zeros(0)
    return weights[np.isfinite(bounds)], bounds[np.isfinite(bounds)]


def _grid(lo: Floats, hi: Floats) -> Floats:
    count = round(GRID_POINTS ** (1 / np.sum(lo < hi)))
    axes = [np.linspace(a, b, count if a < b else 1) for a, b in zip(lo, hi, strict=True)]
    rows = np.tile(lo, (math.prod(map(len, axes)), 1))
    varying = np.meshgrid(*(axis for axis in axes if len(axis) > 1))
    rows[:, lo < hi] = np.transpose([each.ravel() for each in varying])
    return rows


def _with_break_points(network: Network, grid: Floats) -> Floats:
    if network.inputs == 1:
        with suppress(Undecided):
            x = break_points(network.hidden, grid[0, 0], grid[-1, 0], MOST_PIECES)
            return np.r_[grid, x[:, None]]
    return grid


def _best_faces(shares: Floats, values: Floats, evenly_spread: int) -> list[Floats]:
    """The slopes of faces above points of the unit box, each cutting off the most that is left."""
    if not (spread := np.ptp(values)) > 2.0**-40 * np.abs(values).max():
        return []
    graph = np.c_[shares, (values - values.min()) / spread]
    slopes, offsets = _upper_lines(graph) if shares.shape[1] == 1 else _upper_planes(graph)
    heights = shares[:evenly_spread] @ slopes.T + offsets
    roof, chosen = np.ones((evenly_spread, 1)), list[Floats]()
    while len(offsets) and len(chosen) < MOST_FACES:
        gains = np.maximum(roof - heights, 0).mean(axis=0)
        if gains[best := gains.argmax()] < LEAST_GAIN:
            break
        chosen.append(slopes[best] * spread)
        roof = np.minimum(roof, heights[:, best, None])
    return chosen


def _upper_lines(graph: Floats) -> tuple[Floats, Floats]:
    """(slopes, offsets), without Qhull: importing that would double the time of an export."""
    xs, ys = upper_hull(*graph[np.unique(graph[:, 0], return_index=True)[1]].T)
    slopes = np.diff(ys) / np.diff(xs)
    return slopes[:, None], ys[1:] - slopes * xs[1:]


def _upper_planes(graph: Floats) -> tuple[Floats, Floats]:
    from scipy.spatial import ConvexHull

    floor = np.r_[np.full(graph.shape[1] - 1, 0.5), -1]  # keeps the hull of a flat graph solid
    planes = ConvexHull(np.vstack([graph, floor]), qhull_options="QJ").equations
    planes = planes[planes[:, -2] > 2.0**-10]
    return np.round(-planes[:, :-2] / planes[:, -2:-1], 6), -planes[:, -1] / planes[:, -2]
