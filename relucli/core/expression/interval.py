"""Closed intervals with exact ends."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from relucli.core.arithmetic.balls import float_bounds
from relucli.core.expression.node import Expr, Rational, const


@dataclass(frozen=True)
class Interval:
    lo: Expr  # constant expressions
    hi: Expr

    @classmethod
    def between(cls, lo: Rational, hi: Rational) -> Interval:
        return cls(const(lo), const(hi))

    @property
    def is_point(self) -> bool:
        return self.lo == self.hi

    @cached_property
    def outer(self) -> tuple[float, float]:
        """The ends rounded outward to floats."""
        return float_bounds(self.lo)[0], float_bounds(self.hi)[1]

    @cached_property
    def inner(self) -> tuple[float, float]:
        """The ends rounded inward to floats."""
        return float_bounds(self.lo)[1], float_bounds(self.hi)[0]
