"""Polylines on the same knots for several functions of one input: one hinge serves them all.

From each knot, the slopes that keep a function in its corridor form a cone, which narrows with
every sample. The next knot is the farthest sample that the cones of all functions still reach.
"""

from collections.abc import Sequence

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.curve.corridor import Corridor
from relucli.compiler.layout.carry import carrier, power_of_two
from relucli.core.network import Layer, Network

SAG = 1 / 200  # of a chord between samples, in units of the half-width


def common_knots(corridors: Sequence[Corridor]) -> tuple[Floats, Floats]:
    """Knots from 0 to 1, and a column of values for each corridor.

    >>> from relucli.compiler.curve.goal import Goal
    >>> corridors = [Goal(f, -1, 1, eps=0.0055).corridor for f in (np.square, lambda x: 3 - x * x)]
    >>> len(common_knots(corridors)[0]) - 1
    10
    """
    t = np.unique(np.concatenate([corridor.mesh(SAG) for corridor in corridors]))
    centre, half_width = np.transpose([corridor.at(t) for corridor in corridors], (1, 2, 0))
    low, high = centre - half_width * (1 - 1.5 * SAG), centre + half_width * (1 - 1.5 * SAG)
    # A convex function's best polyline has its knots on the floor, and a concave one's on the roof.
    ahead = min(8, (len(t) - 1) // 2)
    bend = np.diff(np.diff(centre[::ahead][:3], axis=0) / np.diff(t[::ahead][:3])[:, None], axis=0)
    edge = centre[0] + 0.999 * (np.where(bend[0] > 0, low[0], high[0]) - centre[0])
    ways = [_cones(t, low, high, start, None) for start in (edge, centre[0])]
    return min([_cones(t, low, high, centre[0], centre), *ways], key=lambda way: len(way[0]))


def _cones(
    t: Floats, low: Floats, high: Floats, start: Floats, centre: Floats | None
) -> tuple[Floats, Floats]:
    """Lines through the middle of the cones; or, given a `centre`, lines that end on it."""
    at, values, window = [0], [start], 64
    while (here := at[-1]) < len(t) - 1:
        ahead = slice(here + 1, here + 1 + window)
        run = (t[ahead] - t[here])[:, None]
        least = np.maximum.accumulate((low[ahead] - values[-1]) / run)
        most = np.minimum.accumulate((high[ahead] - values[-1]) / run)
        if np.all(least[-1] <= most[-1]) and ahead.stop < len(t):
            window *= 2
            continue
        slopes = (least + most) / 2 if centre is None else (centre[ahead] - values[-1]) / run
        reach = np.flatnonzero(np.all((least <= slopes) & (slopes <= most), axis=1)).max(initial=0)
        at.append(here + 1 + reach)
        values.append(values[-1] + slopes[reach] * run[reach])
        window = max(2 * reach, 64)
    return t[at], np.array(values)


def common_network(x: Floats, y: Floats) -> Network:
    """One hidden layer for the columns of y: hinges facing away from the middle, and x."""
    slopes, base = np.diff(y, axis=0) / np.diff(x)[:, None], (len(x) - 1) // 2
    knots = x[1:-1]
    gain = np.where(
        np.arange(len(knots)) < base,
        -1 / power_of_two(knots - x[0]),
        1 / power_of_two(x[-1] - knots),
    )
    scale, shift = carrier(x[:1], x[-1:])
    first = Layer(np.r_[gain, scale][:, None], np.r_[-gain * knots, shift] + 0.0)
    weight = np.r_[np.diff(slopes, axis=0) / np.abs(gain)[:, None], slopes[[base]] / scale]
    return Network((first, Layer(weight.T, y[base] - slopes[base] * (x[base] + shift / scale))))
