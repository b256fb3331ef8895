"""Affine enclosures of expressions over a batch of boxes, for branch and bound."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from relucli.arrays import Floats
from relucli.core.arithmetic.arb_tools import precise
from relucli.core.arithmetic.directed import TINY, Span, U, rounded_weights
from relucli.core.arithmetic.knots import table_of
from relucli.core.arithmetic.ranges import Box, flatten_box, node_range
from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.node import Expr, bottom_up, call, rebuild, var
from relucli.core.expression.piecewise import is_stair

MOST_STAIRS = 4  # in one box, that are taken case by case
Sloped = tuple[Floats, Floats, Floats]  # the value, gradient and remainder of a `Line`
A, B = var("a"), var("b")
# Operations of two arguments, in terms of sums, products and functions of one.
SPELLED_OUT = {
    "div": A * B**-1,
    "pow": call("exp", B * call("log", A)),
    "max": B + call("relu", A - B),
    "min": A - call("relu", A - B),
}


class Line(NamedTuple):
    """|f(x) − value − gradient·(x − centre)| <= remainder on each box, and f within `span`."""

    value: Floats  # [box]
    gradient: Floats  # [variable, box]
    remainder: Floats
    span: Span
    reach: Floats  # at least |gradient·(x − centre)| + remainder


@precise()
@np.errstate(all="ignore")
def box_lines(roots: Sequence[Expr], box: Box) -> list[Sloped]:
    """(value, gradient, remainder) of each root, about the centre lo/2 + hi/2 of each box.

    The gradient's last axis follows the order of `box`. The remainder shrinks with the square of
    the box where the root is smooth, and is NaN where it is not proved to have a real value.

    >>> from relucli.core.expression.parse import parse
    >>> [(value, gradient, remainder)] = box_lines([parse("x*y")], {"x": (1, 3), "y": (4, 6)})
    >>> print(value, gradient, remainder.round(9))
    10.0 [5. 2.] 1.0
    """
    shape, spans = flatten_box(box)
    lo, hi = np.transpose(list(spans.values()), (1, 0, 2))
    centre = lo / 2 + hi / 2
    radius = np.maximum(hi - centre, centre - lo) * (1 + 4 * U)
    directions = np.eye(len(spans))[:, :, None] + np.zeros_like(centre)
    known = {
        node: Line(centre[k], directions[k], np.zeros_like(centre[k]), span, radius[k])
        for k, (node, span) in enumerate(spans.items())
    }
    rules = _Rules(radius)
    lines = [line[:3] for line in bottom_up(roots, rules.line, known)]
    if rules.stairs.any():
        lines = list(map(_tighter, lines, _by_cases(roots, known, radius)))
    return [
        (value.reshape(shape), gradient.T.reshape(*shape, len(box)), remainder.reshape(shape))
        for value, gradient, remainder in lines
    ]


def _by_cases(roots: Sequence[Expr], known: Mapping[Expr, Line], radius: Floats) -> list[Sloped]:
    """Lines that hold whichever level each stair takes. They see that two pieces meet."""
    merged: list[Sloped] = []
    case, cases = 0, 1
    while case < cases:
        rules = _Rules(radius, case)
        lines = bottom_up(roots, rules.line, known)
        merged = merged or [line[:3] for line in lines]
        for k, ((value, gradient, remainder), line) in enumerate(zip(merged, lines, strict=True)):
            tilt = (np.abs(line.gradient - gradient) * radius).sum(axis=0)
            apart = np.abs(line.value - value) + tilt + line.remainder + rules.underflow
            merged[k] = (
                value,
                gradient,
                np.maximum(remainder, apart * (1 + 2 * (len(radius) + 4) * U)),
            )
        case, cases = case + 1, max(cases, 2 ** int(rules.stairs.max()))
    return merged


def _tighter(one: Sloped, other: Sloped) -> Sloped:
    is_better = (other[2] < one[2]) | np.isnan(one[2])
    value, gradient, remainder = (
        np.where(is_better, b, a) for a, b in zip(one, other, strict=True)
    )
    return value, gradient, remainder


class _Rules:
    def __init__(self, radius: Floats, case: int | None = None) -> None:
        """In each box, the k-th stair that has two levels takes the one that is bit k of `case`."""
        self.radius, self.case = radius, case
        self.stairs = np.zeros(radius.shape[1], int)  # those met so far
        self.count = radius.shape[1]
        self.underflow = TINY * (1 + radius.sum(axis=0))

    def line(self, node: Expr, args: Sequence[Line]) -> Line:
        """The node's line, or its bare range on boxes where that is narrower."""
        span = node_range(node, [arg.span for arg in args], self.count)
        if is_stair(node):
            is_split = (span.hi - span.lo == 1) & (self.stairs < MOST_STAIRS)
            if self.case is not None:
                level = span.lo + (self.case >> self.stairs & 1)
                span = Span(*(np.where(is_split, level, end) for end in span))
            self.stairs += is_split
        middle, half = middle_and_half(span)
        value, gradient, remainder = self._sloped_line(node, args) or (
            middle,
            0 * self.radius,
            half,
        )
        remainder = remainder * (1 + 16 * U) + self.underflow
        is_sloped = (remainder <= half) & np.isfinite(remainder + value + gradient.sum(axis=0))
        value, remainder = np.where(is_sloped, value, middle), np.where(is_sloped, remainder, half)
        gradient = np.where(is_sloped, gradient, 0)
        spread = (np.abs(gradient) * self.radius).sum(axis=0)
        reach = (spread + remainder) * (1 + 2 * (len(gradient) + 2) * U) + TINY
        lo, hi = np.nextafter(value - reach, -np.inf), np.nextafter(value + reach, np.inf)
        tighter = Span(np.where(lo > span.lo, lo, span.lo), np.where(hi < span.hi, hi, span.hi))
        return Line(value, gradient, remainder, tighter, reach)

    def _sloped_line(self, node: Expr, args: Sequence[Line]) -> Sloped | None:
        if not node.variables or is_stair(node):
            return None
        if node.op == "sum":
            return _sum(rounded_weights(node.value), args)
        if node.op == "mul":
            return _product(*args)
        if is_function_of_first(node):
            return self._chord(rebuild(node, [A, *node.args[1:]]), args)
        if node.op in SPELLED_OUT:
            return bottom_up([SPELLED_OUT[node.op]], self.line, {A: args[0], B: args[1]})[0][:3]
        return None

    def _chord(self, g: Expr, args: Sequence[Line]) -> Sloped:
        """g(a) = slope·(a − a.value) + h(a), and h strays from its chord by at most g″·width²/8."""
        a, fixed = args[0], [arg.span for arg in args[1:]]
        is_hinge = g.op in FUNCTIONS and FUNCTIONS[g.op].degree == 1  # linear on each side of 0
        points = np.array([*a.span, np.clip(0, *a.span)] if is_hinge else a.span)
        below, above = np.transpose(
            [node_range(g, [Span(x, x), *fixed], self.count) for x in points], (1, 0, 2)
        )
        width = a.span.hi - a.span.lo
        slope = np.where(width > 0, (below[1] - below[0]) / width, 0)
        rise = slope * (points - a.value)
        rounding = 8 * U * (np.abs(rise) + np.abs(below) + np.abs(above))
        lo, hi = (below - rise - rounding).min(axis=0), (above - rise + rounding).max(axis=0)
        if not is_hinge:
            bend, sag = table_of(g).curvature(a.span), width * width * (0.125 + 8 * U) + TINY
            lo, hi = lo - np.maximum(bend.hi, 0) * sag, hi - np.minimum(bend.lo, 0) * sag
        value, half = middle_and_half(Span(lo, hi))
        return value, slope * a.gradient, half + np.abs(slope) * (a.remainder + 2 * U * a.reach)


