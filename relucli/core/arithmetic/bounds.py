"""Interval arithmetic on exact end points from Arb.

A wide ball loses its sign, and a ball around 0 has no square root. End points keep both.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import compress
from typing import NamedTuple

import numpy as np
from flint import arb, arb_series

from relucli.core.arithmetic.arb_tools import is_finite, round_down, round_up, to_ball
from relucli.core.expression.data import Curve
from relucli.core.expression.functions import FUNCTIONS, Function
from relucli.core.expression.node import PI, Expr, call

ZERO, ONE, INFINITY = arb(0), arb(1), arb.pos_inf()


class Bounds(NamedTuple):
    """The reals from lo to hi. Both are exact, and may be infinite."""

    lo: arb
    hi: arb

    @property
    def ball(self) -> arb:
        return self.lo.union(self.hi)

    @property
    def floats(self) -> tuple[float, float]:
        return round_down(self.lo), round_up(self.hi)

    @property
    def is_nonzero(self) -> bool:
        return bool(self.lo > 0 or self.hi < 0)

    def meet(self, other: Bounds) -> Bounds:
        """The intersection of two enclosures of the same values."""
        return Bounds(max(self.lo, other.lo), min(self.hi, other.hi))

    def widen(self, margin: arb) -> Bounds:
        return hull(self.lo - margin, self.hi + margin) if not margin.is_zero() else self


EVERYTHING = Bounds(-INFINITY, INFINITY)


class Undefined(Exception):
    """A term was not proved to have a real value. If `certain`, it has none anywhere in range."""

    def __init__(self, term: Expr, margin: Expr, is_pole: bool, certain: bool = False) -> None:
        self.term = term
        self.margin = margin  # an expression that is 0 where the trouble starts
        self.is_pole, self.certain = is_pole, certain

    @property
    def advice(self) -> str:
        is_root = self.term.op == "pow" and not self.is_pole
        return "; for a root of a negative number, write cbrt(x) or abs(x)^p" if is_root else ""


def hull(*balls: arb) -> Bounds:
    if any(ball.is_nan() for ball in balls):
        return EVERYTHING
    return Bounds(min([b.lower() for b in balls]), max([b.upper() for b in balls]))


def node_bounds(node: Expr, args: Sequence[Bounds], sliver: float = 0) -> Bounds:
    """The range of any node but a variable, from those of its arguments.

    An argument at most `sliver` outside a function's own domain is clipped into it.
    """
    match node.op:
        case "const":
            return hull(to_ball(node.value))
        case "pi":
            return hull(arb.pi())
        case "sum":
            return weighted_sum(node.value, args)
        case "mul":
            return product(*args)
        case "div":
            return _quotient(node, args[0], args[1], node.args[1])
        case "pow":
            return _power(node, args[0], args[1], sliver)
    if node.op not in FUNCTIONS:
        return _curve(node.value, args)
    function = FUNCTIONS[node.op]
    if function.jumps and function.branches:
        return _across_jump(function, args)
    if function.arity == 2:
        return hull(*map(function.ball, *args))
    if function.wavy_until is not None and args[0].lo <= function.wavy_until:
        return _near_chord(node, function, args[0])
    if function.phase is not None and function.poles and any(passes(function, args[0])):
        raise Undefined(node, call("sin", node.args[0] - PI * (function.phase or 0)), is_pole=True)
    return image(function, _admit(node, function, args[0], sliver))


def weighted_sum(weights: Sequence[Fraction], terms: Sequence[Bounds]) -> Bounds:
    lo = hi = to_ball(weights[0])
    for weight, term in zip(weights[1:], terms, strict=True):
        top, bottom = weight.numerator, weight.denominator  # apart, 9·(1/9) is exact
        least, most = term if top > 0 else term[::-1]
        lo, hi = lo + least * top / bottom, hi + most * top / bottom
    return Bounds(hull(lo).lo, hull(hi).hi)


def product(a: Bounds, b: Bounds) -> Bounds:
    return hull(*[ZERO if x.is_zero() or y.is_zero() else x * y for x in a for y in b])


def _quotient(node: Expr, top: Bounds, bottom: Bounds, divisor: Expr) -> Bounds:
    if not bottom.is_nonzero:
        raise Undefined(node, divisor, is_pole=True)
    return hull(*[x / y if y.is_finite() else ZERO for x in top for y in bottom])


def _power(node: Expr, base: Bounds, exponent: Bounds, sliver: float) -> Bounds:
    if exponent.lo == exponent.hi and exponent.lo.is_integer() and exponent.lo.abs_upper() < 2**64:
        count = int(exponent.lo.unique_fmpz())
        if count < 0:
            base = _quotient(node, Bounds(ONE, ONE), base, node.args[0])
        if count % 2 == 0 and not base.is_nonzero:
            base = Bounds(ZERO, max(-base.lo, base.hi))
        return hull(*[end ** abs(count) for end in base])
    base = _admit(node, FUNCTIONS["sqrt"], base, sliver)
    if base.lo.is_zero() and not exponent.lo > 0:
        raise Undefined(node, node.args[0], is_pole=True)
    return hull(*[x**y for x in base for y in exponent])  # monotone in each


def _admit(node: Expr, function: Function, x: Bounds, sliver: float) -> Bounds:
    """x, once it is proved to lie in the function's domain."""
    for side, edge, limit in zip((-1, 1), function.domain, function.limits, strict=True):
        if math.isinf(edge):
            continue
        inner, outer = (x.hi, x.lo) if side < 0 else (x.lo, x.hi)
        beyond, is_pole = side * (outer - edge), math.isinf(limit)
        if not (beyond < 0 if is_pole else beyond <= sliver):
            certain = bool(side * (inner - edge) > sliver)
            raise Undefined(node, node.args[0] - edge, is_pole and not certain, certain)
        if not beyond <= 0:
            x = hull(arb(edge), inner) if side * (inner - edge) < 0 else hull(arb(edge))
    return x


