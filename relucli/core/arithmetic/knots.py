"""Rigorous values and curvature of a function at many floats, from Arb's series at fixed knots.

numpy's own sin or tanh promises no accuracy, and Arb takes microseconds a point.
"""

from functools import lru_cache

import numpy as np
from flint import arb, arb_poly

from relucli.arrays import Flags, Floats, Ints
from relucli.core.arithmetic.arb_tools import round_down, round_up
from relucli.core.arithmetic.directed import TINY, Span, U
from relucli.core.expression.node import Expr
from relucli.core.expression.series import taylor_series

TERMS = 10


def _positive_knots() -> Floats:
    """Sixteen to an octave, but 1/32 apart from 1/2 to 64."""
    octaves = np.outer(2.0 ** np.arange(-12, 40), 1 + np.arange(16) / 16)
    return np.union1d(octaves, np.arange(16, 2048) / 32)


KNOTS = np.concatenate([-_positive_knots()[::-1], [0], _positive_knots()])
EDGES = np.concatenate([[-np.inf], (KNOTS[:-1] + KNOTS[1:]) / 2, [np.inf]])  # of each knot's cell
_ZERO = len(KNOTS) // 2  # the cell of 0


class KnotTable:
    """Filled as it is used. Entries are not finite where the function is not smooth in a cell."""

    def __init__(self, function: Expr) -> None:
        self.function = function
        self.is_filled = np.zeros(len(KNOTS), bool)
        self.coefficients = np.zeros((TERMS, len(KNOTS)))
        self.errors = np.zeros((2, len(KNOTS)))  # at the knot, and more per unit of distance
        self.bends = np.zeros((2, len(KNOTS)))  # bounds on the second derivative
        self.third_derivatives = np.zeros(len(KNOTS))  # bounds on their size

    def values(self, x: Floats) -> Span:
        value, error = self.values_and_errors(x)
        return Span(value - error, value + error)

    def values_and_errors(self, x: Floats) -> tuple[Floats, Floats]:
        cell = _cell_of(x)
        self._fill(cell)
        step, change = x - KNOTS[cell], np.zeros_like(x)  # exact: a knot is 0, or within 2x of x
        for row in self.coefficients[:0:-1]:
            change += row[cell]
            change *= step
        value = self.coefficients[0, cell] + change
        inexact = (4 * U * np.abs(value) + TINY) * ((step != 0) | (self.errors[0, cell] != 0))
        return value, self.errors[0, cell] + self.errors[1, cell] * np.abs(step) + inexact

    def curvature(self, x: Span) -> Span:
        """Bounds on the second derivative over each interval."""
        cells, first, last, is_real = self._cells_of(x)
        lo = _least_between(self.bends[0, cells], first, last)
        hi = -_least_between(-self.bends[1, cells], first, last)
        # An interval may be clear of a kink or a singular end that shares its cell.
        for k in np.flatnonzero(is_real & ~np.isfinite(hi - lo) & (last - first < 2)):
            lo[k], hi[k] = _bend(taylor_series(self.function, _ball(x.lo[k], x.hi[k]), 3))
        return Span(lo, hi).where(is_real)

    def largest_third_derivative(self, x: Span) -> Floats:
        """A bound on its size over each interval, which is finite only where f is smooth."""
        cells, first, last, is_real = self._cells_of(x)
        return np.where(
            is_real, -_least_between(-self.third_derivatives[cells], first, last), np.nan
        )

    def _cells_of(self, x: Span) -> tuple[slice, Ints, Ints, Flags]:
        """The cells that the intervals reach, and among them the first and the last of each."""
        first, last = _cell_of(x.lo), _cell_of(x.hi)
        is_real = np.isfinite(x.lo + x.hi) & (first <= last)
        self._fill(np.array([_ZERO]))
        if not np.isfinite(self.bends[:, _ZERO]).all():  # so the many cells beside it are of no use
            is_real &= (last - first < 2) | (last < _ZERO) | (first > _ZERO)
        first[~is_real] = last[~is_real] = first[is_real.argmax()]
        start, stop = first.min(), last.max() + 1
        ends = (np.bincount(each - start, minlength=stop - start + 1) for each in (first, last + 1))
        self._fill(start + np.flatnonzero(np.cumsum(np.subtract(*ends))))
        return slice(start, stop), first - start, last - start, is_real

    def _fill(self, cells: Ints) -> None:
        for cell in np.unique(cells[~self.is_filled[cells]]):
            knot, ball = float(KNOTS[cell]), _ball(EDGES[cell], EDGES[cell + 1])
            at = taylor_series(self.function, arb(knot), TERMS)
            over = taylor_series(self.function, ball, TERMS + 1)
            rounded, reach = [float(term) for term in at], abs(ball - knot).upper()
            drift = abs(over[TERMS]) * reach ** (TERMS - 1)
            for k in range(1, TERMS):  # each coefficient's rounding, and Horner's
                drift += (abs(at[k] - rounded[k]) + 2 * k * U * abs(at[k])) * reach ** (k - 1)
            self.coefficients[:, cell] = rounded
            self.errors[:, cell] = round_up(2 * abs(at[0] - rounded[0])), round_up(2 * drift)
            self.bends[:, cell] = _bend(over)
            # Taylor's formula at the knot is far tighter than the series over the whole cell.
            third = arb_poly([*at, over[TERMS]]).derivative().derivative().derivative()
            is_smooth = all(term.is_finite() for term in (*at, *over))
            self.third_derivatives[cell] = (
                round_up(abs(third(ball - knot))) if is_smooth else np.inf
            )
            self.is_filled[cell] = True


table_of = lru_cache(maxsize=64)(KnotTable)


def _cell_of(x: Floats) -> Ints:
    return np.searchsorted(EDGES[1:-1], x)


def _ball(lo: float, hi: float) -> arb:
    return arb(float(lo)).union(float(hi))


def _bend(series: list[arb]) -> tuple[float, float]:
    ball = 2 * series[2] if all(term.is_finite() for term in series[:3]) else arb.nan()
    return round_down(ball), round_up(ball)


def _least_between(values: Floats, first: Ints, last: Ints) -> Floats:
    """The least of values[first : last + 1] for each pair, from two windows of a doubling width."""
    result, width = values[first], 1
    while (long := np.flatnonzero(last - first >= width)).size:
        result[long] = np.minimum(values[first[long]], values[last[long] - width + 1])
        values, width = np.minimum(values[:-width], values[width:]), 2 * width
    return result
