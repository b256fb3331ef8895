"""Showing that a root's argument is clipped only beside an end of the user's domain.

An enclosure clips arguments between the two floats around an end of its span. That is harmless for
the user's own domain. But the span of a step is the range of its argument, and max(x, y, 0.9) is at
the end of that range on most of the unit square.
"""

from fractions import Fraction

from relucli.core.arithmetic.arb_tools import precise
from relucli.core.arithmetic.balls import float_bounds
from relucli.core.arithmetic.bounds import Undefined
from relucli.core.claim.domain import Domain
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr
from relucli.kernel.blocks.rationals import rational_ranges
from relucli.kernel.limits.models import Approach


@precise()
def may_need_clipping(function: Expr, span: Interval, within: Interval) -> bool:
    """False only if the function needs no clipping, beside the ends of `span`, on `within`."""
    first, last = span.inner
    sides = [(within.lo, 1, first)] * (float_bounds(within.lo)[0] < first)
    sides += [(within.hi, -1, last)] * (float_bounds(within.hi)[1] > last)
    try:
        for end, direction, far in sides:
            Approach(end, direction, far).germ_of(function)
    except Undefined:
        return True
    return False


def inner_range(expr: Expr, domain: Domain) -> Interval | None:
    """Bounds between the floats inside the domain; None unless it has a value throughout."""
    spans = zip(domain.names, domain.inner.T.tolist(), strict=True)
    box = {name: (Fraction(min(ends)), Fraction(max(ends))) for name, ends in spans}
    [ends] = rational_ranges([expr], box)
    return Interval.between(*ends) if ends else None
