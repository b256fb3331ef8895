"""Exact Laurent series in rationals, where they exist.

Balls cannot show that 0.3·x cancels in exp(0.3·x) − 1 − 0.3·x, since 0.3 is no float. These can.
"""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from flint import fmpq, fmpq_series

from relucli.core.expression.node import Expr, var, walk
from relucli.kernel.one_input.jets import LENGTH

MOST_BITS = 4096  # of a coefficient
LARGEST_ORDER = 64
# python-flint has these, for arguments at which their series are rational.
_RATIONAL = "exp log sqrt sin cos tan asin atan sinh cosh tanh asinh atanh".split()  # noqa: SIM905


class Laurent(NamedTuple):
    """t^order·series."""

    order: int
    series: fmpq_series

    def vanishes_at(self, power: int) -> bool:
        """Whether the coefficient of t^power is known to be zero."""
        place = power - self.order
        return place < 0 or (place < self.series.prec and self.series[place] == 0)

    def at_order(self, order: int) -> fmpq_series:
        shift = self.order - order
        return fmpq_series([0] * shift + self.series.coeffs(), prec=self.series.prec + shift)


@lru_cache(maxsize=16)
def laurent_series(f: Expr, anchor: Fraction, direction: int) -> dict[Expr, Laurent]:
    """For each node of f that has one, at x = anchor + direction·t."""
    x = _normalise(0, fmpq_series([_exact(anchor), direction], prec=LENGTH))
    known = {var(name): x for name in f.variables}
    for node in walk([f]):
        if node.op != "var" and all(arg in known for arg in node.args):
            with suppress(ValueError, ZeroDivisionError):
                known[node] = _normalise(*_series(node, [known[arg] for arg in node.args]))
    return known


def _series(node: Expr, args: Sequence[Laurent]) -> tuple[int, fmpq_series]:
    """Raises ValueError if there is none."""
    match node.op:
        case "const":
            return 0, fmpq_series([_exact(node.value)], prec=LENGTH)
        case "sum":
            terms = [Laurent(0, fmpq_series([1], prec=LENGTH)), *args]
            order = min(term.order for term in terms)
            pairs = zip(node.value, terms, strict=True)
            return order, sum(_exact(weight) * term.at_order(order) for weight, term in pairs)
        case "mul":
            return args[0].order + args[1].order, args[0].series * args[1].series
        case "div":
            return args[0].order - args[1].order, args[0].series * args[1].series.inv()
        case "pow" if node.args[1].op == "const" and node.args[1].value in range(-16, 17):
            count, (order, series) = int(node.args[1].value), args[0]
            return order * count, (series if count >= 0 else series.inv()) ** abs(count)
        case name if name in _RATIONAL and args[0].order >= 0:
            return 0, getattr(args[0].at_order(0), name)()
    raise ValueError


def _normalise(order: int, series: fmpq_series) -> Laurent:
    """With the leading zeros moved into the order."""
    terms = series.coeffs()
    if abs(order) > LARGEST_ORDER or any(term.height_bits() > MOST_BITS for term in terms):
        raise ValueError
    zeros = next((k for k, term in enumerate(terms) if term != 0), 0)
    return Laurent(order + zeros, fmpq_series(terms[zeros:], prec=series.prec - zeros))


def _exact(number: Fraction) -> fmpq:
    return fmpq(*number.as_integer_ratio())
