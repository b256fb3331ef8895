"""What a domain decides about the targets: the branch of a kink, and the signs of the inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from relucli.core.arithmetic.balls import KINKS
from relucli.core.claim.domain import Domain
from relucli.core.expression.functions import switch
from relucli.core.expression.node import Expr, Rational, walk
from relucli.kernel.blocks.rationals import rational_ranges
from relucli.kernel.blocks.subdivision import Boxes


@dataclass(frozen=True, eq=False)
class DomainFacts:
    signs: dict[Expr, int]  # ±1 for a kink whose argument (a − b for two) keeps that sign, or is 0
    positive: frozenset[str]  # inputs
    fixed: dict[str, Expr]  # inputs that have one value


def facts_of(targets: Sequence[Expr], domain: Domain, allow_limits: bool = True) -> DomainFacts:
    """With `allow_limits`, an input that is 0 only at its lower end counts as positive."""
    spans = zip(domain.names, domain.spans, strict=True)
    positive = frozenset(
        name
        for name, span in spans
        if span.outer[0] > 0 or (allow_limits and span.outer[0] == 0 < span.inner[1])
    )
    fixed = {x.value: value for x, value in domain.fixed.items()}
    return DomainFacts(decided_kinks(targets, domain), positive, fixed)


def decided_kinks(targets: Sequence[Expr], domain: Domain) -> dict[Expr, int]:
    """The signs of `DomainFacts`, by intervals on exact fractions, and on a grid of boxes.

    >>> from relucli.core.claim.parse import make_domain
    >>> from relucli.core.expression.parse import parse
    >>> kinks = decided_kinks([parse("min(max(x, 0.6), 0.6)")], make_domain("0:1", "x"))
    >>> [(kink.op, sign) for kink, sign in kinks.items()]
    [('min', 1)]
    """
    kinks = [node for node in walk(targets) if node.op in KINKS]
    ranges, signs = ranges_on([switch(kink.args) for kink in kinks], domain), {}
    for kink, each in zip(kinks, ranges, strict=True):
        for lo, hi in each:
            if lo >= 0 or hi <= 0:
                signs[kink] = 1 if lo >= 0 else -1
    return signs


def ranges_on(roots: Sequence[Expr], domain: Domain) -> list[list[tuple[Rational, Rational]]]:
    """For each root, up to two enclosures. They are infinite unless it has a value throughout."""
    box = {
        name: (_exact_or(span.lo, span.outer[0]), _exact_or(span.hi, span.outer[1]))
        for name, span in zip(domain.names, domain.spans, strict=True)
    }
    varying = [each for each in roots if each.variables]
    on_grid = dict(zip(varying, Boxes(varying, domain).ranges, strict=True)) if varying else {}
    pairs = zip(rational_ranges(roots, box), map(on_grid.get, roots), strict=True)
    return [[ends for ends in pair if ends] for pair in pairs]


def _exact_or(end: Expr, rounded_outward: float) -> Fraction:
    return Fraction(end.value if end.op == "const" else rounded_outward)
