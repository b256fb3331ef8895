"""Values of polynomials modulo a prime, which suggest that two spellings may be of one value.

A wrong suggestion only costs work: the algebra compares the two exactly before it relies on it.
"""

import random
from fractions import Fraction
from functools import lru_cache

Exponent = int | Fraction
Monomial = tuple[tuple[int, Exponent], ...]  # (atom, exponent), in the order of the atoms
Polynomial = dict[Monomial, Fraction]
Fingerprint = tuple[int, ...]  # values at four points; a constant is alike at each pair of them

ORDER = 2**59 + 161  # a prime, and so is PRIME; atoms have this order, so that they have all roots
PRIME = 4 * ORDER + 1


class Fingerprints:
    """Atoms are numbered as they are added. Atom 0 is the imaginary unit."""

    def __init__(self) -> None:
        # 2 is not a square modulo PRIME, so this power of it squares to −1.
        self._atoms: list[Fingerprint] = [(pow(2, ORDER, PRIME),) * 4]
        self._monomials: dict[Monomial, Fingerprint] = {}
        self._random = random.Random(0)

    def add_atom(self, constant: bool, size_of: Polynomial | None = None) -> None:
        """An atom with random values, or with those of a polynomial up to their signs."""
        a, b, c, d = (pow(self._random.randrange(1, PRIME), 4, PRIME) for _ in range(4))
        if size_of and not constant:
            a, b, c, d = self._values(size_of)
            b, d = -b % PRIME, -d % PRIME
        self._atoms.append((a, a, b, b) if constant else (a, b, c, d))

    def add_bracket(self, contents: Polynomial) -> None:
        self._atoms.append(self._values(contents))

    def signature(self, polynomial: Polynomial) -> tuple[int, int] | None:
        """(shape, scale), or None if it looks constant. c·p + d has p's shape and c·(p's scale)."""
        a, b, c, d = self._values(polynomial)
        return None if a == b or c == d else ((a - b) * pow(c - d, -1, PRIME) % PRIME, a - b)

    def _values(self, polynomial: Polynomial) -> Fingerprint:
        total = [0] * 4
        for monomial, coefficient in polynomial.items():
            if monomial not in self._monomials:
                self._monomials[monomial] = self._monomial_values(monomial)
            weight = _residue(coefficient)
            total = [t + weight * v for t, v in zip(total, self._monomials[monomial], strict=True)]
        return tuple(each % PRIME for each in total)

    def _monomial_values(self, monomial: Monomial) -> Fingerprint:
        values = [1] * 4
        for atom, exponent in monomial:
            whole = exponent.denominator == 1
            count = int(exponent) % (PRIME - 1) if whole else _residue(exponent, ORDER)
            pairs = zip(values, self._atoms[atom], strict=True)
            values = [value * pow(own, count, PRIME) % PRIME for value, own in pairs]
        return tuple(values)


def may_be_ratio(ratio: Fraction, scale: int, other_scale: int) -> bool:
    """Whether this rational may be the quotient of the scales of two signatures."""
    return (_residue(ratio) * other_scale - scale) % PRIME == 0


def _residue(number: Exponent, modulus: int = PRIME) -> int:
    return number.numerator * _inverse(number.denominator % modulus, modulus) % modulus


@lru_cache(maxsize=4096)
def _inverse(number: int, modulus: int) -> int:
    return pow(number or 1, -1, modulus)
