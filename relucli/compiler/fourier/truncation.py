"""Fourier series cut off at ‖k‖₂ <= R, each with the L² norm of what is left out: its tail.

The claim of a build is about the truncated sum. A series comes from the model function of a Sobolev
space, from a formula for its coefficients, from a finite sum, or from a function by FFT.
"""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb

from relucli.arrays import Floats, Ints
from relucli.compiler.fourier.lattice import (
    MAX_LISTED,
    epstein_zeta,
    first_radius_past,
    half_ball,
    squared_radius,
)
from relucli.compiler.fourier.riesz_theorem import weighted_sizes
from relucli.compiler.fourier.series import series_in_ball
from relucli.core.arithmetic.arb_tools import precise, round_up
from relucli.core.claim.domain import Domain
from relucli.core.expression.fourier import FourierSum, orientation
from relucli.core.expression.node import Expr
from relucli.decimals import rounded_down
from relucli.errors import BadInput
from relucli.guess.floats import evaluate

DEFAULT_FREQUENCIES = 128  # in the default ball, so that a build takes seconds at any tolerance
MOST_FREQUENCIES = 200_000
MARGIN = 0.1  # the model function is in Wᵗ just for t < s + MARGIN
ZETA_BITS = 256  # a tail is the small difference of two sums
LARGEST_SUMMED_S = 50  # past this that difference is lost, and the tail is bounded by the norm

# The tail of a formula: the nearest frequencies are listed, and the others are sampled.
LISTED_NUMBERS, SAMPLED_NUMBERS = 2**17, 2**21  # frequencies times inputs
MOST_SAMPLES, SCALES, LARGEST_SCALE = 2**16, 128, 2.0**32
MOST_FAR_SHARE = 0.05  # of a sum that has settled, that the last eighth of the scales may hold


@dataclass(frozen=True)
class Truncation:
    f: FourierSum
    radius: float
    tail: float  # infinite if the series does not seem to converge in L²
    is_proved: bool  # the tail is an upper bound, and not an estimate
    tail_limit: float | None = None  # R^−s·|f|ₛ/√2, if the whole series has a known norm

    def facts(self) -> dict[str, Any]:
        facts = {
            "truncation_radius": self.radius,
            "frequencies": int(self.f.k.any(axis=1).sum()),
            "tail": self.tail,
            "tail_proved": self.is_proved,
        }
        return facts if self.tail_limit is None else facts | {"tail_limit": self.tail_limit}


def model_function(s: float, inputs: int, radius: float | None, seed: int) -> Truncation:
    """Σ ±c·‖k‖₂^−(s + d/2 + 0.1)·cos 2πk·x over the half space, with |f|ₛ = 1 for the whole series.

    >>> series = model_function(0.4, 1, radius=3, seed=0)
    >>> (abs(series.f.cos[0] / series.f.cos)).round(9).tolist(), round(series.tail, 3)
    ([1.0, 2.0, 3.0], 0.159)
    """
    k, radius = _frequencies(radius, inputs)
    squares, limit = (k * k).sum(axis=1), radius**-s / math.sqrt(2)
    with precise(ZETA_BITS):
        edge = arb(inputs) / 2 + MARGIN
        scale = (2 / epstein_zeta(edge, inputs)).sqrt()
        tail = round_up((arb(squared_radius(radius) + 1) ** -s / 2).sqrt())
        if s <= LARGEST_SUMMED_S:
            shells = zip(
                *map(np.ndarray.tolist, np.unique(squares, return_counts=True)), strict=True
            )
            kept = sum(count * arb(square) ** -(edge + s) for square, count in shells)
            left = (epstein_zeta(edge + s, inputs) / 2 - kept).upper()
            tail = min(tail, round_up(scale * (left / 2).sqrt()))
    cos = float(scale) * squares ** (-(float(edge) + s) / 2) * _signs(k, seed)
    return Truncation(FourierSum(k, cos, np.zeros(len(k))), radius, tail, True, limit)


def from_decay(decay: Expr, inputs: int, radius: float | None, seed: int | None) -> Truncation:
    """Σ decay(k)·cos 2πk·x over the half space. A seed gives each term a random sign."""
    names = [f"k{axis + 1}" for axis in range(inputs)]
    if unknown := sorted(decay.variables - {"k", *names}):
        entries = names[0] if inputs == 1 else f"k1 to {names[-1]}"
        raise BadInput(
            f"--decay is a formula in k (the norm) and {entries}, as in 'k^-2'; it has "
            f"{unknown[0][:60]}. --d sets the number of inputs"
        )

    def coefficients(k: Ints) -> Floats:
        columns = {"k": np.linalg.norm(k, axis=1), **dict(zip(names, k.T, strict=True))}
        return evaluate([decay], columns)[0]

    k, radius = _frequencies(radius, inputs)
    cos = coefficients(k)
    for row in k[~np.isfinite(cos)][:1]:
        raise BadInput(
            f"--decay has no finite value at the frequency {tuple(row.tolist())}; "
            "an entry may be 0 or negative, so try 1 + abs(k1) for k1"
        )
    f = FourierSum(k, cos if seed is None else cos * _signs(k, seed), np.zeros(len(k)))
    return Truncation(f, radius, _estimated_tail(coefficients, radius, inputs), False)


