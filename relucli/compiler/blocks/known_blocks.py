"""Blocks that need no search: polylines, such as folds and maxima, and squares."""

import math
from dataclasses import replace

import numpy as np

from relucli.compiler.curve.candidates import Candidate, Objective, Pool
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.symmetry import View
from relucli.compiler.layout.circuit import Builder
from relucli.compiler.layout.folds import even_radices, squarer
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, walk
from relucli.guess.floats import function_of
from relucli.guess.kinks import kinks
from relucli.options import Options

EXACT = 1e-11  # of a polyline's size: the nominal tolerance of an exact block
WIDEST_RADIX = 48  # unless depth is at stake, a wider layer never pays
MOST_CELLS = 1 << 16


def is_polyline(function: Expr) -> bool:
    return all(
        node.op in ("var", "sum", "abs", "relu", "min", "max") or not node.variables
        for node in walk([function], lambda node: not node.variables)
    )


def hinges_for(polyline: Expr, span: Interval, paired: bool) -> Candidate:
    """One layer, with a hinge for each corner.

    A `paired` V is two hinges that face apart. That is one more unstable ReLU, but only one neuron
    is on at a time, so a long sum's rounding enters once and not three times.
    """
    (lo, hi), f = span.outer, function_of(polyline)
    corners = kinks(polyline, lo, hi)
    margin = 1e-13 * max(-lo, hi)  # a corner this near an end is the end, but for rounding
    x = np.r_[lo, corners[(corners > lo + margin) & (corners < hi - margin)], hi]
    y = f(x)
    size = np.abs(y).max() + np.abs(np.diff(y) / np.diff(x)).max() * max(-lo, hi) or 1.0
    goal = Goal(f, lo, hi, EXACT * size, kinks=x[1:-1])
    knots = goal.to_unit(x)
    if not (paired and len(x) == 3):
        return _pool(goal).add_polyline(knots, y)
    builder, (left, right) = Builder(2), np.diff(y) / np.diff(knots)
    past = builder.t - knots[1] * builder.one
    value = y[1] * builder.one + right * builder.relu(past) - left * builder.relu(-past)
    return _pool(goal).add_circuit(View(goal.corridor), builder.finish(value), "shallow", "2 lines")


def squarer_plans(goal: Goal, eps: float, options: Options) -> list[tuple[int, ...]]:
    """The least radices of each depth for t², whose error on n cells is (hi − lo)²/(8n²).

    >>> squarer_plans(Goal(np.square, -1, 1, 1.0), 5e-4, Options())
    [(32,), (6, 6), (3, 3, 4), (2, 2, 3, 3), (2, 2, 2, 2, 2)]
    """
    cells = math.ceil((goal.hi - goal.lo) / math.sqrt(8 * eps))
    if not 2 <= cells <= MOST_CELLS:
        return []
    deepest = 1 if options.method == "shallow" else (cells - 1).bit_length()
    is_flat = options.max_depth or options.minimize == "depth" or options.method == "shallow"
    widest = options.max_width or (MOST_CELLS if is_flat else WIDEST_RADIX)
    depths = range(1, min(deepest, options.max_depth or deepest) + 1)
    plans = (even_radices(cells, depth)[::-1] for depth in depths)
    return [plan for plan in plans if max(plan) <= widest]


def squarer_for(goal: Goal, plan: tuple[int, ...]) -> Candidate:
    """t² interpolated on equal cells, and lowered by half of its error."""
    cells, lo, length = math.prod(plan), goal.lo, goal.hi - goal.lo
    error = length**2 / (8 * cells**2)
    goal = replace(goal, eps=1.01 * error)
    if len(plan) == 1:
        knots = np.linspace(0, 1, cells + 1)
        return _pool(goal).add_polyline(knots, goal.from_unit(knots) ** 2 - error)
    builder = Builder(sum(plan))
    chord = (lo**2 - error) * builder.one + (goal.hi**2 - lo**2) * builder.t
    circuit = builder.finish(chord + length**2 * squarer(builder, builder.t, builder.one, plan))
    return _pool(goal).add_circuit(
        View(goal.corridor), circuit, "conic", f"squarer of {cells} lines"
    )


def _pool(goal: Goal) -> Pool:
    return Pool(goal, Objective("neurons", block=True))
