"""Showing that a root's argument is clipped only beside an end of the user's domain.

An enclosure clips arguments between the two floats around an end of its span. That is harmless for
the user's own domain. But the span of a step is the range of its argument, and max(x, y, 0.9) is at
the end of that range on most of the unit square.
"""

from fractions import Fraction

from relucli.core.arithmetic.arb_tools import precise, to_ball, to_fraction
from relucli.core.arithmetic.balls import LARGEST_EXACT, float_bounds
from relucli.core.arithmetic.bounds import Undefined, hull, node_bounds
from relucli.core.claim.domain import Domain
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, const, fold, var
from relucli.kernel.blocks.limits import is_whole_power
from relucli.kernel.limits.models import Approach

MOST_BITS = 4096  # of a fraction; a longer one is rounded outward
Ends = tuple[Fraction, Fraction]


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


@precise()
def inner_range(expr: Expr, domain: Domain) -> Interval | None:
    """Bounds between the floats inside the domain, by interval arithmetic on exact fractions.

    >>> from relucli.core.claim.parse import make_domain
    >>> from relucli.core.expression.parse import parse
    >>> inner_range(parse("max(x * y, 0.9)"), make_domain("0:1", "xy")).lo.value
    Fraction(9, 10)
    """
    boxes = zip(domain.names, domain.inner.T.tolist(), strict=True)
    known = {var(name): (Fraction(min(ends)), Fraction(max(ends))) for name, ends in boxes}
    try:
        return Interval(*map(const, fold([expr], _node_range, known)[0]))
    except Undefined:
        return None


def _node_range(node: Expr, args: list[Ends]) -> Ends:
    is_short = all(
        n.bit_length() < MOST_BITS for a in args for e in a for n in e.as_integer_ratio()
    )
    if is_short and (values := _extremes(node, args)):
        return min(values), max(values)
    lo, hi = node_bounds(node, [hull(*map(to_ball, ends)) for ends in args])
    if not all(end.is_zero() or 1 / LARGEST_EXACT < abs(end) < LARGEST_EXACT for end in (lo, hi)):
        raise Undefined(node, node, is_pole=False)
    return to_fraction(lo), to_fraction(hi)


def _extremes(node: Expr, args: list[Ends]) -> list[Fraction]:
    """Values whose hull is the range of a rational operation; none for any other operation."""
    match node.op, args:
        case "const", _:
            return [node.value]
        case "sum", _:
            terms = [[w * end for end in a] for w, a in zip(node.value[1:], args, strict=True)]
            return [sum(map(pick, terms), node.value[0]) for pick in (min, max)]
        case "mul", [a, b]:
            return [x * y for x in a for y in b]
        case "div", [a, b] if b[0] * b[1] > 0:
            return [x / y for x in a for y in b]
        case "min" | "max", [a, b]:
            return list(map(min if node.op == "min" else max, a, b))
        case "relu", [a]:
            return [max(x, Fraction(0)) for x in a]
        case "abs", [a]:
            return [*map(abs, a), *[Fraction(0)] * (a[0] < 0 < a[1])]
        case "pow", [a, (power, _)] if is_whole_power(node) and 0 < power <= 16:
            return [*(x ** int(power) for x in a), *[Fraction(0)] * (a[0] < 0 < a[1])]
    return []