def passes(function: Function, x: Bounds) -> tuple[bool, bool]:
    """Whether x may hold (k + phase)·stride for an even k, and for an odd k."""
    lo, hi = hull(*[end / function.stride() - to_ball(function.phase or 0) for end in x])
    if not hi - lo < 2:
        return True, True
    even, odd = [not 2 * ((lo - k) / 2).lower().ceil() + k > hi for k in (0, 1)]
    return even, odd


def image(function: Function, x: Bounds) -> Bounds:
    """The range of a function of one argument over part of its domain."""
    values = [
        function.ball(end) if end.is_finite() else arb(limit)
        for end, limit in zip(x, function.limits, strict=True)
    ]
    if function.phase is not None and not function.poles:
        peak, trough = passes(function, x)
        values += [arb(function.limits[1])] * peak + [arb(function.limits[0])] * trough
    for before, after in function.turns:
        if x.lo <= after and x.hi >= before:
            values.append(function.ball(arb(before).union(after)))
    return hull(*values).meet(whole_range(function))


def _near_chord(node: Expr, function: Function, x: Bounds) -> Bounds:
    """A smooth function strays from its chord by at most |f″|·width²/8."""
    bend = largest_bend(function, x)
    if not bend.is_finite():
        if function.poles:
            raise Undefined(node, call("sin", PI * node.args[0]), is_pole=True)
        return whole_range(function)
    sag = hull(bend * (x.hi - x.lo) ** 2 / 8).hi
    return hull(*map(function.ball, x)).widen(sag).meet(whole_range(function))


def largest_bend(function: Function, x: Bounds) -> arb:
    """A bound on |f″|, which is finite only if the function is smooth throughout."""
    assert function.series
    if not x.ball.is_finite():
        return INFINITY
    series = function.series(arb_series([x.ball, 1], prec=3))
    return 2 * series[2].abs_upper() if is_finite(series) else INFINITY


def whole_range(function: Function) -> Bounds:
    """Bounds for all arguments. They keep 1 - cos(x) and 1 - tanh(x) from rounding below 0."""
    lo, hi = sorted(function.limits)
    return Bounds(-INFINITY if function.turns else arb(lo), arb(hi))


def _across_jump(function: Function, args: Sequence[Bounds]) -> Bounds:
    x, threshold = args
    taken = [not x.lo > threshold.hi, not x.hi <= threshold.lo]
    corners = [[arb_series([end], prec=1) for end in corner] for corner in zip(*args, strict=True)]
    branches = compress(function.branches, taken)
    return hull(*[branch(*corner)[0] for branch in branches for corner in corners])


def _curve(curve: Curve, args: Sequence[Bounds]) -> Bounds:
    if all(arg.ball.rel_one_accuracy_bits() > 64 for arg in args):
        value = curve.series(*[arb_series([arg.ball], prec=1) for arg in args])[0]
        if value.is_finite():
            return hull(value)
    low, high = curve.box([(np.array([lo]), np.array([hi])) for lo, hi in (a.floats for a in args)])
    return hull(arb(float(low[0])), arb(float(high[0])))