def is_function_of_first(node: Expr) -> bool:
    """Whether the node is a function of its first argument alone that a table can hold."""
    is_unary = not any(arg.variables for arg in node.args[1:])
    return is_unary and node.op not in ("div", "min", "max")


def middle_and_half(span: Span) -> tuple[Floats, Floats]:
    middle = span.lo / 2 + span.hi / 2
    half = np.maximum(span.hi - middle, middle - span.lo) + 4 * U * np.abs(span).max(axis=0)
    is_unbounded = np.isinf(span).any(axis=0)
    return np.where(is_unbounded, 0, middle), np.where(is_unbounded, np.inf, half)


def _sum(weights: Floats, terms: Sequence[Line]) -> Sloped:
    values, gradients, remainders, _, reaches = zip(*terms, strict=True)
    factors, sizes = weights[1:], np.abs(weights[1:])
    size = abs(weights[0]) + sizes @ (np.abs(values) + np.array(reaches))
    remainder = sizes @ np.array(remainders) + 4 * (len(weights) + 2) * U * size
    return weights[0] + factors @ np.array(values), np.tensordot(factors, gradients, 1), remainder


def _product(a: Line, b: Line) -> Sloped:
    size = (np.abs(a.value) + a.reach) * (np.abs(b.value) + b.reach)
    crossed = np.abs(a.value) * b.remainder + np.abs(b.value) * a.remainder
    gradient = a.value * b.gradient + b.value * a.gradient
    return a.value * b.value, gradient, crossed + a.reach * b.reach + 4 * U * size
