"""Finding the products that a program spells as differences of squares."""

from collections.abc import Sequence
from fractions import Fraction

from relucli.core.claim.hints import Step, T, block_value
from relucli.core.expression.node import (
    Expr,
    bottom_up,
    call,
    const,
    linear,
    rational_factor,
    rebuild,
    substitute,
    terms_of,
)


class Products:
    """Rewrites c·(a² − b²) as c·(a + b)·(a − b), where a² and b² are the values of two steps.

    Any two squares would do. The pair that was meant gives the exact range of a product, and
    spares the algebra from multiplying out. A wrong pair costs the algebra work, so it asks to
    `skip_readings`: a square whose step has a reading is matched to the target through that.
    """

    def __init__(self, steps: Sequence[Step], skip_readings: bool = False) -> None:
        self.differences: dict[Expr, Expr] = {}  # a² − b² as it was written, for each product
        self.arguments: list[Expr] = []  # of the steps, rewritten
        self._squares: dict[Expr, tuple[int, Fraction, Expr]] = {}  # (index, c, a) for c·a²
        sizes: dict[Expr, Expr] = {}  # a, for the value |a|
        for index, step in enumerate(steps):
            argument = self.factor(step.argument)
            self.arguments.append(argument)
            scale, term = rational_factor(step.function)
            if skip_readings and step.reading:
                continue
            if term == call("abs", T):
                sizes[block_value(index)] = scale * argument
            elif term.op == "pow" and term.args[1] == const(2) and _is_line(term.args[0]):
                factor, base = rational_factor(substitute([term.args[0]], {T: argument})[0])
                self._squares[block_value(index)] = index, scale, factor * sizes.get(base, base)

    def factor(self, expr: Expr) -> Expr:
        if not self._squares:
            return expr
        return bottom_up([expr], lambda node, args: self._pair_squares(rebuild(node, args)))[0]

    def _pair_squares(self, node: Expr) -> Expr:
        constant, terms = terms_of(node)
        squares = [(self._squares[term], w, term) for w, term in terms if term in self._squares]
        if len(squares) < 2:
            return node
        waiting: dict[Fraction, list[tuple[Fraction, Expr]]] = {}
        for (_, scale, a), weight, first in sorted(squares, key=lambda each: each[0][0]):
            if not waiting.get(-weight * scale):
                waiting.setdefault(weight * scale, []).append((weight, first))
                continue
            other, second = waiting[-weight * scale].pop()
            _, second_scale, b = self._squares[second]
            product = (a + b) * (a - b)
            self.differences[product] = first / scale - second / second_scale
            terms += [(weight * scale, product), (-weight, first), (-other, second)]
        return linear(terms, constant)


def _is_line(expr: Expr) -> bool:
    return all(term == T or not term.variables for _, term in terms_of(expr)[1])
