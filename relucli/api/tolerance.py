"""The tolerance of an output for which none was given."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from relucli.arrays import Floats
from relucli.core.arithmetic.balls import float_bounds
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import DEFAULT_EPS, SMALLEST
from relucli.core.expression.node import Expr, const, substitute, var, walk
from relucli.core.expression.polyline import Polyline
from relucli.errors import BadInput
from relucli.guess.floats import evaluate

SHARE_OF_RANGE = 0.01
LEAST_SHARE_OF_SIZE = 1e-12  # float64 leaves no room for much less
WIDE_RANGE = float(DEFAULT_EPS) / SHARE_OF_RANGE  # from here on, the range does not matter
FEW_POINTS, MANY_POINTS = 32, 4096
ZOOMS = 20  # each halves the box around an extreme value


def default_tolerances(targets: Sequence[Expr], domain: Domain) -> list[Fraction]:
    """For each target, the smaller of 1e-3 and about a hundredth of its range; 1e-3 if constant.

    The range is estimated from samples. That decides only what is claimed, not whether it holds.
    """
    rows = np.r_[domain.inner, [domain.inner.mean(axis=0)], domain.sample(FEW_POINTS)]
    return [
        DEFAULT_EPS if _spread(values) >= WIDE_RANGE else _from_range(target, domain, rows)
        for target, values in zip(targets, evaluate(targets, domain.columns(rows)), strict=True)
    ]


def _spread(values: Floats) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.max()) - float(finite.min()) if len(finite) else 0.0


def _from_range(target: Expr, domain: Domain, rows: Floats) -> Fraction:
    if not target.variables:
        return DEFAULT_EPS
    rows = np.r_[rows, domain.sample(MANY_POINTS, seed=2), _table_rows(target, domain)]
    (values,) = evaluate([target], domain.columns(rows))
    if not 0 < _spread(values) < WIDE_RANGE:
        return DEFAULT_EPS
    lowest, highest = (_extreme(target, domain, rows, sign * values, sign) for sign in (-1, 1))
    # Ball arithmetic tells a small range from the rounding of a constant, such as sin² + cos² − 1.
    (_, low), (high, _) = (_enclose(target, domain, row) for row in (lowest, highest))
    if not high - low > SMALLEST / SHARE_OF_RANGE:
        return DEFAULT_EPS
    eps = max(SHARE_OF_RANGE * (high - low), LEAST_SHARE_OF_SIZE * max(-low, high))
    return Fraction(f"{min(eps, float(DEFAULT_EPS)):.0e}")


def _table_rows(target: Expr, domain: Domain) -> Floats:
    """Where the tables in a target of one input are least and largest, on the domain."""
    if len(domain.names) > 1:
        return np.empty((0, len(domain.names)))
    (lo,), (hi,), found = *domain.inner, []
    for node in walk([target]):
        if isinstance(table := node.value, Polyline):
            inside = (lo <= table.x) & (table.x <= hi)
            if inside.any():
                x, y = table.x[inside], table.y[inside]
                found += [x[y.argmin()], x[y.argmax()]]
    return np.reshape(found, (-1, 1))


def _extreme(target: Expr, domain: Domain, rows: Floats, heights: Floats, sign: int) -> Floats:
    """A point where sign·target is about largest. It climbs the peaks whose feet the rows meet."""
    (lo, hi), rng = domain.inner, np.random.default_rng(0)
    radius = (hi - lo) * min(0.5, 4 * MANY_POINTS ** (-1 / len(lo)))
    for _ in range(ZOOMS):
        best = rows[np.where(np.isfinite(heights), heights, -np.inf).argmax()]
        near = best + radius * rng.uniform(-1, 1, (FEW_POINTS, len(lo)))
        rows, radius = np.r_[[best], np.clip(near, lo, hi)], radius / 2
        heights = sign * evaluate([target], domain.columns(rows))[0]
    return best


def _enclose(target: Expr, domain: Domain, row: Floats) -> tuple[float, float]:
    point = {var(name): const(x) for name, x in zip(domain.names, row.tolist(), strict=True)}
    try:
        return float_bounds(substitute([target], point)[0])
    except BadInput:  # a 0/0, whose limit the floats give
        value = float(evaluate([target], domain.columns(row[None]))[0][0])
        return value, value
