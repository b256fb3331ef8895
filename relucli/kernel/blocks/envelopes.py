"""Errors as functions of the values that have them.

If |error_j| <= a_j(s) + s·w_j·v_j/|w_j| for each term of t = c + Σ w_j·v_j, then the error of t is
at most Σ |w_j|·a_j(s) + s·(t − c). That holds for every slope s, in any number of dimensions. A
slope of 0 adds the worst errors, and a slope of 0.01 shows that positive terms within 1% have a sum
within 1%.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relucli.arrays import Floats
from relucli.core.arithmetic.directed import U
from relucli.guess.hulls import few_of, hull_slopes
from relucli.kernel.blocks.affine import Affine
from relucli.kernel.rounding import UNDERFLOW, above, up

MOST_LINES = 96


@dataclass(frozen=True, eq=False)
class Cells:
    """In every run there is a cell i with low[i] <= true value <= high[i], |error| <= size[i]."""

    low: Floats
    high: Floats
    size: Floats

    @classmethod
    def exact(cls, low: float, high: float) -> "Cells":
        return cls(np.array([low]), np.array([high]), np.zeros(1))

    @cached_property
    def slopes(self) -> Floats:
        return hull_slopes(np.r_[self.low, self.high], np.r_[self.size, self.size])

    @property
    def magnitude(self) -> float:
        return float(np.maximum(-self.low, self.high).max())

    def intercepts(self, slopes: Floats) -> Floats:
        """For each slope s, an a with |error| <= a + s·value."""
        worst = np.where(slopes[:, None] > 0, self.low, self.high)
        return _above_lines(self.size, -slopes[:, None] * worst).max(1)


@dataclass(frozen=True, eq=False)
class Envelope:
    """|error| <= intercepts[i] + slopes[i]·(true value), for every i. One of the slopes is 0."""

    slopes: Floats
    intercepts: Floats

    @property
    def largest(self) -> float:
        return float(self.intercepts[self.slopes == 0][0])

    def plus(self, noise: float) -> "Envelope":
        return Envelope(self.slopes, above(self.intercepts, noise))

    def at(self, values: Floats) -> Floats:
        """[line, value]: each line's bound, or 0 where that is negative."""
        return np.maximum(_above_lines(self.intercepts[:, None], self.slopes[:, None] * values), 0)

    def on_cells(self, edges: Floats) -> Floats:
        """Bounds for true values between each edge and the next."""
        lines = self.at(edges)
        return np.fmin.reduce(np.maximum(lines[:, :-1], lines[:, 1:]))


def envelope_of(line: Affine, values: Sequence[Cells], slopes: Floats | float = 0) -> Envelope:
    """Of an affine expression of these values, with the given slopes among its own."""
    terms = [(weight, values[index]) for index, weight in line.weights.items()]
    guessed = np.concatenate([[], *(np.sign(weight) * cells.slopes for weight, cells in terms)])
    s = np.unique(np.r_[0, slopes, few_of(guessed[np.abs(guessed) < 2.0**40], MOST_LINES)])
    # The exact weights lie within `radius` and a rounding of the floats, which moves t by `drift`.
    drift = up(line.radius + U * abs(line.constant))
    total, sizes = -s * line.constant, np.abs(s * line.constant)
    for weight, cells in terms:
        inexact = up(line.radius + U * abs(weight))
        drift = up(drift + inexact * cells.magnitude)
        part = abs(weight) * cells.intercepts(np.sign(weight) * s)
        extra = inexact * cells.size.max()
        total, sizes = total + part + extra, sizes + np.abs(part) + extra
    intercepts = above(total, up((2 * len(terms) + 4) * U * sizes + np.abs(s) * drift))
    return Envelope(s, np.nan_to_num(intercepts, nan=np.inf, posinf=np.inf, neginf=np.inf))


def _above_lines(intercepts: Floats, rise: Floats) -> Floats:
    """Upper bounds on intercept + rise, where the rise is a rounded product."""
    return intercepts + rise + (4 * U * (np.abs(intercepts) + np.abs(rise)) + UNDERFLOW)
