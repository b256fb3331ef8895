"""The algebra behind the rewrites: products of powers, and sums of such products.

A *base* is an input, a call, a *bracket* (a sum that is used as a factor), or exp(m), whose power c
stands for exp(c·m). Nothing here is trusted.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from relucli.core.expression.node import Expr, Rational, call, const, linear, terms_of

HALF = Fraction(1, 2)
MOST_TERMS = 48  # of a sum that is multiplied out
HIGHEST_POWER = 64  # that is taken into a product

Powers = tuple[tuple[Expr, Fraction], ...]  # bases and their exponents


class TooLarge(Exception):
    """Multiplying out would give too many terms."""


@dataclass(frozen=True)
class Term:
    """coefficient·Π base^exponent."""

    coefficient: Fraction
    powers: Powers = ()

    @classmethod
    def of(cls, powers: Mapping[Expr, Rational], coefficient: Rational = 1) -> Term:
        kept = ((base, Fraction(exponent)) for base, exponent in powers.items() if exponent)
        return cls(Fraction(coefficient), tuple(sorted(kept, key=lambda pair: _order(pair[0]))))

    @property
    def exponents(self) -> dict[Expr, Fraction]:
        return dict(self.powers)

    @property
    def brackets(self) -> list[tuple[Expr, Fraction]]:
        return [pair for pair in self.powers if pair[0].op == "sum" and pair[0].variables]

    def without(self, *bases: Expr) -> Term:
        return Term(self.coefficient, tuple(pair for pair in self.powers if pair[0] not in bases))

    def __mul__(self, other: Term) -> Term:
        powers = self.exponents
        for base, exponent in other.powers:
            powers[base] = powers.get(base, 0) + exponent
        return Term.of(powers, self.coefficient * other.coefficient)

    def __truediv__(self, other: Term) -> Term:
        return self * other**-1

    def __pow__(self, count: int) -> Term:
        return Term.of({base: count * own for base, own in self.powers}, self.coefficient**count)

    @property
    def expr(self) -> Expr:
        return self.coefficient * _spell(self.powers)


@lru_cache(maxsize=4096)
def _spell(powers: Powers) -> Expr:
    """One spelling for all equal products, with a single exponential and a single division."""
    rate = linear((own, base.args[0]) for base, own in powers if base.op == "exp")
    sides: dict[bool, list[Expr]] = {True: [], False: []}
    rest = {base: own for base, own in powers if base.op != "exp"}
    for number in [base for base in rest if base.op == "const"]:  # √2·√a is √(2·a)
        if partner := next((b for b in rest if b.variables and rest[b] == rest[number]), None):
            del rest[partner]
            rest[number * partner] = rest.pop(number)
    for base, own in rest.items():
        sides[own > 0].append(call("sqrt", base) if abs(own) == HALF else base ** abs(own))
    sides[True] += [call("exp", rate)] * (rate != const(0))
    top, bottom = (math.prod(sides[side], start=const(1)) for side in (True, False))
    return top / bottom


ONE = Term(Fraction(1))


def _order(base: Expr) -> tuple[list[str], bytes]:
    return sorted(base.variables), base.digest


def product(terms: Iterable[Term]) -> Term:
    total = ONE
    for term in terms:
        total *= term
    return total


def total(terms: Iterable[Term]) -> Expr:
    """Their sum, in an order that does not depend on theirs."""
    parts = [(each.coefficient, _spell(each.powers)) for each in terms]
    return linear(sorted(parts, key=lambda part: _order(part[1])))


def merge(terms: Iterable[Term]) -> list[Term]:
    """With like terms added."""
    sums: dict[Powers, Fraction] = {}
    for term in terms:
        sums[term.powers] = sums.get(term.powers, 0) + term.coefficient
    return [Term(coefficient, powers) for powers, coefficient in sums.items() if coefficient]


def common_factor(terms: list[Term]) -> Term:
    """Each base to its least power, so that no term has a divisor once this is taken out."""
    rows = [term.exponents for term in terms]
    return Term.of({base: min(row.get(base, 0) for row in rows) for each in rows for base in each})


def is_product(node: Expr) -> bool:
    is_power = node.op == "pow" and node.args[1].op == "const"
    return is_power or node.op in ("mul", "div", "sqrt")


class Algebra:
    """Reads expressions as terms, given the inputs that are never negative.

    >>> from relucli.core.expression.parse import parse
    >>> from relucli.core.expression.text import to_text
    >>> [to_text(Algebra({"w"}).term(parse(text)).expr)
    ...  for text in ("w*m*(a/w)^2", "sqrt(m^2*w^4)", "exp(a)/exp(2*b)")]
    ['a^2*m/w', 'sqrt(m^2)*w^2', 'exp(a - 2*b)']
    """

    def __init__(self, positive: Iterable[str]) -> None:
        self.positive = frozenset(positive)
        self._terms: dict[Expr, Term] = {}

    def term(self, node: Expr) -> Term:
        if node not in self._terms:
            self._terms[node] = self._read(node)
        return self._terms[node]

    def terms(self, node: Expr) -> list[Term]:
        """Those of a sum."""
        constant, parts = terms_of(node)
        return merge([Term(constant), *(Term(c) * self.term(part) for c, part in parts)])

    def _read(self, node: Expr) -> Term:
        if node.op in ("const", "sum"):
            return self.bracket(self.terms(node))
        if node.op == "mul":
            return product(map(self.term, node.args))
        if node.op == "div" and self.term(node.args[1]).coefficient:
            return self.term(node.args[0]) / self.term(node.args[1])
        if node.op == "exp":
            return product(map(self._exponential, self.terms(node.args[0])))
        if is_product(node) and node.op != "div":
            base, exponent = self.term(node.args[0]), node.args[-1].value
            exponent = HALF if node.op == "sqrt" else exponent
            if base.coefficient and abs(exponent) <= HIGHEST_POWER:
                return self.power(base, exponent)
        return Term.of({node: 1})

    def _exponential(self, term: Term) -> Term:
        rate = _spell(term.powers)
        if rate.op == "log" and abs(term.coefficient) <= HIGHEST_POWER:
            return self.power(self.term(rate.args[0]), term.coefficient)
        return Term.of({call("exp", rate): term.coefficient})

    def bracket(self, terms: list[Term]) -> Term:
        """Their sum as one term. All multiples of a sum get the same bracket."""
        if len(terms) < 2:
            return terms[0] if terms else Term(Fraction(0))
        whole = total(terms)
        scale = whole.value[1] if whole.op == "sum" else 1
        return Term.of({whole / scale: 1}, scale)

    def power(self, term: Term, exponent: Fraction) -> Term:
        """A root is split only over positive factors."""
        if exponent.denominator == 1:
            return term ** int(exponent)
        apart = {base: own * exponent for base, own in term.powers if self.is_positive(base)}
        rest = term.without(*apart)
        size = abs(rest.coefficient)
        root = Fraction(math.isqrt(size.numerator), math.isqrt(size.denominator))
        if exponent.denominator == 2 and root**2 == size:
            scale = Term(root**exponent.numerator)
        else:
            scale = Term.of({const(size): exponent} if size != 1 else {})
        signed = Term(rest.coefficient / size, rest.powers)
        inside = Term.of({signed.expr: exponent} if signed != ONE else {})
        return scale * Term.of(apart) * inside

    def is_positive(self, node: Expr) -> bool:
        """By its spelling, as the kernel sees it. It may be 0 on a face of the domain."""
        if node.op == "var":
            return node.value in self.positive
        if node.op in ("const", "sum"):
            constant, parts = terms_of(node)
            return constant >= 0 and all(c > 0 and self.is_positive(part) for c, part in parts)
        if is_product(node):
            return all(map(self.is_positive, node.args[: 1 if node.op == "pow" else 2]))
        return node.op in ("pi", "exp")

    def expand(self, term: Term) -> list[Term]:
        """With every bracket of a positive whole power multiplied out."""
        for bracket, own in term.brackets:
            if own > 0 and own.denominator == 1:
                terms = self.expand(term.without(bracket))
                inside = merge(each for part in self.terms(bracket) for each in self.expand(part))
                for _ in range(int(own)):
                    terms = merge(a * b for a in terms for b in inside)
                    if len(terms) > MOST_TERMS:
                        raise TooLarge
                return merge(each for part in terms for each in self.expand(part))
        return [term]
