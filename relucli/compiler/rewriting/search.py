"""A best-first search among the spellings that the rewrites reach."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import count

from relucli.compiler.rewriting.table import REWRITES, Rewrite
from relucli.compiler.rewriting.terms import Algebra, TooLarge, is_product
from relucli.core.arithmetic.balls import branches_of
from relucli.core.claim.domain import Domain
from relucli.core.expression.node import Expr, bottom_up, rebuild, substitute, walk
from relucli.kernel import facts_of

Spelling = tuple[Expr, ...]  # one expression for each target

MOST_ESTIMATES = 24
PATIENCE, PROGRESS = 10, 0.99  # it ends after so many estimates, none below this share of the best
WORK = 4000  # estimates times the length of the targets
LONG = 400  # operands, past which only some rewrites are tried
LONGEST_BY_PLACE = 150  # in longer targets, a rewrite is applied everywhere at once or not at all
PROMISING = 1.4  # times the best estimate: a spelling that is forecast to be larger is left out
WORST = 1e4  # neurons: stands for the estimate of a spelling that cannot be built
OPERATIONS = {"sum": 0.0, "mul": 2.0, "div": 3.0}  # about how many blocks; a function takes one


def simplify(targets: Sequence[Expr], domain: Domain) -> Spelling:
    """With each fixed input as its value, and each kink that the domain decides as its branch.

    >>> from relucli.core.claim.parse import make_domain
    >>> from relucli.core.expression.parse import parse
    >>> simplify([parse("min(max(x, 0.6), 0.6)*y")], make_domain("0:1", "xy")) == (parse("0.6*y"),)
    True
    """
    facts = facts_of(targets if length(targets) <= WORK else [], domain)

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if not (sign := facts.signs.get(node)):
            return rebuild(node, args)
        _, if_below, if_above = branches_of(rebuild(node, args))
        return if_above if sign > 0 else if_below

    return tuple(
        bottom_up(targets, visit, domain.fixed) if domain.fixed or facts.signs else targets
    )


def length(targets: Sequence[Expr]) -> int:
    return sum(len(node.args) for node in walk(targets))


def spellings(
    written: Spelling, domain: Domain, estimate: Callable[[Spelling], float]
) -> list[Spelling]:
    """Equal spellings, the least estimate first. `written` is among them, and wins a tie.

    Estimates are costly, so a spelling waits its turn with a forecast: the estimate of the one
    that it came from, scaled by their counts of operations.
    """
    budget = min(MOST_ESTIMATES, WORK // max(length(written), 1))
    if budget < 3:
        return [written]
    neighbours = _Neighbours(Algebra(facts_of([], domain).positive))
    operations = cache(_operations)
    sizes: dict[Spelling, float] = {}
    waiting, order = [(0.0, 0, written)], count(1)
    last_gain = 0
    while waiting and len(sizes) < min(budget, last_gain + PATIENCE):
        forecast, _, spelling = heapq.heappop(waiting)
        if spelling in sizes:
            continue
        best = min(sizes.values(), default=math.inf)
        if forecast > PROMISING * best:
            break
        others = [each for each in dict.fromkeys(neighbours.of(spelling)) if each not in sizes]
        if not (sizes or others):
            return [written]
        sizes[spelling] = min(estimate(spelling), WORST)
        if sizes[spelling] < PROGRESS * best:
            last_gain = len(sizes)
        for other in others:
            growth = operations(other) / operations(spelling)
            heapq.heappush(waiting, (sizes[spelling] * growth**0.5, next(order), other))
    return sorted(sizes, key=sizes.__getitem__)


def _operations(spelling: Spelling) -> float:
    """About how many blocks it takes. A function of one input is one block."""
    nodes = walk(spelling, lambda node: len(node.variables) < 2 and node.op != "sum")
    return 1 + sum(
        OPERATIONS.get(node.op, 1) if len(node.variables) > 1 else node.op != "sum"
        for node in nodes
        if node.variables and node.args
    )


class _Neighbours:
    """The spellings that one rewrite gives."""

    def __init__(self, algebra: Algebra) -> None:
        self._algebra = algebra
        self._replacements = cache(self._apply)

    def of(self, spelling: Spelling) -> Iterator[Spelling]:
        places, operands = _places(spelling), length(spelling)
        for rewrite in (each for each in REWRITES if each.suits_long_targets or operands <= LONG):
            found = {node: each for node in places if (each := self._replacements(rewrite, node))}
            if len(found) > 1:
                yield self._everywhere(rewrite, spelling, found)
            if len(found) == 1 or operands <= LONGEST_BY_PLACE:
                for node, replacements in found.items():
                    yield from (tuple(substitute(spelling, {node: new})) for new in replacements)

    def _everywhere(
        self, rewrite: Rewrite, spelling: Spelling, places: dict[Expr, list[Expr]]
    ) -> Spelling:
        def visit(node: Expr, args: list[Expr]) -> Expr:
            new = rebuild(node, args)
            return next(iter(self._replacements(rewrite, new)), new) if node in places else new

        return tuple(bottom_up(spelling, visit))

    def _apply(self, rewrite: Rewrite, node: Expr) -> list[Expr]:
        found = []
        with suppress(TooLarge, RecursionError):
            for new in rewrite.replacements(self._algebra, node) if rewrite.pattern(node) else ():
                found += [new] * (new != node)
        return found


def _places(spelling: Spelling) -> list[Expr]:
    """Nodes of several inputs, but for those that are only part of a longer product."""
    nodes = [node for node in walk(spelling) if len(node.variables) > 1]
    whole = {*spelling, *(arg for node in nodes if not is_product(node) for arg in node.args)}
    return [node for node in nodes if node in whole or not is_product(node)]
