"""Conditions and functions with jumps, all spelled with `step` and `floor`.

A condition is 1 where it holds and 0 elsewhere. Every term of an expression must have a value at
every input, so `where` gives a branch harmless arguments at the inputs where it is not taken.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction

from relucli.core.arithmetic.balls import ball_at
from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.node import Expr, bottom_up, call, const, linear, rebuild, walk

HALF = Fraction(1, 2)


def step(x: Expr) -> Expr:
    """The condition x >= 0."""
    return const(x.value >= 0) if x.op == "const" else call("step", x)


def floor(x: Expr) -> Expr:
    return const(math.floor(x.value)) if x.op == "const" else call("floor", x)


def sign(x: Expr) -> Expr:
    return step(x) - step(-x)


def round_half_even(x: Expr) -> Expr:
    """One term rises at 3/2 + 2k, and the other just after 1/2 + 2k."""
    return floor((x + HALF) / 2) - floor((HALF - x) / 2)


def truncate(x: Expr) -> Expr:
    return floor(call("relu", x)) - floor(call("relu", -x))


def equal(a: Expr, b: Expr) -> Expr:
    return all_of(step(a - b), step(b - a))


def condition(x: Expr) -> Expr:
    """As in numpy, any number but 0 is true."""
    if x.op == "const":
        return const(x.value != 0)
    return x if "step" in (x.op, (1 - x).op) else 1 - equal(x, const(0))


def all_of(*tests: Expr) -> Expr:
    return _at_least(len(tests), tests)


def any_of(*tests: Expr) -> Expr:
    return _at_least(1, tests)


def _at_least(count: int, tests: Sequence[Expr]) -> Expr:
    held = linear((1, condition(each)) for each in tests)
    return step(held - count) if len(tests) > 1 else held


def where(test: Expr, if_true: Expr, if_false: Expr) -> Expr:
    """
    >>> from relucli.core.expression.parse import parse
    >>> from relucli.core.expression.text import to_text
    >>> to_text(parse("where(x >= 1, log(x), 0)"))
    'step(x - 1)*log(step(x - 1)*x - 0.5*step(x - 1) + 0.5)'
    """
    test = condition(test)
    return _only_if(test, if_true) + _only_if(1 - test, if_false)


def _only_if(test: Expr, branch: Expr) -> Expr:
    switch = stairs_of([test])[-1].args[0] if test.op != "const" else test
    nonnegative = switch if test.op == "step" else -switch

    def guard(node: Expr, args: Sequence[Expr]) -> Expr:
        k = restricted_argument(node)
        if k is None or not args[k].variables:
            return rebuild(node, args)
        if node.op == "sqrt" and args[0] == nonnegative:
            return call("sqrt", call("relu", args[0]))
        return rebuild(node, [*args[:k], guard_argument(node, test, args[k]), *args[k + 1 :]])

    return test * bottom_up([branch], guard)[0]


def guard_argument(node: Expr, test: Expr, argument: Expr) -> Expr:
    """The argument where the test holds, and elsewhere one at which the node has a value."""
    return test * argument + (1 - test) * (2 if node.op == "acosh" else HALF)


def restricted_argument(node: Expr) -> int | None:
    """The position of the argument that can leave the node without a value, if there is one."""
    if node.op == "div":
        return 1
    if node.op == "pow":
        exponent = node.args[1]
        is_natural = exponent.op == "const" and exponent.value == abs(exponent.value) // 1
        return None if is_natural else 0
    function = FUNCTIONS.get(node.op)
    is_partial = function and (function.poles or function.domain != (-math.inf, math.inf))
    return 0 if is_partial else None


def lost_terms(result: Expr, operands: Sequence[Expr]) -> list[Expr]:
    """The nodes of the operands that could be without a value, and that the result lacks."""
    kept = set(walk([result])) if operands else set()
    nodes = walk(operands, kept.__contains__)
    return [node for node in nodes if node not in kept and restricted_argument(node) is not None]


def requiring(f: Expr, terms: Iterable[Expr]) -> Expr:
    """f, but with a value only where these terms have one. Unlike 0·a, a⁰ − 1 is never merged."""
    powers = [term**0 for term in terms]
    return linear([(1, each) for each in (f, *powers)], -len(powers)) if powers else f


def is_stair(node: Expr) -> bool:
    return node.op in FUNCTIONS and FUNCTIONS[node.op].is_stair


def stairs_of(roots: Sequence[Expr]) -> list[Expr]:
    """Inner ones first."""
    return [node for node in walk(roots) if is_stair(node)]


def with_levels(
    f: Expr, level_of: Callable[[Expr], int | None], equals: Mapping[Expr, Expr] | None = None
) -> Expr:
    """f with a constant for each stair that is given one. Inner stairs are replaced first.

    A term that drops out is kept, times 0, if it could leave f without a value. A node in
    `equals` is replaced too, by a spelling that has the same values.
    """
    restricted = []

    def visit(node: Expr, args: Sequence[Expr]) -> Expr:
        node = rebuild(node, args)
        if is_stair(node) and (level := level_of(node)) is not None:
            return const(level)
        if restricted_argument(node) is not None:
            restricted.append(node)
        return node

    [result] = bottom_up([f], visit, equals)
    lost = [n for n in lost_terms(result, restricted) if n.variables or ball_at(n, {}).is_nan()]
    return linear([(1, result), *((1, Expr("mul", (const(0), node))) for node in lost)])
