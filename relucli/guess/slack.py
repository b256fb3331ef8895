"""How closely a block's function is worth enclosing. Any slack gives bounds that hold."""

import numpy as np

from relucli.arrays import Floats, subdivide
from relucli.core.expression.node import Expr
from relucli.guess.floats import function_of

RANGE_SHARE = 2.0**-10  # by how much of itself a proved range may be too wide
RUNS = 24


@np.errstate(all="ignore")
def slack_for_range(function: Expr, lo: float, hi: float) -> float:
    """A power of two that is small beside the range of the function."""
    share = np.r_[0, 1, np.arange(1, 64) * (np.sqrt(5) - 1) / 2 % 1]  # no period divides these
    values = function_of(function)(np.array(np.interp(share, [0, 1], [lo, hi])))
    values = values[np.isfinite(values)]
    extent = max(np.ptp(values), 1e-9 * np.abs(values).max()) if len(values) else 0.0
    return float(np.ldexp(RANGE_SHARE, np.frexp(extent)[1] - 1))


def sampled_error(function: Expr, x: Floats, y: Floats) -> float:
    """About how far the polyline through (x, y) is from the function."""
    between = subdivide(x, max(2, 64 // len(x)))
    errors = np.interp(between, x, y) - function_of(function)(between)
    return float(np.nan_to_num(np.abs(errors)).max())


@np.errstate(all="ignore")
def least_errors(function: Expr, x: Floats, y: Floats, stray: Floats) -> tuple[float, float]:
    """About the least error of the polyline over runs of its cells: absolute, and relative."""
    values = function_of(function)(x)
    sizes = np.nan_to_num(np.abs(values), posinf=0)
    errors = np.nan_to_num(np.abs(y - values), posinf=0) + np.r_[stray, 0] + 1e-13 * sizes
    starts = np.arange(0, len(x), 1 + len(x) // RUNS)
    errors, sizes = (np.maximum.reduceat(each, starts) for each in (errors, sizes))
    relative = np.min(errors / sizes, where=sizes > 0, initial=1.0)
    return float(max(errors.min(), 2.0**-50 * errors.max())), float(relative)
