"""Where an expression of one variable may bend sharply. A hint for builders; nothing is proved."""

from collections.abc import Iterator

import numpy as np

from relucli.arrays import Floats
from relucli.core.expression.functions import FUNCTIONS, switch
from relucli.core.expression.node import PI, Expr, call, linear, terms_of, walk
from relucli.core.expression.polyline import Polyline
from relucli.guess.floats import function_of

SAMPLES = 4097
MOST_CROSSINGS = 1 << 21
BISECTIONS = 64


def kinks(f: Expr, lo: float, hi: float) -> Floats:
    """Sorted places inside (lo, hi) where a branch or a polyline's segment changes.

    Inner terms come first and their kinks join the grid, so none of a piecewise linear f is missed.

    >>> from relucli.core.expression.parse import parse
    >>> kinks(parse("abs(abs(x) - 0.3) + max(x, -2*x)"), -1, 2)
    array([-0.3,  0. ,  0.3])
    """
    grid, found = np.append(np.linspace(lo, hi, SAMPLES), np.clip(0, lo, hi)), np.empty(0)
    for argument, levels in _switches(f):
        if argument.op == "var":
            places = levels
        else:
            places = _crossings(argument, levels, np.union1d(grid, found))
        found = np.union1d(found, places[(lo < places) & (places < hi)])
    return found[np.diff(found, prepend=-np.inf) > 8 * np.spacing(np.abs(found))] + 0.0


def _switches(f: Expr) -> Iterator[tuple[Expr, Floats]]:
    """Terms, each with the sorted values at which f may have a kink."""
    for node in walk([f], stop=lambda node: not node.variables):
        function = FUNCTIONS.get(node.op)
        if not node.variables or (function and function.is_stair):  # an enclosure finds jumps
            continue
        if isinstance(node.value, Polyline):
            yield node.args[0], node.value.x
        elif function and (function.branches or function.degree):
            yield _without_power(switch(node.args)), np.zeros(1)
        elif function and not function.series:  # a zigzag: its corners are the zeros of a sine
            stride = float(function.stride())
            yield call("sin", PI * (node.args[0] / stride - (function.phase or 0))), np.zeros(1)
        elif node.op == "pow" and not _is_whole(node.args[1]):
            yield _without_power(node.args[0]), np.zeros(1)


def _is_whole(exponent: Expr) -> bool:
    return exponent.op == "const" and exponent.value.denominator == 1


def _without_power(term: Expr) -> Expr:
    """A term with the same zeros that changes sign at them, as u does for sqrt(u^2)."""
    return term.args[0] if term.op == "pow" and _is_whole(term.args[1]) else term


def _rounding(term: Expr, x: Floats) -> Floats:
    """About how much of a sum's value is rounding; in a tie, that is all of it."""
    offset, parts = terms_of(term)
    size = linear([(abs(weight), call("abs", part)) for weight, part in parts], abs(offset))
    return 2.0**-48 * function_of(size)(x)


def _crossings(term: Expr, levels: Floats, grid: Floats) -> Floats:
    """The places where a term passes a level, between neighbours on the grid."""
    g = function_of(term)
    values = g(grid)
    before, after = values[:-1], values[1:]
    first = np.searchsorted(levels, np.minimum(before, after))
    counts = np.searchsorted(levels, np.maximum(before, after), "right") - first
    counts[~(np.abs(after - before) > _rounding(term, grid[1:]))] = 0
    if counts.sum() > MOST_CROSSINGS:
        return np.empty(0)
    cell = np.repeat(np.arange(len(counts)), counts)
    level = levels[first[cell] + np.arange(len(cell)) - (np.cumsum(counts) - counts)[cell]]
    sign = np.sign(after - before)[cell]
    left, right = grid[cell], grid[cell + 1]
    right = np.where(before[cell] == level, left, right)
    left = np.where(after[cell] == level, right, left)
    for _ in range(BISECTIONS):
        middle = (left + right) / 2
        if ((middle == left) | (middle == right)).all():
            break
        excess = sign * (g(middle) - level)
        left, right = np.where(excess <= 0, middle, left), np.where(excess >= 0, middle, right)
    return (left + right) / 2
