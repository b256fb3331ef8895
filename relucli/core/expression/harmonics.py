"""Trigonometric polynomials of one variable in ball arithmetic."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from flint import acb, acb_poly, arb

RUN = 64  # frequencies in one polynomial; Horner's rule on complex balls loses half a bit for each


def within(size: arb | float) -> arb:
    """The ball [−size, size]."""
    return arb(size).union(-arb(size))


class Harmonics:
    """g(t) = Re Σ c·e^(2πint) over pairs (n, c) with distinct n > 0.

    >>> g = Harmonics([(1, acb(1)), (100, acb(0, -2))])  # cos 2πt + 2·sin 200πt
    >>> float(g(arb(0.5))), round(float(g.derivative(arb(0)) / arb.pi()), 9)
    (-1.0, 400.0)
    """

    def __init__(self, terms: Iterable[tuple[int, acb]]) -> None:
        self.terms = sorted(terms, key=lambda term: term[0])

    @cached_property
    def derivative(self) -> Harmonics:
        turn = acb(0, 2 * arb.pi())
        return Harmonics((n, c * turn * n) for n, c in self.terms)

    @cached_property
    def antiderivative(self) -> Harmonics:
        """The one with mean 0."""
        turn = acb(0, 2 * arb.pi())
        return Harmonics((n, c / (turn * n)) for n, c in self.terms)

    @cached_property
    def height(self) -> arb:
        """An upper bound on |g|."""
        return sum((c.abs_upper() for _, c in self.terms), arb(0)).upper()

    @cached_property
    def _runs(self) -> list[tuple[int, acb_poly]]:
        runs: list[tuple[int, acb_poly]] = []
        for n, c in self.terms:
            if not runs or n >= runs[-1][0] + RUN:
                runs.append((n, acb_poly()))
            start, run = runs[-1]
            run[n - start] = c
        return runs

    def __call__(self, t: arb) -> arb:
        """Tight where t is, and never much wider than the range of g."""
        drift = 0 if t.is_exact() else t.rad() * self.derivative.height
        if not (t.is_finite() and drift < self.height):
            return within(self.height)
        turn = acb(2 * t.mid())
        z = turn.exp_pi_i()
        total = sum(((turn * start).exp_pi_i() * run(z) for start, run in self._runs), acb(0))
        return total.real if t.is_exact() else total.real + within(drift)

    def taylor(self, t: arb, length: int) -> list[arb]:
        """The first Taylor coefficients, valid at every point of the ball."""
        g, coefficients = self, []
        for order in range(length):
            coefficients.append(g(t) / arb.fac_ui(order))
            g = g.derivative
        return coefficients
