"""Rigorous interval evaluation over a batch of boxes: the rules of `bounds`, on float arrays."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from flint import arb

from relucli.arrays import Flags, Floats
from relucli.core.arithmetic import directed
from relucli.core.arithmetic.arb_tools import precise, round_down, round_up
from relucli.core.arithmetic.bounds import (
    Bounds,
    Undefined,
    image,
    largest_bend,
    node_bounds,
    whole_range,
)
from relucli.core.arithmetic.directed import Span
from relucli.core.arithmetic.knots import table_of
from relucli.core.expression.functions import FUNCTIONS, Function
from relucli.core.expression.node import Expr, bottom_up, call, var

FEW_BOXES = 6  # up to this many, Arb takes less time than numpy's overhead
FEW_POINTS = 256  # up to this many, Arb takes less time than filling a table
Box = Mapping[str, tuple[Floats, Floats] | Floats]  # the ends (lo, hi) of each variable


@precise()
@np.errstate(all="ignore")
def box_range(roots: Sequence[Expr], box: Box) -> list[tuple[Floats, Floats]]:
    """(low, high) of each root on each box; NaN where it is not proved to have a real value.

    >>> from relucli.core.expression.parse import parse
    >>> box_range([parse("sqrt(1 - x^2)")], {"x": (np.array([-1.0, 0]), np.array([1.0, 2]))})
    [(array([ 0., nan]), array([ 1., nan]))]
    """
    shape, spans = flatten_box(box)
    count = math.prod(shape)
    if count > FEW_BOXES:
        results = bottom_up(roots, lambda node, args: node_range(node, args, count), spans)
    else:
        boxes = np.reshape(
            [_one_box(roots, spans, k) for k in range(count)], (count, len(roots), 2)
        )
        results = [Span(*ends) for ends in boxes.transpose(1, 2, 0)]
    return [(np.reshape(low, shape), np.reshape(high, shape)) for low, high in results]


def flatten_box(box: Box) -> tuple[tuple[int, ...], dict[Expr, Span]]:
    """The shape of the batch, and each variable's intervals in a row."""
    shape = np.broadcast_shapes(*(np.shape(end) for ends in box.values() for end in ends))
    return shape, {
        var(name): Span(*(np.broadcast_to(np.asarray(e, np.float64), shape).ravel() for e in ends))
        for name, ends in box.items()
    }


def _one_box(
    roots: Sequence[Expr], spans: Mapping[Expr, Span], k: int
) -> list[tuple[float, float]]:
    known = {node: _exact(span, k) for node, span in spans.items()}
    return [_floats(bounds) for bounds in bottom_up(roots, _bounds_or_none, known)]


def _exact(span: Span, k: int) -> Bounds | None:
    lo, hi = float(span.lo[k]), float(span.hi[k])
    return Bounds(arb(lo), arb(hi)) if lo <= hi else None


def _bounds_or_none(node: Expr, args: Sequence[Bounds | None]) -> Bounds | None:
    try:
        return node_bounds(node, [arg for arg in args if arg]) if all(args) else None
    except Undefined:
        return None


def _floats(bounds: Bounds | None) -> tuple[float, float]:
    return bounds.floats if bounds else (math.nan, math.nan)


def node_range(node: Expr, args: Sequence[Span], count: int) -> Span:
    """The range of any node but a variable, on each of `count` boxes."""
    if not node.variables:
        lo, hi = _floats(bottom_up([node], _bounds_or_none)[0])
        return Span(np.full(count, lo), np.full(count, hi))
    function = FUNCTIONS.get(node.op)
    if node.op == "sum":
        result = directed.weighted_sum(node.value, args)
    elif node.op in ("mul", "div"):
        result = (directed.product if node.op == "mul" else directed.quotient)(*args)
    elif node.op == "pow":
        result = _power(node, *args)
    elif function is None:
        result = Span(*node.value.box([Span(*map(np.nan_to_num, arg)) for arg in args]))
    elif node.op in ("min", "max"):
        result = Span(*map(function.floats, *args))  # exact
    elif function.arity == 1:
        result = _image(node.op, args[0]).where(_is_admitted(function, args[0]))
    else:
        result = _two_branches(node, *args)
    return result.where(np.all([span.lo <= span.hi for span in (result, *args)], axis=0))


