"""Exact polynomials over opaque atoms, multiplied out only as far as a comparison needs.

A sum that is used as a factor becomes a *bracket*: an atom that stands for it. So a polynomial
stays about as large as the expression that it came from. Two spellings of one value, such as x·y
and ((x + y)² − (x − y)²)/4, are brought together by their values modulo a prime. That is only a
guess: they count as equal once opening brackets has cancelled their difference exactly.
"""

import random
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

Exponent = int | Fraction
Monomial = tuple[tuple[int, Exponent], ...]  # (atom, exponent), in the order of the atoms
Polynomial = dict[Monomial, Fraction]
Print = tuple[int, ...]  # values modulo PRIME at four points; constants are alike in each pair

ORDER = 2**59 + 161  # a prime, and so is PRIME; atoms have this order, so that they have all roots
PRIME = 4 * ORDER + 1
MOST_PRODUCTS = 2_000_000  # of two terms, while opening brackets
MOST_BITS = 2**16  # in a power of a coefficient, or in a factor
ONE: Polynomial = {(): Fraction(1)}


class Unprovable(Exception):
    """The work budget ran out, or a formula is not shown to be defined."""


@dataclass(frozen=True, eq=False)
class Atom:
    constant: bool
    print: Print
    rule: tuple[Exponent, Polynomial] | None = None  # (p, term) with atom^p = term
    contents: Polynomial | None = None  # of a bracket
    inside: int = 0  # a bit for each bracket that opening this one can bring out


def combined(terms: Iterable[tuple[Exponent, Polynomial]]) -> Polynomial:
    """Σ weight·polynomial."""
    total: Polynomial = {}
    for weight, polynomial in terms:
        for monomial, coefficient in polynomial.items():
            share = coefficient if weight == 1 else weight * coefficient
            total[monomial] = total[monomial] + share if monomial in total else share
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def _bits(number: Fraction) -> int:
    """0 for ±1."""
    return number.numerator.bit_length() + number.denominator.bit_length() - 2


def _raised(number: Fraction, exponent: int) -> Fraction:
    if _bits(number) * abs(exponent) > MOST_BITS:
        raise Unprovable
    return number**exponent


def _residue(number: Exponent, modulus: int = PRIME) -> int:
    return number.numerator * _inverse(number.denominator % modulus, modulus) % modulus


@lru_cache(maxsize=4096)
def _inverse(number: int, modulus: int) -> int:
    return pow(number or 1, -1, modulus)


