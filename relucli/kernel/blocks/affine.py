"""Affine expressions of a program, in floats."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from flint import arb

from relucli.core.arithmetic.arb_tools import precise, to_ball
from relucli.core.arithmetic.balls import bounds_over
from relucli.core.arithmetic.bounds import Undefined
from relucli.core.expression.node import Expr, walk
from relucli.errors import Undecided
from relucli.kernel.rounding import require_moderate

_CONSTANT = -1  # the key of the constant term


class WrongHints(Undecided):
    def __init__(self, why: str) -> None:
        super().__init__(f"the file's hints do not fit its weights: {why}")


class Affine(NamedTuple):
    """constant + Σ weights[i]·(value i), where a program's values are its inputs, then its steps.

    Each number is the rounded middle of a ball, of at most this radius, that holds the exact one.
    """

    weights: Mapping[int, float]
    constant: float
    radius: float


@precise()
def affine_of(expr: Expr, numbers: Mapping[str, int]) -> Affine:
    """The coefficients of an affine expression, in the values that have these numbers.

    >>> from relucli.core.expression.node import PI, var
    >>> line = affine_of(PI * (var("x") + 2), {"x": 0})
    >>> line.weights[0], line.constant
    (3.141592653589793, 6.283185307179586)
    """
    if not all(name in numbers for name in expr.variables):
        raise WrongHints("a value is read before it is computed")
    lines: dict[Expr, dict[int, arb]] = {}
    for node in walk([expr], lambda each: not each.variables):
        if node.op == "var":
            lines[node] = {numbers[node.value]: arb(1)}
        elif node.variables:
            lines[node] = _combine(node, [lines[arg] for arg in node.args])
        else:
            lines[node] = {_CONSTANT: _ball(node)}
    weights = {index: float(ball) for index, ball in lines[expr].items()}
    require_moderate(np.array(list(weights.values())))
    constant = weights.pop(_CONSTANT, 0.0)
    radius = 2 * max(float(ball.rad()) for ball in lines[expr].values())
    return Affine(MappingProxyType(weights), constant, radius)


def _combine(node: Expr, args: list[dict[int, arb]]) -> dict[int, arb]:
    total: dict[int, arb] = {}
    varying = [bool(arg.variables) for arg in node.args]
    if node.op == "sum":
        total[_CONSTANT] = to_ball(node.value[0])
        terms = list(zip(map(to_ball, node.value[1:]), args, strict=True))
    elif node.op == "mul" and not all(varying):
        terms = [(args[varying[0]][_CONSTANT], args[varying[1]])]
    elif node.op == "div" and not varying[1]:
        terms = [(1 / args[1][_CONSTANT], args[0])]
    else:
        raise WrongHints("an argument or an output is not affine")
    for scale, line in terms:
        for index, weight in line.items():
            total[index] = total[index] + scale * weight if index in total else scale * weight
    return total


def _ball(constant: Expr) -> arb:
    try:
        return bounds_over([constant], {})[0].ball
    except Undefined:
        raise WrongHints("a coefficient has no real value") from None
