"""Expressions as immutable DAGs with exact rational constants.

Two nodes are equal when their structure is, up to the order of terms and factors. Nothing here
recurses, so a DAG may be as deep as a converted network is.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, Protocol, TypeVar

Rational = int | float | Fraction  # a float stands for its exact binary value
Value = TypeVar("Value")
_ZERO, _ONE = Fraction(0), Fraction(1)


class Data(Protocol):
    """A function given by numbers, such as a polyline: the `value` of a node whose op is `kind`."""

    @property
    def kind(self) -> str: ...

    @property
    def digest(self) -> bytes: ...


class Expr:
    """One node. Build nodes with the functions of this module or with + - * / **.

    | op              | value               | args                                  |
    |-----------------|---------------------|---------------------------------------|
    | const           | a Fraction          |                                       |
    | var             | its name            |                                       |
    | pi              |                     |                                       |
    | sum             | (c0, c1, ...)       | (a1, ...) in c0 + c1·a1 + ...         |
    | mul, div, pow   |                     | two operands                          |
    | a function name |                     | its arguments                         |
    | a data kind     | the `Data`          | its arguments                         |
    """

    __slots__ = ("args", "digest", "op", "value", "variables")

    def __init__(self, op: str, args: Sequence[Expr] = (), value: Any = None) -> None:
        self.op, self.args, self.value = op, tuple(args), value
        self.variables: frozenset[str] = (
            frozenset([value]) if op == "var" else frozenset().union(*(a.variables for a in args))
        )
        self.digest: bytes = hashlib.blake2b(self._identity(), digest_size=24).digest()

    def _identity(self) -> bytes:
        parts = [a.digest for a in self.args]
        if self.op == "sum":
            parts = sorted(p + _spell(c) for p, c in zip(parts, self.value[1:], strict=True))
            own = _spell(self.value[0])
        elif self.op == "const":
            own = _spell(self.value)
        elif self.op == "var":
            own = self.value.encode()
        else:
            own = b"" if self.value is None else self.value.digest
        if self.op == "mul":
            parts.sort()
        return b"%b;%d;%b%b" % (self.op.encode(), len(parts), b"".join(parts), own)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<Expr {self.op} of {sorted(self.variables)}>"

    def __add__(self, other: Expr | Rational) -> Expr:
        return linear([(1, self), (1, _node(other))])

    def __radd__(self, other: Rational) -> Expr:
        return _node(other) + self

    def __sub__(self, other: Expr | Rational) -> Expr:
        return linear([(1, self), (-1, _node(other))])

    def __rsub__(self, other: Rational) -> Expr:
        return _node(other) - self

    def __neg__(self) -> Expr:
        return linear([(-1, self)])

    def __mul__(self, other: Expr | Rational) -> Expr:
        return _product(self, _node(other))

    def __rmul__(self, other: Rational) -> Expr:
        return _node(other) * self

    def __truediv__(self, other: Expr | Rational) -> Expr:
        return _quotient(self, _node(other))

    def __rtruediv__(self, other: Rational) -> Expr:
        return _node(other) / self

    def __pow__(self, other: Expr | Rational) -> Expr:
        return _power(self, _node(other))


def _spell(number: Fraction) -> bytes:
    return b"%x/%x;" % (number.numerator, number.denominator)


def _node(operand: Expr | Rational) -> Expr:
    return operand if isinstance(operand, Expr) else const(operand)


def _exact(number: Rational) -> Fraction:
    """Making a Fraction is slow, even from another."""
    return number if type(number) is Fraction else Fraction(number)


def const(number: Rational) -> Expr:
    return Expr("const", value=_exact(number))


def var(name: str) -> Expr:
    return Expr("var", value=name)


def call(function: str, *args: Expr) -> Expr:
    """A function of the table in `functions`, applied to its arguments."""
    return Expr(function, args)


def apply(data: Data, *args: Expr) -> Expr:
    return Expr(data.kind, args, data)


PI = Expr("pi")


def terms_of(expr: Expr) -> tuple[Fraction, list[tuple[Fraction, Expr]]]:
    """(c0, [(c1, a1), ...]) with expr = c0 + c1·a1 + ..., where no a is a sum or a rational."""
    if expr.op == "const":
        return expr.value, []
    if expr.op == "sum":
        return expr.value[0], list(zip(expr.value[1:], expr.args, strict=True))
    return _ZERO, [(_ONE, expr)]


def rational_factor(expr: Expr) -> tuple[Fraction, Expr]:
    """(c, a) with expr = c·a and c ≠ 0, where c is 1 unless expr is a multiple of one term."""
    offset, parts = terms_of(expr)
    if len(parts) == 1 and not offset:
        return parts[0]
    return (offset, const(1)) if offset and not parts else (Fraction(1), expr)


def linear(terms: Iterable[tuple[Rational, Expr]], constant: Rational = 0) -> Expr:
    """constant + Σ weight·term, flattened, with like terms merged."""
    total = _exact(constant)
    weights: dict[Expr, Fraction] = {}
    for number, term in terms:
        weight = _exact(number)
        offset, parts = terms_of(term)
        if offset:
            total += weight * offset
        for factor, part in parts:
            share = weight if factor == 1 else factor if number == 1 else weight * factor
            weights[part] = weights[part] + share if part in weights else share
    weights = {part: weight for part, weight in weights.items() if weight}
    if not weights:
        return const(total)
    if not total and list(weights.values()) == [1]:
        return next(iter(weights))
    return Expr("sum", list(weights), (total, *weights.values()))


def _product(left: Expr, right: Expr) -> Expr:
    if left.op == "const":
        return linear([(left.value, right)])
    if right.op == "const":
        return linear([(right.value, left)])
    return _power(left, const(2)) if left == right else Expr("mul", (left, right))


def _quotient(top: Expr, bottom: Expr) -> Expr:
    if bottom.op == "const" and bottom.value:
        return linear([(1 / bottom.value, top)])
    return Expr("div", (top, bottom))


MOST_POWER_BITS = 4096  # a larger power of a rational stays a node


def _power(base: Expr, exponent: Expr) -> Expr:
    if exponent.op == "const" and exponent.value == 1:
        return base
    if base.op == exponent.op == "const" and exponent.value.denominator == 1:
        bits = max(base.value.numerator.bit_length(), base.value.denominator.bit_length())
        if (base.value or exponent.value >= 0) and bits * abs(exponent.value) <= MOST_POWER_BITS:
            return const(base.value ** int(exponent.value))
    return Expr("pow", (base, exponent))


def rebuild(expr: Expr, args: Sequence[Expr]) -> Expr:
    """The same operation on other arguments."""
    if expr.op == "sum":
        return linear(zip(expr.value[1:], args, strict=True), expr.value[0])
    if expr.op in _BINARY:
        return _BINARY[expr.op](*args)
    return Expr(expr.op, args, expr.value) if args else expr


_BINARY = {"mul": _product, "div": _quotient, "pow": _power}


def walk(roots: Iterable[Expr], stop: Callable[[Expr], bool] | None = None) -> list[Expr]:
    """Each distinct node once, arguments first. Nothing below a `stop` node is visited."""
    order: list[Expr] = []
    seen: set[bytes] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            order.append(node)
        elif node.digest not in seen:
            seen.add(node.digest)
            stack.append((node, True))
            if not (stop and stop(node)):
                stack.extend((arg, False) for arg in reversed(node.args))
    return order


def bottom_up(
    roots: Sequence[Expr],
    visit: Callable[[Expr, list[Value]], Value],
    known: Mapping[Expr, Value] | None = None,
) -> list[Value]:
    """Evaluate bottom-up: visit(node, values of its arguments), once for each node not `known`."""
    given = known or {}
    values: dict[Expr, Value] = {}
    for node in walk(roots, given.__contains__):
        values[node] = given[node] if node in given else visit(node, [values[a] for a in node.args])
    return [values[root] for root in roots]


def substitute(roots: Sequence[Expr], replacements: Mapping[Expr, Expr]) -> list[Expr]:
    """The roots with nodes (usually variables) replaced, all at once."""
    return bottom_up(roots, rebuild, replacements)
