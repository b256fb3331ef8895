"""Rewrites that put folds in front of a wave or a square with too many pieces to list.

For an integer m, cos|θ − mπ| = (−1)ᵐ cos θ. A fold of radix r maps [0, rmπ] onto [0, mπ] with r − 1
ReLUs. So cos(a·x) costs the neurons of half a wave and about 2·log2(a) more (Elbrächter et al.
2021, there with radix 2).

A square folds too: u² = (|u| − h)² + 2h·|u| − h², and on [−2h, 2h] that halves its range.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from relucli.arrays import Floats
from relucli.compiler.blocks.forms import SampledRidges, round_coarsely
from relucli.compiler.blocks.program import Program
from relucli.compiler.layout.folds import even_radices, nested_folds
from relucli.core.claim.hints import Step, T, block_value
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import PI, Expr, call, const, substitute
from relucli.guess.ridges import atoms_of, is_squared_line, offset_of

MOST_SQUARE_PIECES = 4096
END_TOLERANCE = 1e-9  # of a half wave: a range that ends at a multiple of π needs no further cell


def folded_cosine(forms: SampledRidges, angle: Expr, radix: int) -> Expr:
    """The form of cos(angle), for a noted form."""
    lo, hi = (end / math.pi for end in forms.span(angle))
    first = math.floor(lo + END_TOLERANCE)
    waves = max(math.ceil(hi - END_TOLERANCE) - first, 1)
    stages = next(count for count in itertools.count() if radix**count >= waves)
    plan = sorted(even_radices(waves, stages))
    angle, turns = angle - first * PI, first
    for stage, cells in enumerate(plan):
        cell = math.prod(plan[stage + 1 :])
        ridge, scale = forms.direction(angle)
        zigzag, centres = nested_folds(scale * T + offset_of(angle), cells, cell * PI)
        turns += centres * cell
        angle = forms.apply(zigzag, ridge, sealed=True)
    function, ridge = forms.split(angle)
    return (-1) ** (turns % 2) * forms.apply(call("cos", function), ridge)


def with_squares_folded(program: Program, spans: Sequence[Interval], pieces: Floats) -> Program:
    """The program with folds in front of each square that would have too many pieces."""
    steps: list[Step] = []
    values: dict[Expr, Expr] = {}

    def add_step(function: Expr, argument: Expr, reading: Expr | None) -> Expr:
        steps.append(Step(function, argument, reading))
        return block_value(len(steps) - 1)

    for k, step in enumerate(program.steps):
        [argument], reading = substitute([step.argument], values), step.reading
        weights = atoms_of(step.function)
        square = next(iter(weights))
        if not (len(weights) == 1 and is_squared_line(square) and pieces[k] > MOST_SQUARE_PIECES):
            values[block_value(k)] = add_step(step.function, argument, reading)
            continue
        line, (lo, hi) = square.args[0], spans[k].outer
        centre, half = (
            round_coarsely(lo / 2 + hi / 2, hi - lo),
            round_coarsely(hi / 2 - lo / 2, hi - lo),
        )
        [middle], slope = substitute([line], {T: const(centre)}), atoms_of(line)[T]
        total = middle * middle + 2 * slope * middle * (argument - centre)
        for _ in range(math.ceil(math.log2(pieces[k] / MOST_SQUARE_PIECES))):
            argument, reading = add_step(call("abs", T - centre), argument, reading), None
            centre = half = half / 2
            total += slope**2 * (2 * half * argument - half**2)
        total += slope**2 * add_step((T - centre) ** 2, argument, None)
        values[block_value(k)] = weights[square] * total + offset_of(step.function)
    return replace(program, steps=tuple(steps), outputs=tuple(substitute(program.outputs, values)))
