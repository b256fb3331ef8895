"""Taylor series of nodes, and the smooth pieces of functions that have corners."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from flint import arb, arb_series

from relucli.core.arithmetic.arb_tools import (
    is_finite,
    not_smooth,
    precise,
    reciprocal,
    to_ball,
    whole_power,
)
from relucli.core.arithmetic.bounds import INFINITY, ZERO, Bounds, hull, image
from relucli.core.expression.functions import FUNCTIONS, Function, switch
from relucli.core.expression.node import Expr, bottom_up, var
from relucli.core.expression.polyline import Polyline


class SmoothPiece(NamedTuple):
    """A smooth function that equals a node while the node's `switch` is within `valid`."""

    series: Callable[..., arb_series]
    valid: Bounds
    error: arb  # its largest distance from the node, on the range for which it was picked


@precise()
def taylor_series(f: Expr, x: arb, length: int) -> list[arb]:
    """Balls that hold f, f′, f″/2, ... at every point of x; NaN unless f is proved smooth there."""

    def visit(node: Expr, args: list[arb_series]) -> arb_series:
        if not all(map(is_finite, args)):
            return not_smooth(length)
        if not has_corners(node):
            return node_series(node, args, length)
        values = hull(switch(args)[0])
        piece = piece_of(node, values)
        inside = piece.valid.lo < values.lo and values.hi < piece.valid.hi
        return piece.series(*args) if inside else not_smooth(length)

    known = {var(name): arb_series([x, 1], prec=length) for name in f.variables}
    [series] = bottom_up([f], visit, known)
    return [series[k] for k in range(length)]


def node_series(node: Expr, args: Sequence[arb_series], length: int = 1) -> arb_series:
    """The series of a node without corners; not finite where it is not smooth."""
    match node.op:
        case "const" | "pi":
            return arb_series([arb.pi() if node.op == "pi" else to_ball(node.value)], prec=length)
        case "sum":
            terms = zip(node.value[1:], args, strict=True)
            return sum((a if w == 1 else a * to_ball(w) for w, a in terms), to_ball(node.value[0]))
        case "mul":
            return args[0] * args[1]
        case "div":
            return args[0] * reciprocal(args[1])
        case "pow":
            if not node.args[1].variables and args[1][0].is_integer():
                return whole_power(args[0], int(args[1][0].unique_fmpz()))
            return (args[1] * args[0].log()).exp()
    function = FUNCTIONS.get(node.op)
    if not (function and function.series):
        return node.value.series(*args)
    series = function.series(args[0])
    if series[0].is_finite() and (value := function.ball(args[0][0])).rad() < series[0].rad():
        series[0] = value  # keeps the digits of expm1(1e-80), which its series formula loses
    return series


def has_corners(node: Expr) -> bool:
    if node.op in FUNCTIONS:
        return FUNCTIONS[node.op].series is None
    return isinstance(node.value, Polyline)


def piece_of(node: Expr, values: Bounds) -> SmoothPiece:
    """The piece that applies in the middle of a range of the node's switch."""
    if isinstance(node.value, Polyline):
        return _segment(node.value, values)
    function = FUNCTIONS[node.op]
    if function.is_stair:
        return _tread(function, values)
    return _branch(function, values) if function.branches else _flank(function, values)


def _overshoot(values: Bounds, valid: Bounds) -> arb:
    below = valid.lo - values.lo if values.lo < valid.lo else ZERO
    above = values.hi - valid.hi if values.hi > valid.hi else ZERO
    return hull(below, above).hi


def _middle(values: Bounds) -> arb:
    return values.ball.mid() if values.ball.is_finite() else ZERO


def _branch(function: Function, values: Bounds) -> SmoothPiece:
    below, above = function.branches
    if values.hi > -values.lo:
        series, valid = above, Bounds(ZERO, INFINITY)
    else:
        series, valid = below, Bounds(-INFINITY, ZERO)
    if function.jumps:
        return SmoothPiece(series, valid, ZERO if values.lo > 0 or values.hi <= 0 else INFINITY)
    # The distance between the branches depends on the switch alone.
    astray = ZERO.union(_overshoot(values, valid) * (-1 if series is above else 1))
    args = [arb_series([astray], prec=1), arb_series([], prec=1)][: function.arity]
    return SmoothPiece(series, valid, abs(hull((above(*args) - below(*args))[0]).ball).upper())


def _tread(function: Function, values: Bounds) -> SmoothPiece:
    """The level of a stair in the middle of the range, or the line along many of them."""
    start = _middle(values).floor().mid()
    level, valid = function.ball(start), Bounds(start, (start + 1).lower())
    if function is FUNCTIONS["step"]:
        valid = Bounds(-INFINITY, ZERO) if start < 0 else Bounds(ZERO, INFINITY)
    least, most = image(function, values)
    if most - least > 2:
        return SmoothPiece(lambda x: x - 0.5, valid, arb(0.5))
    return SmoothPiece(lambda x: 0 * x + level, valid, ZERO if least == level == most else INFINITY)


def _flank(function: Function, values: Bounds) -> SmoothPiece:
    """The line from a peak to a trough of a zigzag, or back."""
    stride, phase = function.stride(), to_ball(function.phase or 0)
    count = (_middle(values) / stride - phase).mid().floor()
    start, stop = (count + phase) * stride, (count + 1 + phase) * stride
    height = function.ball(start)
    slope = (function.ball(stop) - height) / stride
    valid = Bounds(start.upper(), stop.lower())
    error = 2 * abs(slope) * _overshoot(values, valid)
    return SmoothPiece(lambda x: height + (x - start) * slope, valid, hull(error).hi)


def _segment(polyline: Polyline, values: Bounds) -> SmoothPiece:
    """One segment, or the chord across several if that is closer."""
    met = polyline.segments(*values)
    own = met[len(met) // 2] if len(met) > 2 else polyline.segments(*[_middle(values)] * 2)[0]
    valid = Bounds(
        arb(float(polyline.x[own - 1])) if own else -INFINITY,
        arb(float(polyline.x[own])) if own < len(polyline.x) else INFINITY,
    )
    overshoot = _overshoot(values, valid)
    if overshoot.is_zero():
        return SmoothPiece(partial(polyline.line, own), valid, ZERO)
    error = hull(2 * overshoot * polyline.steepest(min(met[0], own), max(met[-1], own))).hi
    ends = met[0] - 1, met[-1]
    if ends[0] >= 0 and ends[1] < len(polyline.x) and (sag := arb(polyline.sag(*ends))) < error:
        return SmoothPiece(partial(polyline.chord, *ends), valid, sag)
    return SmoothPiece(partial(polyline.line, own), valid, error)
