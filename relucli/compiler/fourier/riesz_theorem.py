"""Sobolev and Barron norms, and the sizes that the approximation theorems promise.

From Schneider, Ullrich and Vybíral (2026), with the constants worked out. With coefficients (a, b)
in either basis, and sums over k ≠ 0,

    Sobolev            |f|ₛ² = Σ ‖k‖₂^(2s)·(a² + b²)
    Barron, Fourier    ‖f‖ₛ  = |a₀| + Σ ‖k‖₂^s·√(a² + b²)
    Barron, Riesz      Bₛ    = Σ ‖k‖₂^s·(|a| + |b|) <= 2Cₛ·‖f‖ₛ

The theorems hold for s < 1. The norms grow with s, so from 1 on we apply them at some t < 1.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from flint import arb

from relucli.arrays import Floats
from relucli.compiler.fourier.lattice import lattice_count, log2_lattice_bound
from relucli.compiler.fourier.riesz import Key, Spectrum
from relucli.core.expression.fourier import FourierSum
from relucli.errors import BadInput
from relucli.kernel import divisors

SUMMED_MULTIPLES = 100_000  # Riesz coefficients that a norm lists; the rest is bounded
LONGEST_HEAD = 1001  # the largest multiple of one frequency among them
LARGEST_RADIUS_BITS = 332  # 1e100
LARGEST_RATIO = 1e100  # of the norm to the error
BEST_RATE = 1.5  # even one cosine has the error 0.26·R^(−3/2)
ORDERS_BELOW_ONE = tuple(n / 100 for n in range(1, 100))
SHOWN_BITS = 1000  # a larger count is given by its logarithm


@dataclass(frozen=True)
class Norms:
    """In the Riesz basis the sums are infinite, and these are upper bounds; None for s >= 1."""

    sobolev_fourier: float
    sobolev_riesz: float | None
    barron_fourier: float
    barron_riesz: float | None


def _odd_squarefree_sum(exponent: float) -> float:
    """Σ n^−t over the odd squarefree n: ζ(t)/((1 + 2^−t)·ζ(2t))."""
    return float(arb(exponent).zeta() / arb(2 * exponent).zeta()) / (1 + 2**-exponent)


def _tidy(number: float) -> float:
    """Without the last digits, so that rounding does not move a whole number past its floor."""
    return float(f"{number:.10g}")


@lru_cache(maxsize=256)
def sobolev_constant(s: float) -> float:
    """Cₛ: keeping ‖k‖₂ <= R leaves an L² error of at most Cₛ·R^−s·|f|ₛ.

    >>> [math.ceil(100 * sobolev_constant(s)) / 100 for s in (0.25, 0.5, 0.75, 0.9)]
    [1.18, 1.41, 2.11, 4.23]
    """
    return math.pi**2 / 8 * _odd_squarefree_sum(2 - s) / math.sqrt(2)


def require_smoothness(s: float) -> None:
    if not s > 0:
        raise BadInput(f"--s is the smoothness, and must be above 0, not {s:g}; try --s 0.5")


@np.errstate(divide="ignore", over="ignore")
def weighted_sizes(coefficients: Floats, lengths: Floats, s: float) -> Floats:
    """|a|·‖k‖ˢ, by logarithms, since for a large s the power alone may overflow."""
    return np.exp(np.log(np.abs(coefficients)) + s * np.log(lengths))


def norms(f: FourierSum, s: float) -> Norms:
    require_smoothness(s)
    sizes = weighted_sizes(f.amplitudes, np.linalg.norm(f.k, axis=1), s)
    sobolev, barron = _riesz_norms(Spectrum.of(f), s) if s < 1 else (None, None)
    return Norms(math.hypot(*sizes), sobolev, abs(f.mean) + sum(sizes.tolist()), barron)


def _riesz_norms(spectrum: Spectrum, s: float) -> tuple[float, float]:
    """A Fourier coefficient a adds (π²/8)·μ(n)·a/n² to the Riesz one of its n-th multiple.

    We add these up for the first n, where they can cancel, and bound the rest term by term.
    """
    reach = min(LONGEST_HEAD, 1 + 2 * SUMMED_MULTIPLES // max(1, len(spectrum.values)))
    moebius = [(n, mu) for n in range(1, reach + 1, 2) if (mu := divisors(n)[-1].moebius)]
    head: dict[Key, float] = {}
    for (chain, part), value in spectrum.values.items():
        for n, mu in moebius:
            head[chain, part * n] = head.get((chain, part * n), 0) + mu * value / n**2

    def weigh(values: dict[Key, float]) -> Floats:
        return np.array([abs(a) * spectrum.length(key) ** s for key, a in values.items()])

    fourier, riesz = weigh(spectrum.values), weigh(head)
    rest = _odd_squarefree_sum(2 - s) - math.fsum(n ** (s - 2) for n, _ in moebius)
    sobolev, barron = float(np.linalg.norm(fourier)), float(fourier.sum())
    # The rest is at most `rest` times f in either norm, and at most its own ℓ² norm times f in ℓ¹.
    squared_rest = _odd_squarefree_sum(4 - 2 * s) - math.fsum(n ** (2 * s - 4) for n, _ in moebius)
    by_chain = np.bincount([chain for chain, _ in spectrum.values], fourier)
    sobolev_rest = min(rest * sobolev, math.sqrt(abs(squared_rest)) * math.hypot(*by_chain))
    return (
        math.pi**2 / 8 * (float(np.linalg.norm(riesz)) + sobolev_rest),
        math.pi**2 / 8 * (float(riesz.sum()) + rest * barron),
    )


@dataclass(frozen=True)
class RieszTheorem:
    """The network that a theorem promises for an error of eps times its Fourier norm of f.

    sobolev: R = (Cₛ/eps)^(1/s), and every term of the ball: width 2(N(R, d) − 1).
    barron:  R = (2Cₛ/eps)^(1/s), and its n = ⌈(Cₛ/eps)²⌉ largest terms: width 2n.
    """

    name: str
    s: float
    norms: Norms
    inputs: int

    @property
    def norm(self) -> float:
        return self.norms.barron_fourier if self.name == "barron" else self.norms.sobolev_fourier

    def _radius_bits(self, error: float, order: float) -> float:
        constant = sobolev_constant(order) * (2 if self.name == "barron" else 1)
        return (math.log2(constant * self.norm) - math.log2(error)) / order

    def _order(self, error: float) -> float:
        """The smoothness at which the theorem is applied: from 1 on, that of the least radius."""
        if self.s < 1:
            return self.s
        return min(ORDERS_BELOW_ONE, key=lambda order: self._radius_bits(error, order))

    def radius(self, error: float) -> float:
        """The R for this absolute error; infinite when it is beyond all use."""
        if not self.norm:
            return 0.0
        bits = self._radius_bits(error, self._order(error))
        return _tidy(2**bits) if bits < LARGEST_RADIUS_BITS else math.inf

    def sobolev_error(self, radius: float) -> float:
        """The absolute error that the Sobolev theorem promises at this radius."""
        orders = (self.s,) if self.s < 1 else ORDERS_BELOW_ONE
        return self.norm * min(sobolev_constant(order) * radius**-order for order in orders)

    def _depth(self, error: float) -> int | None:
        """2 + lg(R·min(R, √d)), as ‖k‖₁ <= R·min(R, √d) in the ball."""
        if self.radius(error) < 1:
            return 0
        bits = self._radius_bits(error, self._order(error))
        reach = _tidy(bits + min(bits, math.log2(self.inputs) / 2))
        return 2 + math.floor(max(reach, 0)) if reach < math.inf else None

    def figures(self, error: float) -> dict[str, Any]:
        """What the report shows. A figure that is too large to compute is None."""
        return {
            "name": self.name,
            "s": self.s,
            **self._sizes(error),
            "error": error,
            **self._rate(error),
            **vars(self.norms),
        }

    def _rate(self, error: float) -> dict[str, Any]:
        if self.s < 1:
            return {"rate": f"R^-{self.s:g}"}
        rate = {"rate": f"R^-t for every t < {min(self.s, BEST_RATE):g}"}
        return rate | ({"applied_at_s": self._order(error)} if self.norm else {})

    def _sizes(self, error: float) -> dict[str, Any]:
        radius = self.radius(error)
        bits = log2_lattice_bound(radius, self.inputs) if radius < math.inf else math.inf
        count, terms = None, []
        if bits <= SHOWN_BITS:
            count = lattice_count(radius, self.inputs)
            terms.append(count - 1 if count else math.ceil(2**bits))
        if self.name == "barron" and 0 < self.norm < LARGEST_RATIO * error:
            ratio = sobolev_constant(self._order(error)) * self.norm / error
            terms.append(math.ceil(_tidy(ratio**2)))
        sizes = {"width": 2 * min(terms) if terms else None, "depth": self._depth(error)}
        if radius == math.inf:
            return {**sizes, "radius": None, "lattice_points": None}
        beyond = {} if count else {"log10_lattice_points_at_most": bits * math.log10(2)}
        return {**sizes, "radius": radius, "lattice_points": count, **beyond}
