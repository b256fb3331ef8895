"""The Fourier sum behind a target: its own, or one found by FFT."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relucli.arrays import Flags, Floats, Ints
from relucli.compiler.fourier.lattice import squared_radius
from relucli.core.claim.domain import Domain
from relucli.core.expression.fourier import FourierSum
from relucli.core.expression.node import Expr, const
from relucli.errors import BadInput
from relucli.guess.floats import evaluate
from relucli.kernel import Mixture
from relucli.progress import announce

GRIDS = {1: (2**18, 2**21), 2: (512, 1024), 3: (64, 128)}  # samples along each axis, in turn
MOST_FREQUENCIES = 40_000
SHARE = 1 / 16  # of the tolerance, that the series should take
NOISE = 1e-14  # of the largest coefficient; smaller ones are the rounding of the FFT
SHIFTS = np.array([0.5, (math.sqrt(5) - 1) / 8])  # of the grids that fit and that check, in cells


@dataclass(frozen=True)
class Series:
    f: FourierSum
    distance: float | None = None  # to the target, measured on samples; None if it is the target


def power_of(norm: str) -> int:
    """Errors of different frequencies add up in this power: 2 in L², 1 in the maximum norm."""
    return 2 if norm == "l2" else 1


def sizes(amplitudes: Floats, norm: str) -> Floats:
    """The norms of waves of these amplitudes."""
    return amplitudes / math.sqrt(2) if norm == "l2" else amplitudes


def left_of(budget: float, spent: float, norm: str) -> float:
    power = power_of(norm)
    return max(budget**power - spent**power, 0) ** (1 / power)


def negligible(errors: Floats, budget: float, norm: str) -> Flags:
    """The smallest of these errors, as many as the budget holds."""
    order = np.argsort(errors, kind="stable")
    small = np.empty(len(errors), dtype=bool)
    small[order] = np.cumsum(errors[order] ** power_of(norm)) <= budget ** power_of(norm)
    return small


def series_of(target: Expr, domain: Domain, eps: float, norm: str) -> Series:
    f = exact_series(target, domain)
    return Series(f) if f else _by_fft(target, domain, eps, norm)


def exact_series(target: Expr, domain: Domain) -> FourierSum | None:
    """The target, if it is a combination of Fourier sums."""
    mixture = Mixture.of(target, domain.names)
    if mixture.waves or mixture.rest != const(0):
        return None
    constant = FourierSum(np.zeros((1, len(domain.names))), np.ones(1), np.zeros(1))
    sums = [(float(weight), f) for weight, f in [(mixture.constant, constant), *mixture.sums]]
    rows = ((f.k, weight * f.cos, weight * f.sin) for weight, f in sums)
    return FourierSum(*map(np.concatenate, zip(*rows, strict=True)))


def series_in_ball(target: Expr, domain: Domain, radius: float) -> tuple[FourierSum, float]:
    """The interpolant's terms with ‖k‖₂ <= radius, and their RMS distance to the target."""
    grids = _grids(domain)
    if 2 * radius >= grids[-1]:
        raise BadInput(
            f"for {len(domain.names)} variable(s) the FFT takes a --radius below {grids[-1] // 2}"
        )

    def is_unwanted(size: Floats, squares: Ints) -> Flags:
        return (squares > squared_radius(radius)) | (size <= NOISE * size.max())

    count = next((each for each in grids if 4 * radius <= each), grids[-1])
    return _interpolant(target, domain, count, is_unwanted, "l2")


def _by_fft(target: Expr, domain: Domain, eps: float, norm: str) -> Series:
    """The larger terms of the trigonometric interpolant on [0,1]ᵈ."""

    def is_unwanted(size: Floats, squares: Ints) -> Flags:
        size = np.where(squares, size, np.inf)  # the constant costs nothing
        least = np.partition(size, -2 * MOST_FREQUENCIES)[-2 * MOST_FREQUENCIES]
        return negligible(size, SHARE * eps, norm) | (size <= least)

    for count in _grids(domain):
        f, distance = _interpolant(target, domain, count, is_unwanted, norm)
        if distance <= 4 * SHARE * eps:
            break
    return Series(f, distance)


def _grids(domain: Domain) -> tuple[int, int]:
    if len(domain.names) not in GRIDS:
        raise BadInput(
            f"the FFT takes at most {max(GRIDS)} variables, not {len(domain.names)}; "
            "give the coefficients in a file"
        )
    return GRIDS[len(domain.names)]


def _interpolant(
    target: Expr,
    domain: Domain,
    count: int,
    is_unwanted: Callable[[Floats, Ints], Flags],
    norm: str,
) -> tuple[FourierSum, float]:
    """`is_unwanted` gets the size of each coefficient and its ‖k‖₂², with k and −k listed apart."""
    announce(f"sampling {count} points along each axis")
    fitted, checked = (_samples(target, domain, count, shift) for shift in SHIFTS)
    axis = np.rint(np.fft.fftfreq(count) * count).astype(np.int64)
    axes = np.meshgrid(*[axis] * len(domain.names), indexing="ij", sparse=True)
    turns = sum(axes) / count
    c = np.fft.fftn(fitted, norm="forward") * np.exp(-2j * np.pi * SHIFTS[0] * turns)
    squares = np.ravel(sum(each**2 for each in axes))
    c[is_unwanted(np.abs(c).ravel(), squares).reshape(c.shape)] = 0
    values = np.fft.ifftn(c * np.exp(2j * np.pi * SHIFTS[1] * turns), norm="forward").real
    miss = np.abs(values - checked)
    distance = np.sqrt(np.mean(miss**2)) if norm == "l2" else miss.max()
    kept = np.nonzero(c)
    # Rounding leaves a trace of sine in a pure cosine, which would cost a term of its own.
    cos, sin = (np.where(abs(v) > 1e-9 * abs(c[kept]), v, 0) for v in (c[kept].real, -c[kept].imag))
    return FourierSum(axis[np.column_stack(kept)], cos, sin), float(distance)


def _samples(target: Expr, domain: Domain, count: int, shift: float) -> Floats:
    shape = (count,) * len(domain.names)
    rows = (np.indices(shape).reshape(len(shape), -1).T + shift) / count
    (values,) = evaluate([target], domain.columns(rows))
    if not np.isfinite(values).all():
        point = zip(domain.names, rows[np.argmin(np.isfinite(values))], strict=True)
        place = ", ".join(f"{name} = {value:.6g}" for name, value in point)
        raise BadInput(f"the expression has no real value at {place}; it needs one on all of 0:1")
    return values.reshape(shape)
