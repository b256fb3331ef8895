"""Targets with stairs: what the domain decides about them, and the cases that are left."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Step, T
from relucli.core.expression.node import PI, Expr, call, substitute, terms_of, var, walk
from relucli.core.expression.piecewise import is_stair, stairs_of, with_levels
from relucli.core.expression.shorthand import tangent_of_half_angle
from relucli.kernel.blocks.facts import ranges_on

MOST_STEPS = 6  # that are taken case by case


class Case(NamedTuple):
    """The inputs at which each step has its level. There, each fixed input has that value."""

    levels: dict[Expr, int]
    fixed: dict[str, Expr]


@lru_cache(maxsize=64)
def on_domain(target: Expr, domain: Domain) -> Expr:
    """The same function on the domain, without the stairs that keep one level there.

    >>> from relucli.core.claim.parse import make_domain
    >>> from relucli.core.expression.parse import parse
    >>> on_domain(parse("floor(x)*atan2(y, x)"), make_domain("1:1.5", "xy")) == parse("atan(y/x)")
    True
    """

    def level_of(stair: Expr) -> int | None:
        for lo, hi in ranges_on(stair.args, domain)[0]:
            with suppress(OverflowError):
                levels = {int(e >= 0) if stair.op == "step" else math.floor(e) for e in (lo, hi)}
                if len(levels) == 1:
                    return levels.pop()
        return None

    target = with_levels(target, level_of)
    plainer = {node: each for node in walk([target]) if (each := _half_angle(node, domain))}
    return with_levels(target, lambda _: None, plainer) if plainer else target


def _half_angle(node: Expr, domain: Domain) -> Expr | None:
    """A shorter spelling of atan2(y, x)/2, if the node is that and (x, y) keeps to a half-plane."""
    if node.op != "atan" or node.args[0].op != "div":
        return None
    y, divisor = node.args[0].args
    for x in (divisor - root for _, root in terms_of(divisor)[1] if root.op == "sqrt"):
        if node.args[0] == tangent_of_half_angle(y, x):
            across, up, down = (
                any(lo > 0 for lo, _ in each) for each in ranges_on([x, y, -y], domain)
            )
            if across:
                return call("atan", y / x) / 2
            if up or down:
                return (PI if up else -PI) / 4 - call("atan", x / y) / 2
    return None


def steps_of(targets: Sequence[Expr]) -> list[Expr]:
    """Those that do more than combine other conditions."""
    steps = (stair for stair in stairs_of(targets) if stair.op == "step")
    return [each for each in steps if not all(is_stair(t) for _, t in terms_of(each.args[0])[1])]


def cases_of(targets: Sequence[Expr], program: Sequence[Step]) -> Iterator[Case]:
    """Cases that cover every input. Any choice of steps gives such cases.

    Where there are too many, those that the program has as well are left to cancel as atoms.
    """
    steps = steps_of(targets)
    if len(steps) > MOST_STEPS:
        blocks = [substitute([s.function], {T: s.reading or s.argument})[0] for s in program]
        shared = set(steps_of(blocks))
        steps = [each for each in steps if each not in shared]
    steps = steps if len(steps) <= MOST_STEPS else []
    opposites = [(a, b) for a in steps if (b := call("step", -a.args[0])) in steps]
    for chosen in product((0, 1), repeat=len(steps)):
        levels = dict(zip(steps, chosen, strict=True))
        if all(levels[a] or levels[b] for a, b in opposites):
            fixed: dict[str, Expr] = {}
            for zero in (a.args[0] for a, b in opposites if levels[a] and levels[b]):
                fixed = _with_root(fixed, zero)
            yield Case(levels, fixed)


def _with_root(fixed: dict[str, Expr], zero: Expr) -> dict[str, Expr]:
    """One more input, if it can be solved for. Each is given by those that are not fixed yet."""
    for name, value in fixed.items():
        [zero] = substitute([zero], {var(name): value})
    for weight, term in terms_of(zero)[1]:
        root = term - zero / weight
        if term.op == "var" and term.value not in root.variables:
            return fixed | {term.value: root}
    return fixed
