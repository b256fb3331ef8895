"""Radicands and divisors that keep their sign, although intervals cannot show it."""

from contextlib import suppress
from functools import lru_cache

from relucli.compiler.rewriting.table import complete_squares
from relucli.compiler.rewriting.terms import MOST_TERMS, Algebra, TooLarge
from relucli.core.arithmetic.ranges import box_range
from relucli.core.claim.domain import Domain
from relucli.core.expression.node import Expr
from relucli.kernel import range_within

ROUNDING = 1e-12  # of its largest size: a margin may be seen this far past 0


def margin_of(node: Expr) -> Expr | None:
    """The argument that must not cross 0."""
    if node.op == "pow" and node.args[1].op == "const":
        return None if node.args[1].value in range(1000) else node.args[0]
    return node.args[-1] if node.op in ("div", "sqrt", "log") else None


@lru_cache(maxsize=256)
def with_clear_sign(margin: Expr, domain: Domain) -> Expr:
    """With its squares completed, if intervals then tell its sign. It serves only for the range."""
    if margin.op == "sum" and len(margin.args) <= MOST_TERMS and not _has_sign(margin, domain):
        with suppress(TooLarge, RecursionError):
            squares = complete_squares(Algebra(()), margin)
            return next((each for each in squares if _has_sign(each, domain)), margin)
    return margin


def _has_sign(expr: Expr, domain: Domain) -> bool:
    [(low, high)] = box_range([expr], domain.columns(domain.outer))
    return not (low < -ROUNDING * high and high > -ROUNDING * low)


@lru_cache(maxsize=256)
def is_unsigned(margin: Expr, domain: Domain) -> bool:
    """Whether intervals put it on both sides of 0, even on a grid."""
    if _has_sign(with_clear_sign(margin, domain), domain):
        return False
    low, high = range_within(margin, domain)
    return low < -ROUNDING * high and high > -ROUNDING * low
