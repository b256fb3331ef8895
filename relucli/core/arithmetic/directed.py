"""Interval arithmetic on float arrays, rounded outward only where a result is inexact.

So 1 − x² on [0, 1] is exactly non-negative. NaN, for "not proved defined", spreads.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from relucli.arrays import Flags, Floats
from relucli.core.arithmetic.arb_tools import nearest, round_down, round_up, to_ball

U = 2.0**-53
TINY = float(np.finfo(float).tiny)  # far more than the underflow of any one operation
EXACT_TERMS = 3  # a longer sum gets one rounding bound for all its terms


class Span(NamedTuple):
    lo: Floats
    hi: Floats

    def where(self, is_defined: Flags) -> "Span":
        return Span(np.where(is_defined, self.lo, np.nan), np.where(is_defined, self.hi, np.nan))


def _around(rounded: Floats, error: Floats) -> Span:
    """The floats around rounded + error. Only the error's sign counts; NaN stands for unknown."""
    lo = np.where(error >= 0, rounded, np.nextafter(rounded, -np.inf))
    return Span(lo, np.where(error <= 0, rounded, np.nextafter(rounded, np.inf)))


def _plus(a: Floats, b: Floats) -> Span:
    """Knuth's two-sum gives the rounding error exactly."""
    total = a + b
    share = total - a
    return _around(total, (a - (total - share)) + (b - share))


def _times(a: Floats, b: Floats) -> Span:
    """Dekker's product gives the rounding error exactly, away from underflow and overflow."""
    (a_top, a_rest), (b_top, b_rest), result = _halves(a), _halves(b), a * b
    error = a_top * b_top - result + a_top * b_rest + a_rest * b_top + a_rest * b_rest
    is_safe = (np.abs(result) > 1e-280) & (np.abs(result) < 1e280)
    unsafe = np.where(result == 0, np.sign(a) * np.sign(b), np.nan)
    return _around(result, np.where(is_safe, error, unsafe))


def _halves(a: Floats) -> tuple[Floats, Floats]:
    scaled = a * (2.0**27 + 1)
    top = scaled - (scaled - a)
    return top, a - top


def _over(a: Floats, b: Floats) -> Span:
    result = a / b
    back = _times(result, b)
    return _around(result, np.where((back.lo == a) & (back.hi == a), 0, np.nan))


def _corners(a: Span, b: Span) -> tuple[Floats, Floats]:
    return np.array([a.lo, a.lo, a.hi, a.hi]), np.array([b.lo, b.hi, b.lo, b.hi])


def product(a: Span, b: Span) -> Span:
    lo, hi = _times(*_corners(a, b))
    return Span(lo.min(axis=0), hi.max(axis=0))


def quotient(a: Span, b: Span) -> Span:
    lo, hi = _over(*_corners(a, b))
    return Span(lo.min(axis=0), hi.max(axis=0)).where((b.lo > 0) | (b.hi < 0))


def whole_power(base: Span, exponent: int) -> Span:
    one = np.ones_like(base.lo)
    if exponent < 0:
        return whole_power(quotient(Span(one, one), base), -exponent)
    ends = np.array(base)
    size, least, most = np.abs(ends), np.ones_like(ends), np.ones_like(ends)
    for bit in bin(exponent)[2:]:
        least, most = _times(least, least).lo, _times(most, most).hi
        if bit == "1":
            least, most = _times(least, size).lo, _times(most, size).hi
    if exponent % 2:
        return Span(
            np.where(base.lo < 0, -most[0], least[0]), np.where(base.hi < 0, -least[1], most[1])
        )
    holds_zero = (base.lo < 0) & (base.hi > 0)
    return Span(np.where(holds_zero, 0, least.min(axis=0)), most.max(axis=0)).where(
        base.lo <= base.hi
    )


def weighted_sum(weights: Sequence[Fraction], terms: Sequence[Span]) -> Span:
    """weights[0] + Σ weights[k]·terms[k − 1]."""
    if len(terms) > EXACT_TERMS:
        return _long_sum(weights, terms)
    total = _constant_span(weights[0], terms[0].lo)
    for weight, term in zip(weights[1:], terms, strict=True):
        lo, hi = term if weight == 1 else product(_constant_span(weight, term.lo), term)
        total = Span(_plus(total.lo, lo).lo, _plus(total.hi, hi).hi)
    return total


def _constant_span(number: Fraction, like: Floats) -> Span:
    ball = to_ball(number)
    return Span(np.full_like(like, round_down(ball)), np.full_like(like, round_up(ball)))


def rounded_weights(weights: Sequence[Fraction]) -> Floats:
    """Each within u of its weight, relatively; NaN where floats cannot do that."""
    result = np.array([nearest(weight) for weight in weights])
    is_zero = np.array([not weight for weight in weights])
    return np.where(is_zero | ((np.abs(result) >= TINY) & np.isfinite(result)), result, np.nan)


def _long_sum(weights: Sequence[Fraction], terms: Sequence[Span]) -> Span:
    rounded = rounded_weights(weights)
    offset, factors, bounds = rounded[0], rounded[1:], []
    for side in (-1, 1):
        ends = np.array(
            [t.hi if side * w > 0 else t.lo for w, t in zip(factors, terms, strict=True)]
        )
        size = abs(offset) + np.abs(factors) @ np.abs(ends)
        error = 2 * (len(weights) + 2) * U * size + TINY * ends.any(axis=0)
        bounds.append(offset + factors @ ends + side * error)
    return Span(*bounds)
