"""Exact polynomials over opaque atoms, multiplied out only as far as a comparison needs.

A sum that is used as a factor becomes a *bracket*: an atom that stands for it. So a polynomial
stays about as large as the expression that it came from. Two spellings of one value, such as x·y
and ((x + y)² − (x − y)²)/4, are brought together by their fingerprints. That is only a guess: they
count as equal once opening brackets and clearing denominators has cancelled their difference.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from fractions import Fraction

from relucli.guess.fingerprints import Fingerprints, may_be_ratio

Exponent = int | Fraction
Monomial = tuple[tuple[int, Exponent], ...]  # (atom, exponent), in the order of the atoms
Polynomial = dict[Monomial, Fraction]

MOST_PRODUCTS = 2_000_000  # of two terms, while opening brackets
MOST_BITS = 2**16  # in a power of a coefficient, or in a factor
ONE: Polynomial = {(): Fraction(1)}


class Unprovable(Exception):
    """The work budget ran out, or a formula is not shown to be defined."""


@dataclass(frozen=True, eq=False)
class Atom:
    constant: bool
    rule: tuple[Exponent, Polynomial] | None = None  # (p, term) with atom^p = term
    contents: Polynomial | None = None  # of a bracket
    inside: int = 0  # a bit for each bracket that opening this one can bring out


def linear_sum(terms: Iterable[tuple[Exponent, Polynomial]]) -> Polynomial:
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


def _bounded_power(number: Fraction, exponent: int) -> Fraction:
    if _bits(number) * abs(exponent) > MOST_BITS:
        raise Unprovable
    return number**exponent


class Ring:
    """The atoms met so far, and arithmetic on polynomials in them.

    >>> ring = Ring()
    >>> x, y = ring.atom("x", False), ring.atom("y", False)
    >>> plus, minus = (ring.power(linear_sum([(1, x), (sign, y)]), 2) for sign in (1, -1))
    >>> ring.simplify(linear_sum([(1, plus), (-1, minus), (-4, ring.product(x, y))]))
    {}
    """

    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        self._indices: dict[Hashable, int] = {}
        self._spellings: dict[int, list[tuple[Polynomial, int]]] = {}
        self._fingerprints = Fingerprints()
        self._products = 0
        self.inverses_exist = True  # no atom with a negative exponent stands for 0
        self.i = self._add("i", Atom(True, (2, {(): Fraction(-1)})))

    def atom(
        self,
        key: Hashable,
        constant: bool,
        rule: tuple[Exponent, Polynomial] | None = None,
        size_of: Polynomial | None = None,
    ) -> Polynomial:
        """The atom for this key. Equal keys must mean equal values. `size_of` is only a guess."""
        if key in self._indices:
            return {((self._indices[key], 1),): Fraction(1)}
        self._fingerprints.add_atom(constant, size_of)
        return self._add(key, Atom(constant, rule))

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
        return self.multiply_out(left, right)

    def power(self, base: Polynomial, exponent: int) -> Polynomial:
        if not exponent:
            return ONE
        for monomial, coefficient in self.term(base).items():
            powers = {atom: own * exponent for atom, own in monomial}
            return self.reduce(powers, _bounded_power(coefficient, exponent))
        if exponent < 0:
            raise Unprovable
        return {}

    def multiply_out(self, left: Polynomial, right: Polynomial) -> Polynomial:
        def times(first: Monomial, second: Monomial, coefficient: Fraction) -> Polynomial:
            powers = dict(first)
            for atom, exponent in second:
                powers[atom] = powers.get(atom, 0) + exponent
            return self.reduce(powers, coefficient)

        if min(len(left), len(right)) > 1:
            self._spend(len(left) * len(right))
        return linear_sum(
            (1, times(m, n, a * b)) for m, a in left.items() for n, b in right.items()
        )

    def _spend(self, products: int) -> None:
        self._products += products
        if self._products > MOST_PRODUCTS:
            raise Unprovable

    def reduce(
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
            coefficient *= _bounded_power(scale, count)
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
        contents = linear_sum([(1 / scale, polynomial)])
        key = ("bracket", frozenset(contents.items()))
        if key not in self._indices:
            self._fingerprints.add_bracket(contents)
            inside = self._brackets(contents)
            self._add(key, Atom(not self.varies(contents), None, contents, inside))
        return {((self._indices[key], 1),): scale}

    def _brackets(self, polynomial: Polynomial) -> int:
        bits = 0
        for atom in {atom for monomial in polynomial for atom, _ in monomial}:
            if self.atoms[atom].contents:
                bits |= 1 << atom | self.atoms[atom].inside
        return bits

    def canonical(self, polynomial: Polynomial) -> Polynomial:
        """The same value, spelled like the first polynomial that was a multiple plus a constant."""
        signature = self._fingerprints.signature(polynomial)
        if signature is None:
            return polynomial
        shape, scale = signature
        known = self._spellings.setdefault(shape, [])
        for old, old_scale in known:
            if same := (
                self._respell(polynomial, old, scale, old_scale)
                or self._respell_quotient(polynomial, old)
            ):
                return same
        known.append((polynomial, scale))
        return polynomial

    def _respell(
        self, new: Polynomial, old: Polynomial, new_scale: int, old_scale: int
    ) -> Polynomial | None:
        """new as ratio·old + a constant, with the ratio that the fingerprints' scales suggest."""
        pair: list[Polynomial] | None = [new, old]
        while pair:
            for monomial in pair[0].keys() & pair[1].keys():
                ratio = pair[0][monomial] / pair[1][monomial]
                if self.varies([monomial]) and may_be_ratio(ratio, new_scale, old_scale):
                    rest = self._open_while_varying(linear_sum([(1, pair[0]), (-ratio, pair[1])]))
                    return None if self.varies(rest) else linear_sum([(ratio, old), (1, rest)])
            pair = self._open_outermost(pair)
        return None

    def _respell_quotient(self, new: Polynomial, old: Polynomial) -> Polynomial | None:
        """new as ratio·old + a rational, found over a common denominator."""
        *both, one = self._numerators([new, old, ONE])
        if not one:
            return None
        # Take from each the multiple of 1 that cancels one term. The rests must be proportional.
        lead = max(one)
        shifts = [each.get(lead, 0) / one[lead] for each in both]
        rest, old_rest = (
            linear_sum([(1, p), (-c, one)]) for p, c in zip(both, shifts, strict=True)
        )
        ratio = next((rest.get(monomial, 0) / c for monomial, c in old_rest.items()), Fraction(0))
        if linear_sum([(1, rest), (-ratio, old_rest)]):
            return None
        return linear_sum([(ratio, old), (shifts[0] - ratio * shifts[1], ONE)])

    def _numerators(self, polynomials: list[Polynomial]) -> list[Polynomial]:
        """All of them times one factor that is not 0, with every bracket opened."""
        while self.inverses_exist and (
            outer := self._outermost({atom for p in polynomials for m in p for atom, _ in m})
        ):
            self._spend(sum(map(len, polynomials)))
            powers: dict[int, Exponent] = dict.fromkeys(outer, 0)
            for atom, exponent in (pair for p in polynomials for m in p for pair in m):
                if atom in outer:
                    powers[atom] = max(powers[atom], -exponent)
            factor = self.reduce(powers)
            polynomials = [self._open(self.multiply_out(p, factor), outer) for p in polynomials]
        return polynomials

    def _open_while_varying(self, polynomial: Polynomial) -> Polynomial:
        while self.varies(polynomial) and (opened := self._open_outermost([polynomial])):
            [polynomial] = opened
        return polynomial

    def simplify(self, polynomial: Polynomial) -> Polynomial:
        """The same value with every bracket opened that does not cancel first, or 0 if it is."""
        while opened := self._open_outermost([polynomial]):
            [polynomial] = opened
        return polynomial if self._numerators([polynomial])[0] else {}

    def _open_outermost(self, polynomials: list[Polynomial]) -> list[Polynomial] | None:
        """Open the brackets that lie inside no other, divisors aside. None if there are none."""
        outer = self._outermost({atom for p in polynomials for m in p for atom, e in m if e > 0})
        if not outer:
            return None
        self._spend(sum(map(len, polynomials)))
        return [self._open(each, outer) for each in polynomials]

    def _outermost(self, atoms: set[int]) -> set[int]:
        """The brackets among them that opening another cannot bring out."""
        hidden = 0
        for atom in atoms:
            hidden |= self.atoms[atom].inside
        return {atom for atom in atoms if self.atoms[atom].contents and not hidden >> atom & 1}

    def _open(self, polynomial: Polynomial, brackets: set[int]) -> Polynomial:
        return linear_sum((c, self._open_term(m, brackets)) for m, c in polynomial.items())

    def _open_term(self, monomial: Monomial, brackets: set[int]) -> Polynomial:
        opening = [(atom, e) for atom, e in monomial if atom in brackets and e > 0]
        result = {tuple(pair for pair in monomial if pair not in opening): Fraction(1)}
        for atom, exponent in opening:
            for _ in range(int(exponent)):
                result = self.multiply_out(result, self.atoms[atom].contents or {})
                self._spend(len(result))
        return result
