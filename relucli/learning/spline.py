"""The F1 norm in one dimension, and the measure that represents a function there.

On [−R, R], ‖f‖ is the least total variation of a signed μ with f(x) = ∫σ(w·x + b)dμ over w = ±1
and |b| <= R (Bach 2017). No constant or linear term is free.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from relucli.arrays import Floats


@dataclass(frozen=True)
class LinearSpline:
    """A piecewise linear f on [−R, R]: its value and left slope at 0, and the atoms of f″.

    >>> hat = LinearSpline.through(np.array([-1.0, 0, 1]), np.array([0.0, 1, 0]))
    >>> hat.norm, hat.mass, hat.classical_bound
    (3.0, 3.0, 5.0)
    """

    radius: float
    value: float
    slope: float
    knots: Floats  # increasing
    jumps: Floats  # of the slope

    @classmethod
    def through(cls, x: Floats, y: Floats) -> LinearSpline:
        """The interpolant at increasing x from −R to R, of which 0 is one."""
        slopes, middle = np.diff(y) / np.diff(x), int(np.searchsorted(x, 0))
        return cls(
            float(x[-1]), float(y[middle]), float(slopes[middle - 1]), x[1:-1], np.diff(slopes)
        )

    @property
    def variation(self) -> float:
        """V = ∫|f″|."""
        return float(np.abs(self.jumps).sum())

    @property
    def classical_bound(self) -> float:
        return abs(self.value) / self.radius + 2 * abs(self.slope) + self.variation

    @property
    def mass(self) -> float:
        """The total variation of `atoms`: max(|f(0)|/R, |f′(0)|) + V, an upper bound on ‖f‖."""
        return max(abs(self.value) / self.radius, abs(self.slope)) + self.variation

    @property
    def atoms(self) -> tuple[Floats, Floats, Floats]:
        """(w, b, a) with f(x) = Σ a·σ(w·x + b).

        f = A₊·σ(R + x) + A₋·σ(R − x) + ∫₀ᴿ f″(t)·σ(x − t)dt + ∫₋ᵣ⁰ f″(t)·σ(t − x)dt, where
        A± = (f(0)/R ± f′(0))/2.
        """
        ends, outward = np.array([1.0, -1.0]), np.where(self.knots < 0, -1.0, 1.0)
        return (
            np.r_[ends, outward],
            np.r_[self.radius, self.radius, -np.abs(self.knots)],
            np.r_[(self.value / self.radius + ends * self.slope) / 2, self.jumps],
        )

    @property
    def norm(self) -> float:
        """‖f‖ = V + max over |u| + |v| <= 1 of u·p/R + v·q − ½∫|v − u·t/R|·|f″|(dt).

        Here q = (f′(R) + f′(−R))/2 and p = (f(R) + f(−R))/2 − R·(f′(R) − f′(−R))/2. The maximand is
        concave and piecewise linear, so it peaks at 0, at a corner, or at v/u = t/R for a knot t.
        """
        t, jumps = self.knots / self.radius, self.jumps
        p = self.value / self.radius - jumps @ np.abs(t) / 2
        q = self.slope + jumps @ np.where(t < 0, -1, 1) / 2
        mass, moment = np.cumsum(np.abs(jumps)), np.cumsum(np.abs(jumps) * t)
        distance = t * (2 * mass - mass[-1]) - (2 * moment - moment[-1])  # ∫|t − s|·|f″|(ds)
        at_knots = (np.abs(p + q * t) - distance / 2) / (1 + np.abs(t))  # t = 0 is a corner
        return self.variation + max(0.0, float(abs(q)) - self.variation / 2, float(at_knots.max()))
