"""The functions of the Riesz basis in a ball of frequencies: listing, counting, Gram matrix."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from flint import fmpz_poly

from relucli.arrays import Floats
from relucli.compiler.fourier.riesz import RieszSum, Spectrum, squared_radius
from relucli.core.expression.fourier import MAX_FREQUENCY, orientation
from relucli.errors import BadInput
from relucli.options import require_choice, require_count

MAX_LISTED = 20_000_000  # frequencies times inputs
MAX_ROWS = 1_000_000  # of a disc that is counted row by row
MAX_SERIES_BITS = 2**25  # in the power series that counts a ball


@dataclass(frozen=True)
class BasisFunction:
    """C(k·x) or S(k·x). The constant 1 is C with k = 0."""

    kind: str
    k: tuple[int, ...]

    def __post_init__(self) -> None:
        require_choice("--kind", self.kind, ("C", "S"))
        if not len(self.k) or not all(
            isinstance(entry, Integral) and abs(entry) <= MAX_FREQUENCY for entry in self.k
        ):
            raise BadInput(
                f"--k must be whole numbers of size at most {MAX_FREQUENCY}, such as 3,-1,2"
            )
        object.__setattr__(self, "k", tuple(map(int, self.k)))

    @property
    def sine(self) -> bool:
        return self.kind == "S"

    @property
    def as_sum(self) -> RieszSum:
        return RieszSum([self.k], [not self.sine], [self.sine])

    def __call__(self, *columns: Any) -> Floats:
        return self.as_sum(*columns)


def riesz_basis(radius: float, inputs: int) -> list[BasisFunction]:
    """The N(R, d) basis functions with ‖k‖₂ <= R: the constant, then C and S for each k, by length.

    >>> [(each.kind, each.k) for each in riesz_basis(1, 2)]
    [('C', (0, 0)), ('C', (0, 1)), ('S', (0, 1)), ('C', (1, 0)), ('S', (1, 0))]
    """
    count = lattice_count(radius, inputs)
    if count is None or count * inputs > MAX_LISTED:
        raise BadInput(f"radius {radius:g} in {inputs} dimensions is too large a ball to list")
    k, left = np.zeros((1, 0), dtype=np.int64), np.array([squared_radius(radius)])
    for _ in range(inputs):
        reach = np.sqrt(left).astype(np.int64)
        parent = np.repeat(np.arange(len(k)), 2 * reach + 1)
        entry = np.arange(len(parent)) - (np.cumsum(2 * reach + 1) - reach - 1)[parent]
        k, left = np.column_stack([k[parent], entry]), left[parent] - entry**2
    k = k[np.argsort(-left, kind="stable")]
    waves = [BasisFunction(kind, row) for row in k[orientation(k) > 0].tolist() for kind in "CS"]
    return [BasisFunction("C", (0,) * inputs), *waves]


def lattice_count(radius: float, inputs: int) -> int | None:
    """N(R, d), the number of integer vectors with ‖k‖₂ <= R; None if it takes too long to count.

    It is the sum of the coefficients of (1 + 2Σ z^(j²))ᵈ up to degree ⌊R²⌋.

    >>> lattice_count(3, 3), lattice_count(3, 10)
    (123, 198765)
    """
    require_count("the number of inputs", inputs, 1)
    if not 0 <= radius < math.inf:
        raise BadInput(f"the radius must be a number of at least 0, not {radius!r}")
    if inputs == 1:
        return 2 * math.floor(radius) + 1
    if radius > MAX_ROWS:
        return None
    limit = squared_radius(radius)
    top = math.isqrt(limit)
    if inputs == 2:
        return 1 + 4 * sum(math.isqrt(limit - j * j) for j in range(top + 1))
    if limit * log2_lattice_bound(radius, inputs) > MAX_SERIES_BITS:
        return None
    theta = [1] + [0] * limit
    for j in range(1, top + 1):
        theta[j * j] = 2
    return int(fmpz_poly(theta).pow_trunc(inputs, limit + 1)(1))


def log2_lattice_bound(radius: float, inputs: int) -> float:
    """An upper bound on lg N(R, d).

    The unit cubes around the points fit in a ball of radius R + √d/2, and N <= (2d + 1)^(R²).
    """
    unit_ball = inputs / 2 * math.log2(math.pi) - math.lgamma(inputs / 2 + 1) / math.log(2)
    by_volume = unit_ball + inputs * math.log2(radius + math.sqrt(inputs) / 2)
    return min(by_volume, radius * radius * math.log2(2 * inputs + 1))


def riesz_gram(functions: Sequence[BasisFunction]) -> Floats:
    """The matrix of inner products over [0,1]ᵈ. Without the constant its spectrum is in [2/9, 1/2].

    ⟨C_k, C_l⟩ = 1/(3p²q²) if k = p·e and l = q·e with p and q odd and coprime, and 0 otherwise.
    For S it is χ(p)χ(q) times that.

    >>> (27 * riesz_gram([BasisFunction("S", (k,)) for k in (1, 2, 3)])).round(9).tolist()
    [[9.0, 0.0, -1.0], [0.0, 9.0, 0.0], [-1.0, 0.0, 9.0]]
    """
    if len({len(each.k) for each in functions}) > 1:
        raise BadInput("the basis functions must all have the same number of inputs")
    spectra = [Spectrum(g.k, g.c, g.s) for g in (each.as_sum for each in functions)]
    constants = [spectrum.constant for spectrum in spectra]
    gram = np.outer(constants, constants)
    chains: dict[tuple[bytes, bool], list[tuple[int, int, int]]] = {}
    for row, spectrum in enumerate(spectra):
        for (chain, part), sign in spectrum.values.items():
            name = spectrum.bases[chain].tobytes(), spectrum.sines[chain]
            chains.setdefault(name, []).append((row, part, int(sign)))
    for members in chains.values():
        rows, parts, signs = np.array(members).T
        p = parts / np.gcd.outer(parts, parts)
        gram[np.ix_(rows, rows)] = np.outer(signs, signs) / (3 * (p * p.T) ** 2)
    return gram
