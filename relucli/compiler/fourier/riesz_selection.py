"""Which Riesz terms to keep, and their best coefficients.

On any set of terms the projection c = G⁻¹r is optimal, with error² = ‖f‖² − cᵀr. That error can
only fall as terms are added, so bisection finds the shortest sufficient prefix of an ordering.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.fourier.riesz import Key, RieszSum, Spectrum
from relucli.core.expression.fourier import MAX_FREQUENCY
from relucli.kernel import divisors
from relucli.progress import announce

MAX_TERMS = 20_000
SPECTRUM = (2 / 9, 1 / 2)  # holds every eigenvalue of every Gram matrix
SWEEPS = 40  # each shrinks the error in c by (1/2 − 2/9)/(1/2 + 2/9) = 5/13


@dataclass(frozen=True)
class Selection:
    terms: RieszSum
    error: float  # in L², computed in floats; above the tolerance if the terms ran out


class Projector:
    """Projects f on each prefix of a list of terms, through the sparse factor G = BᵀB."""

    def __init__(self, spectrum: Spectrum, keys: list[Key]) -> None:
        self.spectrum, self.keys = spectrum, keys
        self.energy = math.fsum(a * a for a in spectrum.values.values()) / 2
        self.products = np.array([spectrum.products.get(key, 0.0) for key in keys])
        rows: dict[Key, int] = {}
        entries = [
            (rows.setdefault((chain, d), len(rows)), column, math.sqrt(totient / 3) / part**2)
            for column, (chain, part) in enumerate(keys)
            for d, _, totient in divisors(part)
        ]
        row, column, self.entry = np.array(entries).reshape(-1, 3).T
        self.row, self.column = row.astype(int), column.astype(int)

    def coefficients(self, size: int) -> Floats:
        """G⁻¹r by Richardson's iteration."""
        used = slice(np.searchsorted(self.column, size))
        row, column, entry = self.row[used], self.column[used], self.entry[used]
        c = np.zeros(size)
        for _ in range(SWEEPS):
            pooled = np.bincount(row, entry * c[column])
            product = np.bincount(column, entry * pooled[row], size)
            c += 2 / sum(SPECTRUM) * (self.products[:size] - product)
        return c

    def error(self, size: int) -> float:
        left = self.energy - math.fsum(self.coefficients(size) * self.products[:size])
        # Below this level the difference is only the rounding of its terms.
        return math.sqrt(max(left, 4 * np.finfo(float).eps * self.energy))

    def selection(self, size: int) -> Selection:
        rows = self.spectrum.rows(self.keys[:size], self.coefficients(size))
        return Selection(RieszSum(*rows), self.error(size))

    def shortest(self, sizes: list[int], eps: float) -> Selection:
        """At the first of these sizes that meets eps, or else at the last."""
        found = bisect_left(sizes, True, hi=len(sizes) - 1, key=lambda n: self.error(n) <= eps)
        return self.selection(sizes[found])


def smallest_ball(spectrum: Spectrum, eps: float) -> Selection:
    """The projection on the nonzero Riesz terms of the smallest ball ‖k‖₂ <= R that meets eps.

    >>> from relucli.core.expression.fourier import FourierSum
    >>> smallest_ball(Spectrum.of(FourierSum([2], [1], [0])), 0.02).terms.k.ravel().tolist()
    [2, 6, 10]
    """

    def orderings() -> Iterator[list[Key]]:
        radius = min(map(spectrum.length, spectrum.values), default=1.0)
        while radius < 2 * MAX_FREQUENCY * math.sqrt(spectrum.inputs):
            keys = filter(spectrum.riesz_coefficient, sorted(set(spectrum.ball(radius))))
            yield sorted(keys, key=spectrum.squared_length)
            radius *= 2

    return _first_sufficient(spectrum, orderings(), spectrum.squared_length, eps, MAX_TERMS)


def fewest_terms(
    spectrum: Spectrum, eps: float, radius: float = math.inf, most: int = MAX_TERMS
) -> Selection:
    """The projection on the fewest of the largest Riesz terms with ‖k‖₂ <= radius that meet eps.

    >>> from relucli.core.expression.fourier import FourierSum
    >>> f = FourierSum([1, 2, 1000], cos=[1, 1e-3, 1], sin=[0, 0, 0])
    >>> fewest_terms(Spectrum.of(f), 0.05).terms.k.ravel().tolist()
    [1, 3, 1000, 3000]
    """
    sizes = {key: abs(value) for key, value in spectrum.values.items()}

    def above(level: float) -> list[Key]:
        # A coefficient a gives about a/n² to its n-th multiple, and several may add up.
        def reach(key: Key) -> float:
            return min(math.sqrt(4 * sizes[key] / level), radius / spectrum.length(key))

        found = {k: abs(spectrum.riesz_coefficient(k)) for k in set(spectrum.multiples(reach))}
        large = (key for key, size in found.items() if size >= level)
        return sorted(large, key=lambda key: (-found[key], key))

    top = max(sizes.values(), default=1.0)
    levels = (top / 4**step for step in range(25))  # down to the rounding of the coefficients
    return _first_sufficient(spectrum, map(above, levels), lambda key: key, eps, most)


def _first_sufficient(
    spectrum: Spectrum,
    orderings: Iterator[list[Key]],
    tie: Callable[[Key], object],
    eps: float,
    most: int,
) -> Selection:
    """The shortest sufficient prefix of ever longer orderings. Terms that tie stay together."""
    keys: list[Key] = []
    for keys in orderings:
        announce(f"choosing among {len(keys)} Riesz terms")
        if len(keys) > most or Projector(spectrum, keys).error(len(keys)) <= eps:
            break
    ties = [tie(key) for key in keys[: most + 1]]
    changes = zip(count(), [None, *ties], [*ties, ...])
    sizes = [size for size, last, following in changes if last != following and size <= most]
    return Projector(spectrum, keys[: sizes[-1]]).shortest(sizes, eps)


def whole_ball(spectrum: Spectrum, radius: float) -> Selection:
    """The projection on all the terms with ‖k‖₂ <= radius. Only those in f's chains are not 0."""
    chains = sorted({chain for chain, _ in spectrum.values})
    keys = [key for chain in chains for key in spectrum.chain_within(chain, radius)]
    return Projector(spectrum, keys).selection(len(keys))
