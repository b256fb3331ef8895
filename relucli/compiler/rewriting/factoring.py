"""Factors and quotients of sums of terms, by FLINT's polynomials."""

import math
from fractions import Fraction
from typing import Any

from flint import fmpq, fmpq_mpoly_ctx

from relucli.compiler.rewriting.terms import (
    MOST_TERMS,
    Algebra,
    Term,
    TooLarge,
    common_factor,
    merge,
    product,
)
from relucli.core.expression.node import Expr

HIGHEST_DEGREE = 16  # past this, each power of a base counts as a variable of its own


class Polynomials:
    """Sums of terms that have no negative powers, in one set of variables."""

    def __init__(self, sums: list[list[Term]], first: Expr | None = None) -> None:
        """Division eliminates the base that is named `first`, where it can."""
        seen: dict[Expr, set[Fraction]] = {}
        for base, own in (pair for terms in sums for term in terms for pair in term.powers):
            seen.setdefault(base, set()).add(own)
        self._places: dict[tuple[Expr, Fraction], tuple[int, int]] = {}  # a variable and its power
        self._variables: list[Term] = []
        for base in sorted(seen, key=lambda base: (base != first, base.digest)):
            powers = sorted(seen[base])
            whole = math.gcd(*(own.numerator for own in powers)) if base.op == "exp" else 1
            unit = Fraction(whole, math.lcm(*(own.denominator for own in powers)))
            is_shared = powers[-1] / unit <= HIGHEST_DEGREE
            for own in powers:
                if not is_shared or own == powers[0]:
                    self._variables.append(Term.of({base: unit if is_shared else own}))
                self._places[base, own] = len(self._variables) - 1, own // unit if is_shared else 1
        self._ring = fmpq_mpoly_ctx.get(("x", max(len(self._variables), 1)), "lex")

    def polynomial(self, terms: list[Term]) -> Any:
        coefficients = {}
        for term in terms:
            degrees = dict(map(self._places.__getitem__, term.powers))
            key = tuple(degrees.get(k, 0) for k in range(self._ring.nvars()))
            coefficients[key] = fmpq(*term.coefficient.as_integer_ratio())
        return self._ring.from_dict(coefficients)

    def terms(self, polynomial: Any) -> list[Term]:
        if len(polynomial) > MOST_TERMS:
            raise TooLarge
        return merge(
            Term(_fraction(coefficient))
            * product(x ** int(n) for x, n in zip(self._variables, degrees, strict=False) if n)
            for degrees, coefficient in polynomial.terms()
        )


def _fraction(number: Any) -> Fraction:
    return Fraction(int(number.p), int(number.q))


def factor(algebra: Algebra, term: Term) -> Term:
    """The term over a common denominator, with brackets that have no factors.

    >>> from relucli.core.expression.parse import parse
    >>> from relucli.core.expression.text import to_text
    >>> algebra = Algebra("")
    >>> to_text(factor(algebra, algebra.term(parse("(x/y - y/x)/(x - y)"))).expr)
    '(x + y)/(x*y)'
    """
    result = term.without(*(bracket for bracket, _ in term.brackets))
    for bracket, own in term.brackets:
        inner = _factor_sum(algebra, [factor(algebra, each) for each in algebra.terms(bracket)])
        result *= algebra.power(inner, own) if inner.coefficient else Term.of({bracket: own})
    return result


def _factor_sum(algebra: Algebra, terms: list[Term]) -> Term:
    common = common_factor(terms)
    rest = merge(each for term in terms for each in algebra.expand(term / common))
    if len(rest) > MOST_TERMS:
        raise TooLarge
    if len(rest) < 2:
        return common * algebra.bracket(rest)
    more = common_factor(rest)
    rest = [term / more for term in rest]
    ring = Polynomials([rest])
    scale, factors = ring.polynomial(rest).factor()
    brackets = (algebra.bracket(ring.terms(each)) ** int(count) for each, count in factors)
    return product([Term(_fraction(scale)), common, more, *brackets])


def divide(top: list[Term], bottom: list[Term], first: Expr) -> tuple[list[Term], list[Term]]:
    """The quotient and the remainder. Neither sum may have a negative power."""
    ring = Polynomials([top, bottom], first)
    quotient, remainder = divmod(ring.polynomial(top), ring.polynomial(bottom))
    return ring.terms(quotient), ring.terms(remainder)
