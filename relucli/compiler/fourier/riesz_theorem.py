"""Sobolev and Barron norms, and the sizes that the approximation theorems promise, for 0 < s < 1.

From Schneider, Ullrich and Vybíral (2026), with the constants worked out. With coefficients (a, b)
in either basis, the constant left out,

    |f|ₛ² = Σ ‖k‖₂^(2s)·(a² + b²)    and    Bₛ = Σ ‖k‖₂^s·(|a| + |b|).
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb

from relucli.arrays import Floats
from relucli.compiler.fourier.riesz import Key, Spectrum
from relucli.compiler.fourier.riesz_basis import lattice_count, log2_lattice_bound
from relucli.errors import BadInput
from relucli.kernel import divisors

SUMMED_MULTIPLES = 100_000  # Riesz coefficients that a norm lists; the rest is bounded
LONGEST_HEAD = 1001  # the largest multiple of one frequency among them
LARGEST_RADIUS = 1e100
SHOWN_BITS = 1000  # a larger count is given by its logarithm


@dataclass(frozen=True)
class Norms:
    """In the Riesz basis the sums are infinite, and these are upper bounds."""

    sobolev_fourier: float
    sobolev_riesz: float
    barron_fourier: float
    barron_riesz: float


def _odd_squarefree_sum(exponent: float) -> float:
    """Σ n^−t over the odd squarefree n: ζ(t)/((1 + 2^−t)·ζ(2t))."""
    return float(arb(exponent).zeta() / arb(2 * exponent).zeta()) / (1 + 2**-exponent)


def _tidy(number: float) -> float:
    """Without the last digits, so that rounding does not move a whole number past its floor."""
    return float(f"{number:.10g}")


def sobolev_constant(s: float) -> float:
    """Cₛ: keeping ‖k‖₂ <= R leaves an L² error of at most Cₛ·R^−s·|f|ₛ.

    >>> [math.ceil(100 * sobolev_constant(s)) / 100 for s in (0.25, 0.5, 0.75, 0.9)]
    [1.18, 1.41, 2.11, 4.23]
    """
    return math.pi**2 / 8 * _odd_squarefree_sum(2 - s) / math.sqrt(2)


def norms(spectrum: Spectrum, s: float) -> Norms:
    """A Fourier coefficient a adds (π²/8)·μ(n)·a/n² to the Riesz one of its n-th multiple.

    We add these up for the first n, where they can cancel, and bound the rest term by term.
    """
    if not (isinstance(s, int | float) and 0 < s < 1):
        raise BadInput(f"--s must lie strictly between 0 and 1, where the theorems hold, not {s!r}")
    reach = min(LONGEST_HEAD, 1 + 2 * SUMMED_MULTIPLES // max(1, len(spectrum.values)))
    moebius = [(n, mu) for n in range(1, reach + 1, 2) if (mu := divisors(n)[-1].moebius)]
    head: dict[Key, float] = {}
    for (chain, part), value in spectrum.values.items():
        for n, mu in moebius:
            head[chain, part * n] = head.get((chain, part * n), 0) + mu * value / n**2

    def weighted_sizes(values: dict[Key, float]) -> Floats:
        return np.array([abs(a) * spectrum.length(key) ** s for key, a in values.items()])

    fourier, riesz = weighted_sizes(spectrum.values), weighted_sizes(head)
    rest = _odd_squarefree_sum(2 - s) - math.fsum(n ** (s - 2) for n, _ in moebius)
    sobolev, barron = float(np.linalg.norm(fourier)), float(fourier.sum())
    # The rest is at most `rest` times f in either norm, and at most its own ℓ² norm times f in ℓ¹.
    squared_rest = _odd_squarefree_sum(4 - 2 * s) - math.fsum(n ** (2 * s - 4) for n, _ in moebius)
    by_chain = np.bincount([chain for chain, _ in spectrum.values], fourier)
    sobolev_rest = min(rest * sobolev, math.sqrt(abs(squared_rest)) * math.hypot(*by_chain))
    return Norms(
        sobolev_fourier=sobolev,
        sobolev_riesz=math.pi**2 / 8 * (float(np.linalg.norm(riesz)) + sobolev_rest),
        barron_fourier=barron,
        barron_riesz=math.pi**2 / 8 * (float(riesz.sum()) + rest * barron),
    )


@dataclass(frozen=True)
class RieszTheorem:
    """The network that a theorem promises for an error of eps times its norm of f.

    sobolev: R = (Cₛ/eps)^(1/s), and every term of the ball: width 2(N(R, d) − 1).
    barron:  R = (1/eps)^(1/s), and its n = ⌈1/(4·eps²)⌉ largest terms: width 2n.
    """

    name: str
    s: float
    norms: Norms
    inputs: int

    @property
    def norm(self) -> float:
        return self.norms.barron_riesz if self.name == "barron" else self.norms.sobolev_fourier

    def radius(self, error: float) -> float:
        """The R for this absolute error; infinite when it is beyond all use."""
        constant = 1 if self.name == "barron" else sobolev_constant(self.s)
        ratio = constant * self.norm / error if self.norm else 0.0
        return _tidy(ratio ** (1 / self.s)) if ratio < LARGEST_RADIUS**self.s else math.inf

    def depth(self, radius: float) -> int:
        """2 + lg(R·min(R, √d)), as ‖k‖₁ <= R·min(R, √d) in the ball."""
        reach = radius * min(radius, math.sqrt(self.inputs))
        return 2 + math.floor(math.log2(reach)) if radius >= 1 else 0

    def figures(self, error: float) -> dict[str, Any]:
        """What the report shows. A figure that is too large to compute is None."""
        radius = self.radius(error)
        shown = {"name": self.name, "s": self.s, **vars(self.norms), "error": error}
        if radius == math.inf:
            return shown | dict.fromkeys(("radius", "lattice_points", "width", "depth"))
        bits = log2_lattice_bound(radius, self.inputs)
        count = lattice_count(radius, self.inputs) if bits <= SHOWN_BITS else None
        terms = None if count is None else count - 1
        if self.name == "barron":
            largest = math.ceil(_tidy((self.norm / error) ** 2 / 4)) if self.norm else 0
            terms = largest if terms is None else min(terms, largest)
        shown |= {"radius": radius, "lattice_points": count}
        if count is None:
            shown["log10_lattice_points_at_most"] = bits * math.log10(2)
        return shown | {"width": None if terms is None else 2 * terms, "depth": self.depth(radius)}