def _two_branches(node: Expr, x: Span, switch: Span) -> Span:
    """Away from a constant threshold the function does not decrease, and a table has its values."""
    lo, hi = np.full((2, len(x.lo)), np.nan)
    if not node.args[1].variables:
        ends = table_of(call(node.op, var("t"), node.args[1])).values(np.array(x))
        is_sharp = (ends.hi - ends.lo <= 2.0**-42 * np.abs(ends.lo)).all(axis=0)
        is_clear = (x.hi < switch.lo) | (x.lo > switch.hi)
        lo, hi = Span(ends.lo[0], ends.hi[1]).where(is_sharp & is_clear)
    for k in np.flatnonzero(~np.isfinite(hi - lo)).tolist():
        lo[k], hi[k] = _floats(_bounds_or_none(node, [_exact(x, k), _exact(switch, k)]))
    return Span(lo, hi)


def _power(node: Expr, base: Span, exponent: Span) -> Span:
    count = float(exponent.lo[0])
    if not node.args[1].variables and count == exponent.hi[0] and count.is_integer():
        return directed.whole_power(base, int(count))
    is_defined = (base.lo > 0) | ((base.lo == 0) & (exponent.lo > 0))
    return _image("exp", directed.product(exponent, _image("log", base))).where(is_defined)


def _is_admitted(function: Function, x: Span) -> Flags:
    (first, last), (at_first, at_last) = function.domain, function.limits
    inside = x.lo > first if math.isinf(at_first) and math.isfinite(first) else x.lo >= first
    inside &= x.hi < last if math.isinf(at_last) and math.isfinite(last) else x.hi <= last
    has_regular_poles = function.poles and function.phase is not None
    return inside & ~np.any(_passes(function, x), axis=0) if has_regular_poles else inside


def _passes(function: Function, x: Span) -> tuple[Flags, Flags]:
    """Whether x may hold (k + phase)·stride for an even k, and for an odd k."""
    lo, hi = (end / float(function.stride()) - float(function.phase or 0) for end in x)
    lo, hi = lo - 2.0**-50 * (np.abs(lo) + 2), hi + 2.0**-50 * (np.abs(hi) + 2)
    even, odd = (~(2 * np.ceil((lo - k) / 2) + k > hi) | ~(hi - lo < 2) for k in (0, 1))
    return even, odd


def _image(name: str, x: Span) -> Span:
    function = FUNCTIONS[name]
    below, above = _values(name, np.array([x.lo] if x.lo is x.hi else x))
    lo, hi = below.min(axis=0), above.max(axis=0)
    if function.phase is not None and not function.poles:
        peak, trough = _passes(function, x)
        lo, hi = np.where(trough, function.limits[0], lo), np.where(peak, function.limits[1], hi)
    for before, after in function.turns:
        least = image(function, Bounds(arb(before), arb(after))).floats[0]
        lo = np.where((x.lo <= after) & (x.hi >= before), np.minimum(lo, least), lo)
    if function.wavy_until is not None:
        sag = _sag(function, x, (x.lo <= function.wavy_until) & (x.lo <= x.hi))
        lo, hi = np.nextafter(lo - sag, -np.inf), np.nextafter(hi + sag, np.inf)
    least, most = whole_range(function).floats
    return Span(np.maximum(lo, least), np.minimum(hi, most))


def _sag(function: Function, x: Span, wavy: Flags) -> Floats:
    """How far the function may stray from its chord where it is wavy; NaN if it may have a pole."""

    def bend(lo: Floats, hi: Floats) -> float:
        return round_up(largest_bend(function, Bounds(arb(float(lo.min())), arb(float(hi.max())))))

    sag = np.zeros(len(x.lo))
    if wavy.any():
        lo, hi = x.lo[wavy], x.hi[wavy]
        bends = np.array(list(map(bend, lo, hi)) if function.poles else bend(lo, hi))
        sag[wavy] = bends * (hi - lo) * (hi - lo) * (0.125 + 8 * directed.U) + directed.TINY
    return np.where(np.isfinite(sag), sag, np.nan if function.poles else np.inf)


def _values(name: str, x: Floats) -> Span:
    """Floats on either side of the function at each point; at an end of its domain, its limit."""
    function = FUNCTIONS[name]
    if name in ("abs", "relu", "step", "floor"):
        return Span(function.floats(x), function.floats(x))  # exact
    if x.size > FEW_POINTS:
        lo, hi = table_of(call(name, var("t"))).values(x)
    else:
        lo, hi = np.full((2, *x.shape), np.nan)
    redo = ~(hi - lo <= 2.0**-42 * np.abs(lo)) | np.isinf(lo)
    points, place = np.unique(x[redo], return_inverse=True)
    ends = zip(function.domain, function.limits, strict=True)
    at_ends = {end: limit for end, limit in ends if not math.isfinite(end + limit)}
    balls = [arb(at_ends[p]) if p in at_ends else function.ball(arb(p)) for p in points.tolist()]
    lo[redo] = np.array([round_down(ball) for ball in balls])[place]
    hi[redo] = np.array([round_up(ball) for ball in balls])[place]
    return Span(lo, hi)