@precise()
def from_sum(f: FourierSum, radius: float | None, s: float | None = None) -> Truncation:
    """A finite sum is kept whole, unless a radius is given."""
    squares = (f.k.astype(object) ** 2).sum(axis=1)
    if radius is None:
        radius, beyond = math.sqrt(squares.max(initial=1)), np.zeros(len(squares), dtype=bool)
    else:
        beyond = (squares > squared_radius(min(radius, 1e100))).astype(bool)
    energy = sum((arb(a) ** 2 for a in np.r_[f.cos[beyond], f.sin[beyond]].tolist()), arb(0))
    limit = None
    if s is not None:
        lengths = np.linalg.norm(f.k, axis=1) / radius
        limit = math.hypot(*weighted_sizes(f.amplitudes, lengths, s)) / math.sqrt(2)
    return Truncation(f.only(~beyond), radius, round_up((energy / 2).sqrt()), True, limit)


def from_function(target: Expr, domain: Domain, radius: float | None) -> Truncation:
    """The coefficients are those of an FFT, and the tail is measured on another grid."""
    radius = _checked_radius(radius, len(domain.names))
    f, distance = series_in_ball(target, domain, radius)
    return Truncation(f, radius, distance, False)


def _frequencies(radius: float | None, inputs: int) -> tuple[Ints, float]:
    radius = _checked_radius(radius, inputs)
    return half_ball(radius, inputs), radius


def _checked_radius(radius: float | None, inputs: int) -> float:
    if radius is None:
        return _largest_radius(DEFAULT_FREQUENCIES, inputs)
    most = min(MOST_FREQUENCIES, MAX_LISTED // (2 * inputs) - 1)
    if radius >= (past := first_radius_past(most, inputs)):
        raise BadInput(
            f"--radius {radius:g} holds over {most:,} frequencies for {inputs} input(s); "
            f"try --radius {rounded_down(past * (1 - 1e-9), 3):g} or less"
        )
    return radius


def _largest_radius(frequencies: int, inputs: int) -> float:
    """Of a ball with at most so many frequencies; but at least 1."""
    k = half_ball(max(first_radius_past(frequencies, inputs) * (1 - 1e-12), 1), inputs)
    return float(np.linalg.norm(k[-1]))


def _signs(k: Ints, seed: int) -> Ints:
    """±1 for each row, from a hash of the row and the seed alone."""
    prefix = b"%d;" % seed
    digests = (hashlib.blake2b(prefix + row.tobytes()).digest() for row in k.astype("<i8"))
    return np.array([1 - 2 * (digest[0] & 1) for digest in digests])


@np.errstate(all="ignore")
def _estimated_tail(coefficients: Callable[[Ints], Floats], radius: float, inputs: int) -> float:
    """√(½ Σ a_k²) over the half space beyond the radius."""
    listed = max(radius, _largest_radius(LISTED_NUMBERS // inputs, inputs))
    near = half_ball(listed, inputs)
    near = near[(near * near).sum(axis=1) > squared_radius(radius)]
    far, log_weights = _weighted_frequencies(inputs)
    is_far = np.linalg.norm(far, axis=1) > listed
    terms = np.where(is_far, np.exp(2 * np.log(np.abs(coefficients(far))) + log_weights), 0)
    total = np.sum(coefficients(near) ** 2) + terms.sum()
    has_settled = terms[-len(terms) // 8 :].sum() <= MOST_FAR_SHARE * total
    return math.sqrt(total / 2) if has_settled else math.inf


def _weighted_frequencies(inputs: int) -> tuple[Ints, Floats]:
    """Random k of rising scale, and log w such that Σ w·g(k) estimates Σ g over the half space.

    At each scale the entries are independent, with probabilities (1 − q)/(1 + q)·q^|j|.
    """
    scales = np.geomspace(1 / inputs, LARGEST_SCALE, SCALES)
    stop = 1 / (1 + scales)  # 1 − q
    each = min(MOST_SAMPLES, SAMPLED_NUMBERS // inputs) // SCALES
    shape = (2, SCALES * each, inputs)
    k = np.subtract(*np.random.default_rng(0).geometric(np.repeat(stop, each)[:, None], shape))
    sizes, index = np.unique(np.abs(k).sum(axis=1), return_inverse=True)
    log_chances = inputs * np.log(stop / (2 - stop)) + np.outer(sizes, np.log1p(-stop))
    log_weights = -np.logaddexp.reduce(log_chances, axis=1)[index] - math.log(2 * each)
    return k * orientation(k)[:, None], log_weights
