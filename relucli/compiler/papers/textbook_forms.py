"""Recognise the targets that the textbook covers, however they are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from relucli.core.expression.node import PI, Expr, const, fold, linear, substitute, var, walk

MAX_DEGREE = 64

Monomial = tuple[str, ...]  # its variables with repeats, sorted
Polynomial = dict[Monomial, Expr]  # the coefficients are constant expressions


def expand(expr: Expr) -> Polynomial | None:
    """None if it is no polynomial, or has too high a degree or too many terms to be a chain."""
    constants = [node for node in walk([expr], lambda n: not n.variables) if not node.variables]
    known: dict[Expr, Polynomial | None] = {node: {(): node} for node in constants}
    return fold([expr], _expand_node, known)[0]


def _expand_node(node: Expr, operands: list[Polynomial | None]) -> Polynomial | None:
    parts = [each for each in operands if each is not None]
    if len(parts) < len(operands):
        return None
    if node.op == "var":
        return {(node.value,): const(1)}
    if node.op == "sum":
        one: Polynomial = {(): const(1)}
        scaled = zip(node.value, [one, *parts], strict=True)
        return _collect([(m, c * weight) for weight, part in scaled for m, c in part.items()])
    if node.op == "mul":
        return _multiply(*parts)
    if node.op == "div" and not node.args[1].variables:
        return {monomial: c / node.args[1] for monomial, c in parts[0].items()}
    if node.op == "pow" and node.args[1].op == "const":
        exponent = node.args[1].value
        if exponent.denominator == 1 and 0 <= exponent <= MAX_DEGREE:
            power: Polynomial | None = {(): const(1)}
            for _ in range(int(exponent)):
                power = None if power is None else _multiply(power, parts[0])
            return power
    return None


def _multiply(left: Polynomial, right: Polynomial) -> Polynomial | None:
    return _collect(
        [(tuple(sorted(m + n)), c * d) for m, c in left.items() for n, d in right.items()]
    )


def _collect(terms: Sequence[tuple[Monomial, Expr]]) -> Polynomial | None:
    alike: dict[Monomial, list[tuple[int, Expr]]] = {}
    for monomial, coefficient in terms:
        alike.setdefault(monomial, []).append((1, coefficient))
    sums = {monomial: linear(each) for monomial, each in alike.items()}
    result = {monomial: c for monomial, c in sums.items() if c != const(0)}
    fits = len(result) <= MAX_DEGREE + 1 and max(map(len, result), default=0) <= MAX_DEGREE
    return result if fits else None


@dataclass(frozen=True)
class Chain:
    """c₀ + c₁x₁ + c₂x₁x₂ + ...: a polynomial in one variable, or a monomial in several."""

    factors: tuple[str, ...]
    coefficients: tuple[Expr, ...]


def as_chain(expr: Expr) -> Chain | None:
    """
    >>> chain = as_chain((var("x") + 1) * (var("x") - 1) * 2)
    >>> chain.factors, [int(c.value) for c in chain.coefficients]
    (('x', 'x'), [-2, 0, 2])
    """
    polynomial = expand(expr)
    if polynomial is None:
        return None
    factors: list[str] = []
    for smaller, larger in pairwise(sorted({(), *polynomial}, key=len)):
        rest = list(larger)
        for name in smaller:
            if name not in rest:
                return None
            rest.remove(name)
        factors += rest
    prefixes = (tuple(sorted(factors[:k])) for k in range(len(factors) + 1))
    return Chain(tuple(factors), tuple(polynomial.get(each, const(0)) for each in prefixes))


@dataclass(frozen=True)
class Sinusoid:
    """offset + height·cos(rate·variable + phase)."""

    variable: str
    rate: Expr
    phase: Expr
    height: Expr
    offset: Expr


def as_sinusoid(expr: Expr) -> Sinusoid | None:
    calls = [node for node in walk([expr]) if node.op in ("cos", "sin") and node.variables]
    if len(calls) != 1:
        return None
    inner = as_chain(calls[0].args[0])
    outer = as_chain(substitute([expr], {calls[0]: var("#")})[0])
    if not (inner and outer and len(inner.factors) == 1 and outer.factors == ("#",)):
        return None
    phase, rate = inner.coefficients
    offset, height = outer.coefficients
    phase = phase - PI / 2 if calls[0].op == "sin" else phase
    return Sinusoid(inner.factors[0], rate, phase, height, offset)
