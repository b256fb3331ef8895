"""A function of one variable as polynomials with error bounds, and its distance from polylines.

Arb proves the polynomials (`refine`, `jets`, `limits`). Everything here is numpy, with its rounding
counted in units of u = 2^-53.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from relucli.arrays import Floats, Ints, read_only
from relucli.core.arithmetic.arb_tools import precise
from relucli.core.arithmetic.directed import TINY, U
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr
from relucli.core.expression.polyline import MOST_NODES, Polyline
from relucli.kernel.one_input.refine import HORNER_ROUNDING, Refinement, zero_refusal

CHUNK = 1 << 13  # arcs evaluated at once
MOST_ARCS = 1 << 23  # beyond one for each cell; past it the bounds hold but are wider
_ENDS_AND_MIDDLE = np.array([[0], [0.5], [1]])


@lru_cache(maxsize=512)
def enclose(f: Expr, span: Interval, slack: float, rel_slack: float = 0) -> "Enclosure":
    """Enclose f to within about slack + rel_slack·|f|.

    Raises BadInput at a pole, a 0/0 with no limit or no real value, and Undecided past the work
    budget. Builders and proofs share the result, so it is read-only.

    >>> from relucli.core.expression.parse import parse
    >>> enclosure = enclose(parse("x^2"), Interval.between(0, 1), 1e-9)
    >>> low, high, _ = enclosure.gap(np.array([0.0, 1.0]), np.array([0.0, 1.0]))
    >>> f"{low[0]:z.6f} {high[0]:.6f}"
    '0.000000 0.250000'
    """
    if len(f.variables) > 1:
        raise ValueError("only a function of one variable can be enclosed")
    if polyline := _as_polyline(f, *span.outer):
        return read_only(_enclose_polyline(f, polyline, span, slack, rel_slack))
    refinement = Refinement(f, span, slack, rel_slack)
    with precise():
        panels = refinement.panels()
    lo, hi, centre, radius, series, error, low, high = zip(*panels, strict=True)
    coefficients = np.zeros((max(2, *map(len, series)), len(panels)))
    for column, values in zip(coefficients.T, series, strict=True):
        column[: len(values)] = values
    fields = [*lo, hi[-1]], centre, radius, error, low, high, [*map(refinement.tolerance, panels)]
    jumps = np.reshape(sorted(refinement.jumps), (-1, 4))
    return read_only(Enclosure(slack, coefficients, *map(np.array, (*fields, jumps))))


def _as_polyline(f: Expr, lo: float, hi: float) -> Polyline | None:
    """f itself, if it is a table or a triangle wave of the bare variable."""
    if [arg.op for arg in f.args] != ["var"]:
        return None
    if f.op == "triangle" and max(-lo, hi) < MOST_NODES / 8:
        halves = np.arange(math.floor(2 * lo), math.ceil(2 * hi) + 2)
        return Polyline(halves / 2, halves % 2)
    return f.value if isinstance(f.value, Polyline) else None


def _enclose_polyline(
    f: Expr, polyline: Polyline, span: Interval, slack: float, rel_slack: float
) -> "Enclosure":
    """Each segment is a panel, with s from 0 to 1 along it."""
    (lo, hi), x, y = span.outer, polyline.x, polyline.y
    edges = np.concatenate([[lo], x[(lo < x) & (x < hi)], [hi]])
    after = np.searchsorted(x, edges[:-1], "right")
    left, right = np.maximum(after - 1, 0), np.minimum(after, len(x) - 1)
    is_flat, rise = left == right, y[right] - y[left]
    start = np.where(is_flat, edges[:-1], x[left])
    width = np.where(is_flat, np.diff(edges) + TINY, x[right] - x[left])
    below, above = polyline.bracket(edges)
    low, high = np.minimum(below[:-1], below[1:]), np.maximum(above[:-1], above[1:])
    if slack == 0 < rel_slack and (zeros := np.flatnonzero((low <= 0) & (high >= 0))).size:
        raise zero_refusal(f, edges[zeros[0]], edges[zeros[0] + 1])
    error, tolerance = 4 * U * np.abs(rise), np.full(len(rise), np.inf)
    return Enclosure(
        slack, np.array([y[left], rise]), edges, start, width, error, low, high, tolerance
    )


@dataclass(frozen=True, eq=False)
class Enclosure:
    """The fields of every `Panel`, side by side: column j of `coefficients` belongs to panel j."""

    slack: float
    coefficients: Floats
    edges: Floats
    centre: Floats
    radius: Floats
    error: Floats
    low: Floats  # bounds on f
    high: Floats
    tolerance: Floats  # the overestimate to aim at
    # A row (lo, hi, low, high) for each panel on which a stair jumps. f itself need not.
    jumps: Floats = field(default_factory=lambda: np.empty((0, 4)))

    @cached_property
    def range(self) -> tuple[float, float]:
        """Bounds on f over the whole span."""
        low, high = self.low, self.high
        if self.edges[0] < self.edges[-1] and len(self.coefficients) > 2:
            _, _, low, high = self._per_cell(self.edges, np.zeros_like(self.edges))
        return float(low.min()), float(high.max())

    def gap(self, x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        """(low, high, least) for each cell: low <= polyline − f <= high, least <= |f|."""
        x, y = np.asarray(x, np.float64), np.asarray(y, np.float64)
        if not (self.edges[0] <= x[0] < x[-1] <= self.edges[-1] and (np.diff(x) > 0).all()):
            raise ValueError("a polyline's x must increase strictly, within the enclosed span")
        low, high, f_low, f_high = self._per_cell(x, y)
        return low, high, np.maximum(np.maximum(f_low, -f_high), 0)

    @cached_property
    def _derivative_bounds(self) -> tuple[Floats, Floats]:
        """On each panel's polynomial: bounds on its first and third derivatives in s."""
        k, sizes = np.arange(len(self.coefficients), dtype=float), np.abs(self.coefficients)
        return k @ sizes, (k * (k - 1) * (k - 2)) @ sizes

    @np.errstate(all="ignore")
    def _per_cell(self, x: Floats, y: Floats) -> Floats:
        """Rows: the low and high of polyline − f, and of f. NaN if y is not finite."""
        result = np.empty((4, len(x) - 1))
        result[0::2], result[1::2] = np.inf, -np.inf
        for cell, panel, lo, hi, shares in self._arcs(x):
            starts = np.flatnonzero(np.diff(cell, prepend=-1))
            bounds = self._on_arcs(x, y, cell, panel, np.array([lo, hi]), shares)
            for row, values, extreme in zip(
                result, bounds, (np.minimum, np.maximum) * 2, strict=True
            ):
                row[cell[starts]] = extreme(row[cell[starts]], extreme.reduceat(values, starts))
        return result

    def _arcs(self, x: Floats) -> Iterator[tuple[Ints, Ints, Floats, Floats, Floats]]:
        """Cut the cells at the panels' edges, then into arcs on which f is nearly a parabola.

        Yields chunks of (cell, panel, lo, hi, shares): each arc starts, is halved and ends at its
        three shares of the way from lo to hi.
        """
        cuts = np.union1d(x, self.edges[(x[0] < self.edges) & (self.edges < x[-1])])
        cell = np.searchsorted(x, cuts[:-1], "right") - 1
        panel = np.searchsorted(self.edges, cuts[:-1], "right") - 1
        density = np.cbrt(self._derivative_bounds[1] / (30 * self.tolerance + TINY))
        # fmin: a NaN count would drop cells from the result.
        wanted = np.fmin(np.diff(cuts) / self.radius[panel] * density[panel], MOST_ARCS)
        counts = 1 + (wanted * min(1, MOST_ARCS / (wanted.sum() + 1))).astype(np.int64)
        ends = np.cumsum(counts)
        for first in range(0, ends[-1], CHUNK):
            arc = np.arange(first, min(first + CHUNK, ends[-1]))
            k = np.searchsorted(ends, arc, "right") if ends[-1] > len(ends) else arc
            shares = (arc - ends[k] + counts[k] + _ENDS_AND_MIDDLE) / counts[k]
            yield cell[k], panel[k], cuts[k], cuts[k + 1], shares

    def _on_arcs(
        self, x: Floats, y: Floats, cell: Ints, panel: Ints, ends: Floats, shares: Floats
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Bounds from the parabola through three values of each arc.

        The constant coefficient is taken off both sides first, so an offset costs no accuracy.
        Errors in the three values move the parabola by at most 1.25 times as much.
        """
        slope, twist = (bound[panel] for bound in self._derivative_bounds)
        s = _between((ends - self.centre[panel]) / self.radius[panel], shares)  # within 9u
        curve = np.zeros_like(s)
        for row in self.coefficients[:0:-1]:  # Horner adds 2u·slope
            curve += row[panel]
            curve *= s
        # A parabola through the ends and middle of a ± h misses by at most max|P‴|·h³/(9√3).
        half_width = (s[2] - s[0]) / 2 + 16 * U
        miss = twist * half_width * half_width * half_width / 15.5
        curve_error = self.error[panel] + miss + HORNER_ROUNDING * slope + TINY

        level = self.coefficients[0, panel]
        start, rise = y[cell] - level, y[cell + 1] - y[cell]
        line = _between(start + rise * ((ends - x[cell]) / (x[cell + 1] - x[cell])), shares)
        line_error = 16 * U * (np.abs(start) + np.abs(rise))  # 11u before the factor 1.25

        f_low, f_high = _parabola_range(curve, curve_error)
        f_low = np.maximum(np.nextafter(level + f_low, -np.inf), self.low[panel])
        f_high = np.minimum(np.nextafter(level + f_high, np.inf), self.high[panel])
        return *_parabola_range(line - curve, curve_error + line_error), f_low, f_high


def _between(ends: Floats, shares: Floats) -> Floats:
    return ends[0] + (ends[1] - ends[0]) * shares


def _parabola_range(values: Floats, error: Floats) -> tuple[Floats, Floats]:
    """The range on [−1, 1] of the parabola through values at −1, 0 and 1, widened by an error."""
    left, middle, right = values
    tilt, bend = (right - left) / 2, (right + left) / 2 - middle
    place = np.fmax(np.fmin(tilt / (-2 * bend), 1), -1)  # NaN, for a constant, becomes 1
    vertex = middle + place * (tilt + place * bend)
    margin = error * (1 + 64 * U) + 32 * U * np.abs(values).max(axis=0)
    low, high = (
        np.minimum(np.minimum(left, right), vertex),
        np.maximum(np.maximum(left, right), vertex),
    )
    return low - margin, high + margin
