"""A table as a goal for the search: without the rows that do not matter, and with its true corners.

Nothing here is trusted: the proof compares the network with every row.
"""

import math
from dataclasses import replace

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.smoothing import smooth_curve
from relucli.core.expression.polyline import Polyline
from relucli.decimals import rounded_up
from relucli.errors import Shortfall

MOST_ROUGH_ROWS = 10_000  # that matter in a table with no smooth curve; each takes a neuron
THINNING_SHARES = (0.001, 0.01, 0.05, 0.2, 0.5)  # of the tolerance, until few enough rows stay
CORNER_REACH, CORNER_SHARE = 4, 0.4
MOST_SPLINE_CORNERS = 200


def table_goal(table: Polyline, goal: Goal) -> Goal:
    """`goal`, whose function is the table, in a form whose cost does not grow with the rows.

    The deep constructions need curvature, and a polyline has none. So a smooth table is replaced by
    a spline, and any other by fewer rows; the distance comes off the tolerance.
    """
    x = np.r_[goal.lo, table.x[(table.x > goal.lo) & (table.x < goal.hi)], goal.hi]
    y = table.floats(x)
    half_width = goal.eps + goal.rel * np.abs(y)
    if not half_width.all():
        return replace(goal, samples=x)  # nothing will fit, and the caller says why
    scores = _row_scores(x, y, half_width)
    shares = (s for s in THINNING_SHARES if np.sum(scores > s) <= MOST_ROUGH_ROWS)
    share = next(shares, None)
    kept = scores > (share or THINNING_SHARES[-1])
    thinned = Polyline(x[kept], y[kept])
    kinks = _corners(thinned, half_width[kept], table)
    is_curved = len(kinks) <= min(MOST_SPLINE_CORNERS, len(thinned.x) // 8)
    if is_curved and (spline := smooth_curve(x, y, half_width, kinks)):
        f, samples, distance = spline
    elif share:
        f, samples = thinned.floats, thinned.x
        distance = float(np.max(np.abs(f(x) - y) / half_width))
    else:
        raise _too_rough(x, y)
    eps, rel = goal.eps * (1 - distance), goal.rel * (1 - distance)
    return replace(goal, f=f, eps=eps, rel=rel, kinks=kinks, samples=samples)


def _row_scores(x: Floats, y: Floats, half_width: Floats | float) -> Floats:
    """For any s, the rows that score above s give a polyline within s half-widths of all rows.

    The rows are halved again and again. A run's middle row is needed if its chord is too far off.

    >>> _row_scores(np.arange(5.0), np.array([0, 1, 2, 1.5, 0]), 1).tolist()
    [inf, 0.0, 2.0, 0.5, inf]
    """
    scores = np.full(len(x), np.inf)
    for level in range((len(x) - 2).bit_length(), 0, -1):
        ends = np.r_[np.arange(0, len(x) - 1, 2**level), len(x) - 1]
        gaps = np.maximum.reduceat(
            np.abs(np.interp(x, x[ends], y[ends]) - y) / half_width, ends[:-1]
        )
        middles = ends[:-1] + 2 ** (level - 1)
        inside = middles < len(x) - 1
        scores[middles[inside]] = np.min([gaps, scores[ends[:-1]], scores[ends[1:]]], 0)[inside]
    return scores


def _corners(thinned: Polyline, half_width: Floats, table: Polyline) -> Floats:
    """The nodes that do much of the turning near them, as against curves and noise.

    Near means as far as the node's own turn takes to move the line by CORNER_REACH half-widths.
    """
    x, y, half_width = thinned.x[1:-1], thinned.y[1:-1], half_width[1:-1]
    with np.errstate(all="ignore"):
        turns = np.abs(np.diff(np.diff(thinned.y) / np.diff(thinned.x)))
        reach = CORNER_REACH * half_width / turns
        total = np.r_[0, np.cumsum(turns)]
        near = total[np.searchsorted(x, x + reach, "right")] - total[np.searchsorted(x, x - reach)]
        bend = np.abs(table.floats(x - reach) + table.floats(x + reach) - 2 * y)
        return x[(turns > CORNER_SHARE * near) & (bend > 0.6 * CORNER_REACH * half_width)]


def _too_rough(x: Floats, y: Floats) -> Shortfall:
    gap = float(np.sort(_row_scores(x, y, 1))[-MOST_ROUGH_ROWS - 1]) / THINNING_SHARES[-1]
    enough = rounded_up(math.nextafter(gap, math.inf), 2)
    return Shortfall(
        f"the table is too rough: at this tolerance no smooth curve follows it, and over "
        f"{MOST_ROUGH_ROWS:,} rows (the limit) may each take a neuron",
        ways=[{"eps": enough}, {"eps": 2 * enough}],
        aside="`relucli fit` for noisy data",
    )
