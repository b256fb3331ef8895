"""Rigorous values at single points, and of constant expressions."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache

from flint import arb, fmpq

from relucli.core.arithmetic.arb_tools import PRECISION, precise, to_ball, to_fraction
from relucli.core.arithmetic.bounds import Bounds, Undefined, hull, node_bounds
from relucli.core.expression.node import PI, Expr, bottom_up, const, rebuild, terms_of, var
from relucli.core.expression.text import to_text
from relucli.errors import BadInput

PRECISIONS = (PRECISION, 1024, 8192)  # bits, tried in turn until cancellation is overcome
LARGEST_EXACT = arb(2) ** 4096  # a value past this or its reciprocal is not made a fraction
KINKS = ("abs", "relu", "min", "max")


def bounds_over(
    roots: Sequence[Expr], box: Mapping[str, Bounds], sliver: float = 0
) -> list[Bounds]:
    """Interval evaluation at the current precision. Raises `Undefined`."""
    known = {var(name): bounds for name, bounds in box.items()}
    return bottom_up(roots, lambda node, args: node_bounds(node, args, sliver), known)


def bounds_at(expr: Expr, point: Mapping[str, float | Fraction]) -> Bounds:
    """Bounds at most two floats apart, if any precision gives them. Raises `Undefined`."""
    for bits in PRECISIONS:
        with precise(bits):
            try:
                box = {name: hull(to_ball(value)) for name, value in point.items()}
                [bounds] = bounds_over([expr], box)
            except Undefined as trouble:
                if trouble.certain or bits == PRECISIONS[-1]:
                    raise
                continue
            lo, hi = bounds.floats
        if hi <= math.nextafter(math.nextafter(lo, math.inf), math.inf):
            break
    return bounds


@precise()
def ball_at(expr: Expr, point: Mapping[str, float | Fraction]) -> arb:
    """A ball around the value; NaN where none is proved, as at a removable 0/0."""
    try:
        return bounds_at(expr, point).ball
    except Undefined:
        return arb.nan()


@lru_cache(maxsize=4096)
@precise()
def float_bounds(constant: Expr) -> tuple[float, float]:
    """The floats on either side of a constant expression; equal if it is exactly a float.

    >>> float_bounds(PI)
    (3.141592653589793, 3.1415926535897936)
    """
    if constant.variables:
        raise BadInput(f"{to_text(constant, 60)} must be a constant, such as 0.5 or 2*pi")
    try:
        return bounds_at(bottom_up([constant], exact_form)[0], {}).floats
    except Undefined as trouble:
        message = f"{to_text(trouble.term, 60)} has no real value{trouble.advice}"
        raise BadInput(message) from None


@precise()
def nearest_float(constant: Expr) -> float:
    lo, hi = float_bounds(constant)
    return lo if lo == hi else float(bounds_at(bottom_up([constant], exact_form)[0], {}).ball)


def exact_form(node: Expr, args: Sequence[Expr]) -> Expr:
    """The node on constant arguments, as a rational where that is proved: cos(0), sin(pi)."""
    result = rebuild(node, args)
    if result.op in ("const", "pi", "sum"):
        return result
    if result.op in KINKS:
        switch, if_below, if_above = branches_of(result)
        with suppress(Undefined):
            lo, hi = bounds_over([switch, *args], {})[0]
            return if_above if lo >= 0 else if_below if hi <= 0 else result
    value = _value_at_multiple_of_pi(result)
    if value is None and all(arg.op == "const" for arg in result.args):
        try:
            value = bounds_over([result], {})[0].ball
        except Undefined:
            return result
    if value is None or not value.is_exact():
        return result
    modest = value.is_zero() or 1 / LARGEST_EXACT < abs(value) < LARGEST_EXACT
    return const(to_fraction(value)) if modest else result


def branches_of(kink: Expr) -> tuple[Expr, Expr, Expr]:
    """Its switch, and what it equals where that is at most 0, and at least 0."""
    a, b = (*kink.args, const(0))[:2]
    return a - b, *{"abs": (-a, a), "min": (a, b)}.get(kink.op, (b, a))


def _value_at_multiple_of_pi(node: Expr) -> arb | None:
    if node.op not in ("sin", "cos", "tan"):
        return None
    offset, terms = terms_of(node.args[0])
    if offset or [term for _, term in terms] != [PI]:
        return None
    sin, cos = arb.sin_cos_pi_fmpq(fmpq(*terms[0][0].as_integer_ratio()))
    return {"sin": sin, "cos": cos, "tan": sin / cos}[node.op]
