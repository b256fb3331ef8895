"""Interval arithmetic on exact fractions, which can tell that max(x, 0.9) − 0.9 is not negative."""

from collections.abc import Sequence
from fractions import Fraction

from relucli.core.arithmetic.arb_tools import precise, to_ball, to_fraction
from relucli.core.arithmetic.balls import LARGEST_EXACT
from relucli.core.arithmetic.bounds import Undefined, hull, node_bounds
from relucli.core.expression.node import Expr, bottom_up, var

MOST_BITS = 4096  # of a fraction; a longer one is rounded outward
Ends = tuple[Fraction, Fraction]


@precise()
def rational_ranges(roots: Sequence[Expr], box: dict[str, Ends]) -> list[Ends | None]:
    """None for a root that is not proved to have a value on the whole box.

    >>> from relucli.core.expression.parse import parse
    >>> rational_ranges([parse("max(x, 0.9) - 0.9")], {"x": (Fraction(0), Fraction(1))})
    [(Fraction(0, 1), Fraction(1, 10))]
    """
    known: dict[Expr, Ends | None] = {var(name): ends for name, ends in box.items()}
    return bottom_up(roots, _range_or_none, known)


def is_whole_power(node: Expr) -> bool:
    return node.op == "pow" and node.args[1].op == "const" and node.args[1].value.denominator == 1


def _range_or_none(node: Expr, args: list[Ends | None]) -> Ends | None:
    try:
        return _node_range(node, [arg for arg in args if arg]) if all(args) else None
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
