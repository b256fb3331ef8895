"""Guesses at the exact place where a term is undefined. A wrong guess can only fail to help."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain

from relucli.core.arithmetic.balls import bounds_over, exact_form, float_bounds
from relucli.core.arithmetic.bounds import Undefined
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import PI, Expr, bottom_up, const, linear, terms_of, var, walk
from relucli.errors import BadInput


def find_anchor(margin: Expr, lo: float, hi: float, span: Interval) -> Expr | None:
    """A constant within a float of [lo, hi] at which the margin may be zero."""
    for place in chain((span.lo, span.hi), _affine_roots(margin), _simple_numbers(lo, hi)):
        try:
            below, above = float_bounds(place)
        except BadInput:
            continue
        if below <= hi and above >= lo and _may_vanish(margin, place):
            return place
    return None


def _may_vanish(margin: Expr, place: Expr) -> bool:
    try:
        value = bottom_up([margin], exact_form, {var(name): place for name in margin.variables})
        return not bounds_over(value, {})[0].is_nonzero
    except Undefined:
        return False


def _affine_roots(margin: Expr) -> Iterator[Expr]:
    """The zeros of the terms of the form a·x + c, for any constant c."""
    for node in walk([margin]):
        offset, terms = terms_of(node)
        moving = [(weight, term) for weight, term in terms if term.variables]
        if len(moving) == 1 and moving[0][1].op == "var":
            yield linear([pair for pair in terms if not pair[1].variables], offset) / -moving[0][0]


def _simple_numbers(lo: float, hi: float) -> Iterator[Expr]:
    below, above = Fraction(math.nextafter(lo, -math.inf)), Fraction(math.nextafter(hi, math.inf))
    yield const(simplest_between(below, above))
    pi = Fraction("3.141592653589793238462643383279")
    yield simplest_between(below / pi, above / pi) * PI


def simplest_between(lo: Fraction, hi: Fraction) -> Fraction:
    """The fraction with the smallest denominator in [lo, hi], by continued fractions.

    >>> simplest_between(Fraction("0.33"), Fraction("0.34"))
    Fraction(1, 3)
    """
    if lo <= 0:
        return Fraction(0) if hi >= 0 else -simplest_between(-hi, -lo)
    if math.ceil(lo) <= hi:
        return Fraction(math.ceil(lo))
    whole = math.floor(lo)
    return whole + 1 / simplest_between(1 / (hi - whole), 1 / (lo - whole))
