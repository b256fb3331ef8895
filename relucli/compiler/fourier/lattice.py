"""The integer vectors in a ball: listing them, counting them, and summing powers of their norms."""

import math
from bisect import bisect_left

import numpy as np
from flint import arb, fmpz_poly

from relucli.arrays import Ints
from relucli.core.expression.fourier import orientation
from relucli.errors import BadInput
from relucli.options import require_count

MAX_LISTED = 20_000_000  # frequencies times inputs
MAX_ROWS = 1_000_000  # of a disc that is counted row by row
MAX_SERIES_BITS = 2**25  # in the power series that counts a ball
ZETA_SHELLS = 64  # that the zeta function lists; the others add about e^(−32π)


def squared_radius(radius: float) -> int:
    """⌊R²⌋, such that the float nearest to √n stands for √n."""
    nearest = round(radius * radius)
    return nearest if math.sqrt(nearest) <= radius else nearest - 1


def half_ball(radius: float, inputs: int) -> Ints:
    """The k with 0 < ‖k‖₂ <= R whose first nonzero entry is positive, shortest first.

    >>> half_ball(1.5, 2).tolist()
    [[0, 1], [1, 0], [1, -1], [1, 1]]
    """
    count = lattice_count(radius, inputs)
    if count is None or count * inputs > MAX_LISTED:
        raise BadInput(f"radius {radius:g} in {inputs} dimensions is too large a ball to list")
    left, choices = np.array([squared_radius(radius)]), []
    for _ in range(inputs):
        reach = np.sqrt(left).astype(np.int64)
        parent = np.repeat(np.arange(len(left)), 2 * reach + 1)
        entry = np.arange(len(parent)) - (np.cumsum(2 * reach + 1) - reach - 1)[parent]
        left = left[parent] - entry**2
        choices.append((parent, entry))
    k, rows = np.empty((count, inputs), dtype=np.int64), np.argsort(-left, kind="stable")
    for axis, (parent, entry) in reversed(list(enumerate(choices))):
        k[:, axis], rows = entry[rows], parent[rows]
    return k[orientation(k) > 0]


def _shell_counts(limit: int, inputs: int) -> fmpz_poly:
    """(1 + 2Σ z^(j²))ᵈ up to this degree. Its n-th coefficient counts the k with ‖k‖₂² = n."""
    theta = [1] + [0] * limit
    for j in range(1, math.isqrt(limit) + 1):
        theta[j * j] = 2
    return fmpz_poly(theta).pow_trunc(inputs, limit + 1)


def lattice_count(radius: float, inputs: int) -> int | None:
    """N(R, d), the number of integer vectors with ‖k‖₂ <= R; None if it takes too long to count.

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
    if inputs == 2:
        return 1 + 4 * sum(math.isqrt(limit - j * j) for j in range(math.isqrt(limit) + 1))
    if limit * log2_lattice_bound(radius, inputs) > MAX_SERIES_BITS:
        return None
    return int(_shell_counts(limit, inputs)(1))


def log2_lattice_bound(radius: float, inputs: int) -> float:
    """An upper bound on lg N(R, d).

    The unit cubes around the points fit in a ball of radius R + √d/2, and N <= (2d + 1)^(R²).
    """
    unit_ball = inputs / 2 * math.log2(math.pi) - math.lgamma(inputs / 2 + 1) / math.log(2)
    by_volume = unit_ball + inputs * math.log2(radius + math.sqrt(inputs) / 2)
    return min(by_volume, radius * radius * math.log2(2 * inputs + 1))


def first_radius_past(frequencies: int, inputs: int) -> float:
    """The least radius whose half ball holds more than so many frequencies.

    >>> first_radius_past(4, 2), first_radius_past(128, 1)
    (2.0, 129.0)
    """

    def is_past(square: int) -> bool:
        return (lattice_count(math.sqrt(square), inputs) or math.inf) > 2 * frequencies + 1

    top = 1
    while not is_past(top):
        top *= 2
    return math.sqrt(bisect_left(range(top), True, key=is_past))


def epstein_zeta(power: arb, inputs: int) -> arb:
    """Σ (‖k‖₂²)^−σ over all k ≠ 0, for a power σ > d/2, by Riemann's formula:

        Γ(σ)/π^σ · Σ = 1/(σ − d/2) − 1/σ + Σ_{k≠0} g(‖k‖²),   g(n) = E_{1−σ}(πn) + E_{1+σ−d/2}(πn),

    where E_ν(x) = ∫₁^∞ e^(−xt)·t^(−ν) dt. For t >= 1 the k with ‖k‖² > N have
    Σ e^(−π‖k‖²t) <= e^(−πNt/2)·(Σ e^(−πj²/2))ᵈ < 1.5ᵈ·e^(−πNt/2), so they add at most 1.5ᵈ·g(N/2).

    >>> round(float(epstein_zeta(arb(1), 1)) / math.pi**2 * 3, 12)
    1.0
    """
    excess = power - arb(inputs) / 2

    def g(square: int) -> arb:
        x = arb.pi() * square
        return x.expint(1 - power) + x.expint(1 + excess)

    counts = _shell_counts(ZETA_SHELLS, inputs).coeffs()
    listed = sum(count * g(square) for square, count in enumerate(counts) if square and count)
    rest = (arb(1.5) ** inputs * g(ZETA_SHELLS // 2)).union(0)
    return (1 / excess - 1 / power + listed + rest) * arb.pi() ** power / power.gamma()
