"""A smooth curve through a table: a least-squares spline with as few knots as the rows allow."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from relucli.arrays import Floats

DEGREE = 5
SAMPLES = 48  # of the table's polyline, between two knots
FEWEST_ROWS = 4  # between two knots; closer ones would follow the segments, not the curve
MOST_KNOTS, MOST_ROUNDS = 8192, 40
# In half-widths.
CLOSE_ENOUGH, FARTHEST = 0.002, 0.5  # farther off, the table itself has fewer pieces
PATIENCE = 3  # rounds without gain, once some curve is near enough


class Smooth(NamedTuple):
    f: Callable[[Floats], Floats]
    knots: Floats
    distance: float  # from the polyline, in half-widths, at its nodes and midway between them


def smooth_curve(x: Floats, y: Floats, half_width: Floats, corners: Floats) -> Smooth | None:
    """Cuts the worst cells in two until that stops helping, which is where the rounding starts.

    None if no curve comes within FARTHEST half-widths of the polyline through (x, y).

    >>> x = np.linspace(0, 1, 1001)
    >>> curve = smooth_curve(x, np.round(x**2, 3), np.full(1001, 0.01), np.empty(0))
    >>> len(curve.knots), round(curve.distance, 2)
    (2, 0.06)
    """
    at, heights, half_widths = (
        np.interp(np.arange(2 * len(x) - 1) / 2, np.arange(len(x)), each)
        for each in (x, y, half_width)
    )
    knots, best, waited = np.r_[x[0], corners, x[-1]], None, 0
    for _ in range(MOST_ROUNDS):
        try:
            f = _fit(x, y, half_width, knots, corners)
        except np.linalg.LinAlgError:  # knots a few floats apart
            break
        gaps = np.maximum.reduceat(
            np.abs(f(at) - heights) / half_widths, np.searchsorted(at, knots[:-1])
        )
        worst, waited = float(gaps.max()), waited + (best is not None)
        if worst <= (0.8 * best.distance if best else FARTHEST):
            best, waited = Smooth(f, knots, worst), 0
        rows = x.searchsorted(np.asarray(knots))
        cut = (gaps > min(worst / 2, FARTHEST)) & (np.diff(rows) >= 2 * FEWEST_ROWS)
        knots = np.union1d(knots, x[(rows[:-1] + rows[1:])[cut] // 2])
        if worst < CLOSE_ENOUGH or waited == PATIENCE or not cut.any() or len(knots) > MOST_KNOTS:
            break
    return best


def _fit(
    x: Floats, y: Floats, half_width: Floats, knots: Floats, corners: Floats
) -> Callable[[Floats], Floats]:
    from scipy.interpolate import make_lsq_spline

    shares = (1 - np.cos(np.pi * (np.arange(SAMPLES) + 0.5) / SAMPLES)) / 2
    at = np.sort(knots[:-1, None] + np.diff(knots)[:, None] * shares, axis=None)
    # A knot that is repeated DEGREE times lets the slope jump.
    repeated = np.r_[knots, np.repeat(corners, DEGREE - 1), np.repeat(knots[[0, -1]], DEGREE)]
    weights = half_width.min() / np.interp(at, x, half_width)
    # The default, QR, takes time that grows as the square of the knots.
    return make_lsq_spline(
        at, np.interp(at, x, y), np.sort(repeated), DEGREE, weights, method="norm-eq"
    )
