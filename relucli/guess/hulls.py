"""Which lines are worth drawing above a cloud of points. Any slopes give bounds that hold."""

import numpy as np

from relucli.arrays import Floats, Ints

MOST_SLOPES = 48
BRIDGE_STEPS = 3


def hull_slopes(x: Floats, y: Floats) -> Floats:
    """The slopes of the points' upper convex hull; an even choice of them if there are many.

    >>> hull_slopes(np.array([0.0, 1, 2, 3]), np.array([0.0, 2, 1, 1])).tolist()
    [-0.5, 2.0]
    """
    order = np.lexsort((y, x))
    x, y = x[order], y[order]
    is_record = (y >= np.maximum.accumulate(y)) | (y >= np.maximum.accumulate(y[::-1])[::-1])
    run, rise = np.diff(upper_hull(x[is_record], y[is_record]))
    return few_of(rise[run > 0] / run[run > 0], MOST_SLOPES)


def upper_hull(x: Floats, y: Floats) -> Floats:
    """Rows (x, y) of the corners, for points in order of x, by Andrew's monotone chain."""
    hull: list[tuple[float, float]] = []
    for a, b in zip(x.tolist(), y.tolist(), strict=True):
        while len(hull) > 1:
            (a0, b0), (a1, b1) = hull[-2:]
            if (b1 - b0) * (a - a0) > (b - b0) * (a1 - a0):
                break
            hull.pop()
        hull.append((a, b))
    return np.reshape(hull, (-1, 2)).T


def few_of(numbers: Floats, most: int) -> Floats:
    """Distinct ones in order, from the least to the largest, evenly by rank."""
    numbers = np.unique(numbers)
    return numbers[np.linspace(0, len(numbers) - 1, min(most, len(numbers))).round().astype(int)]


def middle_slopes(x: Floats, y: Floats) -> Floats:
    """The slope of the upper convex hull at the middle of x, for each set of points along axis 0.

    Of all lines above the points, one of that slope leaves the least area.

    >>> middle_slopes(np.array([0.0, 1, 2, 3]), np.array([0.0, 2, 1, 1])).tolist()
    -0.5
    """

    def at(values: Floats, index: Ints) -> Floats:
        return np.take_along_axis(values, index[None], axis=0)[0]

    is_left, right = x <= x.min(0) / 2 + x.max(0) / 2, x.argmax(0)
    with np.errstate(all="ignore"):
        for _ in range(BRIDGE_STEPS):  # from a point on one side, the tangent to the other side
            left = np.where(is_left, (at(y, right) - y) / (at(x, right) - x), np.inf).argmin(0)
            slopes = np.where(is_left, -np.inf, (y - at(y, left)) / (x - at(x, left)))
            right = slopes.argmax(0)
    return np.nan_to_num(slopes.max(0), posinf=0, neginf=0)
