"""Ranges of the steps' arguments by back-substitution, for programs like a trained network.

Intervals overstate a long sum of earlier blocks, and the excess grows with every layer.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from flint import arb

from relucli.core.arithmetic.arb_tools import to_ball
from relucli.core.arithmetic.bounds import EVERYTHING, Bounds, hull
from relucli.core.arithmetic.directed import TINY
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Step, T, block_value
from relucli.core.expression.node import Expr, bottom_up, linear, rebuild, var
from relucli.core.network import Layer
from relucli.kernel.blocks.affine import Affine, affine_of
from relucli.kernel.boxes.substitution import Activation, Linear, value_ranges

LONG_SUM = 8  # blocks that some argument must read, or else intervals are left to it
MOST_WEIGHTS = 2**23  # of one stage, zeros included


def argument_bounds(steps: Sequence[Step], domain: Domain) -> list[Bounds]:
    """For each step. They rest only on steps that have values as written on the whole domain."""
    inputs, count = len(domain.names), len(steps)
    is_plain = not any(step.is_joint or step.function.variables - T.variables for step in steps)
    if not (is_plain and _may_beat_intervals(steps, domain)):
        return [EVERYTHING] * count
    # The values are the inputs, then the steps, then the steps' arguments.
    numbers = {name: index for index, name in enumerate(domain.names)}
    depths, layers = [0] * inputs, defaultdict[int, dict[int, Affine]](dict)
    for index, step in enumerate(steps):
        argument = affine_of(step.argument, numbers)
        depths.append(1 + max(map(depths.__getitem__, argument.weights), default=0))
        layers[depths[-1]][index] = argument
        numbers[block_value(index).value] = inputs + index
    stages: list[Linear | Activation] = []
    for _, arguments in sorted(layers.items()):
        sources = np.array(sorted({i for each in arguments.values() for i in each.weights}), int)
        if len(sources) * len(arguments) > MOST_WEIGHTS:
            return [EVERYTHING] * count
        weight = np.zeros((len(arguments), len(sources)))
        for row, each in zip(weight, arguments.values(), strict=True):
            row[np.searchsorted(sources, list(each.weights))] = list(each.weights.values())
        layer = Layer(weight, np.array([each.constant for each in arguments.values()]))
        radius = max(each.radius for each in arguments.values()) + TINY
        stages.append(Linear(inputs + count + np.array(list(arguments)), sources, layer, radius))
        alike = defaultdict[Expr, dict[int, list[tuple[float, float]]]](dict)
        for index in arguments:
            formula, coefficients = _with_named_coefficients(steps[index].function)
            alike[formula][inputs + index] = coefficients
        for formula, members in alike.items():
            ids, columns = (
                np.array(list(members)),
                map(np.transpose, zip(*members.values(), strict=True)),
            )
            constants = {f"c{k}": (lo, hi) for k, (lo, hi) in enumerate(columns)}
            stages.append(Activation(ids, formula, {T.value: count + ids}, constants))
    low, high = value_ranges(stages, domain.outer, inputs + count + np.arange(count))
    return [
        Bounds(arb(lo), arb(hi)) if lo <= hi else EVERYTHING
        for lo, hi in zip(low.tolist(), high.tolist(), strict=True)
    ]


def _may_beat_intervals(steps: Sequence[Step], domain: Domain) -> bool:
    """Intervals lose nothing unless some value is read twice, and little without a long sum."""
    names, reads = set(domain.names), [step.argument.variables for step in steps]
    is_read_twice = sum(map(len, reads)) > len(frozenset().union(*reads))
    return is_read_twice and any(len(each - names) >= LONG_SUM for each in reads)


def _with_named_coefficients(function: Expr) -> tuple[Expr, list[tuple[float, float]]]:
    """The function with c0, c1, ... as the coefficients of its sums, and the floats around them.

    So tanh(2t + 1) and tanh(3t) have one formula, and a whole layer is bounded at once.
    """
    coefficients: list[tuple[float, float]] = []

    def rename(node: Expr, args: list[Expr]) -> Expr:
        if node.op != "sum" or not node.variables:
            return rebuild(node, args)
        offset, *factors = (var(f"c{len(coefficients) + k}") for k in range(len(node.value)))
        coefficients.extend(hull(to_ball(number)).floats for number in node.value)
        return offset + linear((1, c * arg) for c, arg in zip(factors, args, strict=True))

    return bottom_up([function], rename)[0], coefficients