class Ring:
    """The atoms met so far, and arithmetic on polynomials in them.

    >>> ring = Ring()
    >>> x, y = ring.atom("x", False), ring.atom("y", False)
    >>> plus, minus = (ring.power(combined([(1, x), (sign, y)]), 2) for sign in (1, -1))
    >>> ring.simplified(combined([(1, plus), (-1, minus), (-4, ring.product(x, y))]))
    {}
    """

    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        self._indices: dict[Hashable, int] = {}
        self._spellings: dict[int, list[tuple[Polynomial, int]]] = {}
        self._prints: dict[Monomial, Print] = {}
        self._random = random.Random(0)
        self._products = 0
        root = pow(2, ORDER, PRIME)  # 2 is not a square modulo PRIME, so this squares to −1
        self.i = self._add("i", Atom(True, (root,) * 4, (2, {(): Fraction(-1)})))

    def atom(
        self,
        key: Hashable,
        constant: bool,
        rule: tuple[Exponent, Polynomial] | None = None,
        like: Polynomial | None = None,
    ) -> Polynomial:
        """The atom for this key. Equal keys must mean equal values. Its print may be ±`like`'s."""
        if key in self._indices:
            return {((self._indices[key], 1),): Fraction(1)}
        a, b, c, d = (pow(self._random.randrange(1, PRIME), 4, PRIME) for _ in range(4))
        if like and not constant:
            a, b, c, d = self._print(like)
            b, d = -b % PRIME, -d % PRIME
        return self._add(key, Atom(constant, (a, a, b, b) if constant else (a, b, c, d), rule))

    def _add(self, key: Hashable, atom: Atom) -> Polynomial:
        self._indices[key] = len(self.atoms)
        self.atoms.append(atom)
        return {((self._indices[key], 1),): Fraction(1)}

    def varies(self, monomials: Iterable[Monomial]) -> bool:
        return any(not self.atoms[atom].constant for each in monomials for atom, _ in each)

    def product(self, left: Polynomial, right: Polynomial) -> Polynomial:
        if self.varies(left) and self.varies(right):
            left, right = self.term(left), self.term(right)
        if any(_bits(each) > MOST_BITS for factor in (left, right) for each in factor.values()):
            raise Unprovable  # each product in a chain may double them
        return self.multiplied_out(left, right)

    def power(self, base: Polynomial, exponent: int) -> Polynomial:
        if not exponent:
            return ONE
        for monomial, coefficient in self.term(base).items():
            powers = {atom: own * exponent for atom, own in monomial}
            return self.reduced(powers, _raised(coefficient, exponent))
        if exponent < 0:
            raise Unprovable
        return {}

    def multiplied_out(self, left: Polynomial, right: Polynomial) -> Polynomial:
        def times(first: Monomial, second: Monomial, coefficient: Fraction) -> Polynomial:
            powers = dict(first)
            for atom, exponent in second:
                powers[atom] = powers.get(atom, 0) + exponent
            return self.reduced(powers, coefficient)

        if min(len(left), len(right)) > 1:
            self._spend(len(left) * len(right))
        return combined((1, times(m, n, a * b)) for m, a in left.items() for n, b in right.items())

    def _spend(self, products: int) -> None:
        self._products += products
        if self._products > MOST_PRODUCTS:
            raise Unprovable

    def reduced(
        self, powers: dict[int, Exponent], coefficient: Fraction = Fraction(1)
    ) -> Polynomial:
        """The term, with the exponent of each atom that has a rule brought below its period."""
        # A rule holds only earlier atoms, so from the last one down each is reduced once.
        while due := [
            (atom, rule)
            for atom, exponent in powers.items()
            if (rule := self.atoms[atom].rule) and not 0 <= exponent < rule[0]
        ]:
            self._spend(len(due))
            atom, (period, term) = max(due)
            [(monomial, scale)] = term.items()
            count, powers[atom] = divmod(powers[atom], period)
            coefficient *= _raised(scale, count)
            for other, exponent in monomial:
                powers[other] = powers.get(other, 0) + exponent * count
        return {tuple(sorted(pair for pair in powers.items() if pair[1])): coefficient}

    def term(self, polynomial: Polynomial) -> Polynomial:
        """The same value as one term at most: a sum becomes a multiple of a bracket."""
        if len(polynomial) > 1:
            polynomial = self.canonical(polynomial)
        if len(polynomial) <= 1:
            return polynomial
        scale = polynomial[max(polynomial)]
        contents = combined([(1 / scale, polynomial)])
        key = ("bracket", frozenset(contents.items()))
        if key not in self._indices:
            inside = self._brackets(contents)
            atom = Atom(not self.varies(contents), self._print(contents), None, contents, inside)
            self._add(key, atom)
        return {((self._indices[key], 1),): scale}

    def _brackets(self, polynomial: Polynomial) -> int:
        bits = 0
        for atom in {atom for monomial in polynomial for atom, _ in monomial}:
            if self.atoms[atom].contents:
                bits |= 1 << atom | self.atoms[atom].inside
        return bits

    def canonical(self, polynomial: Polynomial) -> Polynomial:
        """The same value, spelled like the first polynomial that was a multiple plus a constant."""
        a, b, c, d = self._print(polynomial)
        if a == b or c == d:
            return polynomial
        known = self._spellings.setdefault((a - b) * pow(c - d, -1, PRIME) % PRIME, [])
        for spelling, rise in known:
            if respelled := self._respelled(polynomial, spelling, a - b, rise):
                return respelled
        known.append((polynomial, a - b))
        return polynomial

    def _respelled(
        self, new: Polynomial, old: Polynomial, new_rise: int, old_rise: int
    ) -> Polynomial | None:
        """new as scale·old + a constant, where the scale should be new_rise/old_rise."""
        pair: list[Polynomial] | None = [new, old]
        while pair:
            for monomial in pair[0].keys() & pair[1].keys():
                scale = pair[0][monomial] / pair[1][monomial]
                if self.varies([monomial]) and (_residue(scale) * old_rise - new_rise) % PRIME == 0:
                    rest = self._opened_while_varying(combined([(1, pair[0]), (-scale, pair[1])]))
                    return None if self.varies(rest) else combined([(scale, old), (1, rest)])
            pair = self._opened(pair)
        return None

    def _opened_while_varying(self, polynomial: Polynomial) -> Polynomial:
        while self.varies(polynomial) and (opened := self._opened([polynomial])):
            [polynomial] = opened
        return polynomial

    def simplified(self, polynomial: Polynomial) -> Polynomial:
        """The same value with every bracket opened that does not cancel first."""
        while opened := self._opened([polynomial]):
            [polynomial] = opened
        return polynomial

    def _opened(self, polynomials: list[Polynomial]) -> list[Polynomial] | None:
        """Open the brackets that lie inside no other. None if there are none."""
        present = {atom for each in polynomials for m in each for atom, e in m if e > 0}
        hidden = 0
        for atom in present:
            hidden |= self.atoms[atom].inside
        outer = {atom for atom in present if self.atoms[atom].contents and not hidden >> atom & 1}
        if not outer:
            return None
        self._spend(sum(map(len, polynomials)))
        return [
            combined((c, self._opened_term(m, outer)) for m, c in each.items())
            for each in polynomials
        ]

    def _opened_term(self, monomial: Monomial, brackets: set[int]) -> Polynomial:
        opening = [(atom, e) for atom, e in monomial if atom in brackets and e > 0]
        result = {tuple(pair for pair in monomial if pair not in opening): Fraction(1)}
        for atom, exponent in opening:
            for _ in range(int(exponent)):
                result = self.multiplied_out(result, self.atoms[atom].contents or {})
                self._spend(len(result))
        return result

    def _print(self, polynomial: Polynomial) -> Print:
        total = [0] * 4
        for monomial, coefficient in polynomial.items():
            if monomial not in self._prints:
                self._prints[monomial] = self._monomial_print(monomial)
            weight = _residue(coefficient)
            total = [t + weight * v for t, v in zip(total, self._prints[monomial], strict=True)]
        return tuple(each % PRIME for each in total)

    def _monomial_print(self, monomial: Monomial) -> Print:
        values = [1] * 4
        for atom, exponent in monomial:
            whole = exponent.denominator == 1
            count = int(exponent) % (PRIME - 1) if whole else _residue(exponent, ORDER)
            pairs = zip(values, self.atoms[atom].print, strict=True)
            values = [value * pow(own, count, PRIME) % PRIME for value, own in pairs]
        return tuple(values)
