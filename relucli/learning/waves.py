"""Bounds on the F1 norm from a function's frequencies (Barron 1993; Bach 2017).

f = Σ c·cos(ω·x + θ) on the ball ‖x‖ <= R. Each wave is a ridge, so the bounds of one dimension
apply to it, and add up.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, gammaln, logsumexp

from relucli.arrays import Floats
from relucli.core.expression.fourier import FourierSum

GRIDS = {2: (192, 384), 3: (48, 80)}  # points along each axis, coarse and fine, by dimension
WINDOW_RADII = (1.25, 1.75, 2.5)  # radii, in units of R, at which an extension has faded to zero
GRID_AGREEMENT = 1.05  # the fine grid's figure may exceed the coarse one's by this factor


@dataclass(frozen=True)
class Waves:
    amplitude: Floats  # |c|
    frequency: Floats  # ‖ω‖
    phase: Floats  # θ

    @classmethod
    def of(cls, f: FourierSum) -> Waves:
        frequency = 2 * np.pi * np.linalg.norm(f.k.astype(float), axis=1)
        return cls(f.amplitudes, frequency, -np.arctan2(f.sin, f.cos))

    def bound(self, radius: float) -> float:
        """Σ|c|·(max(|cos θ|/R, ‖ω‖·|sin θ|) + ‖ω‖²·∫|cos(‖ω‖t + θ)|dt), over −R < t < R.

        >>> round(Waves(np.ones(1), np.array([np.pi]), np.zeros(1)).bound(1) - 4 * np.pi, 12)
        1.0
        """
        omega, theta = self.frequency, self.phase
        affine = np.maximum(np.abs(np.cos(theta)) / radius, omega * np.abs(np.sin(theta)))
        bends = omega * (_area(theta + omega * radius) - _area(theta - omega * radius))
        return float(self.amplitude @ (affine + bends))

    def classical_bound(self, radius: float) -> float:
        """Σ|c|·(1 + 2R²‖ω‖²)/R, which holds for any phases."""
        return float(self.amplitude @ (1 + 2 * (radius * self.frequency) ** 2)) / radius

    def sobolev_bound(self, radius: float, inputs: int, s: float) -> float:
        """The classical bound after Cauchy–Schwarz, for frequencies in 2πZᵈ and s > d/2:

        (1/R)·(L·Σ|f̂|²·(1 + 2R²‖ω‖²)^(s+2))^½,  L = Σ over the lattice of (1 + 2R²‖ω‖²)^−s.

        Writing L as ∫t^(s−1)·e^−t·ϑ(t)ᵈdt/Γ(s), with the theta function ϑ <= 1 + (8πR²t)^−½, gives
        L <= Σ_j C(d, j)·(8πR²)^(−j/2)·Γ(s − j/2)/Γ(s). Its last term is the integral over Rᵈ.
        """
        j = np.arange(inputs + 1)
        choices = gammaln(inputs + 1) - gammaln(j + 1) - gammaln(inputs - j + 1)
        scales = -j / 2 * np.log(8 * np.pi * radius**2)
        lattice = logsumexp(choices + scales + gammaln(s - j / 2) - gammaln(s))
        growth = (s + 2) * np.log1p(2 * (radius * self.frequency) ** 2)
        halved = np.log(2) * (self.frequency > 0)  # a wave has two coefficients, each c/2
        energy = logsumexp(np.r_[-np.inf, 2 * np.log(self.amplitude) + growth - halved])
        with np.errstate(over="ignore"):
            return float(np.exp((lattice + energy) / 2)) / radius


def _area(angle: Floats) -> Floats:
    """∫|cos| from 0 to the angle."""
    halves = np.rint(angle / np.pi)
    return 2 * halves + np.sin(angle - np.pi * halves)


def extension_bound(g: Callable[[Floats], Floats], inputs: int, radius: float) -> float | None:
    """An estimate of the bound for g, faded out beyond the ball and continued periodically.

    g takes points in rows. None if the sum over frequencies does not settle, as at a kink.
    """
    found = []
    for margin in WINDOW_RADII:
        if np.isnan(_windowed_waves(g, inputs, radius, margin, 12).amplitude).any():
            break  # g has no value that far out
        coarse, fine = (
            _windowed_waves(g, inputs, radius, margin, n).bound(radius) for n in GRIDS[inputs]
        )
        if fine <= GRID_AGREEMENT * coarse:
            found.append(max(coarse, fine))
    return min(found, default=None)


@np.errstate(invalid="ignore", over="ignore")
def _windowed_waves(
    g: Callable[[Floats], Floats], inputs: int, radius: float, margin: float, n: int
) -> Waves:
    axis = 2 * margin * radius * np.fft.fftfreq(n)  # 0 comes first, so the phases are about 0
    points = np.stack(np.meshgrid(*[axis] * inputs, indexing="ij"), axis=-1)
    depth = np.clip((margin - np.linalg.norm(points, axis=-1) / radius) / (margin - 1), 0, 1)
    inside = depth > 0
    centre = g(np.zeros((1, inputs)))[0]
    values = np.full(depth.shape, centre)
    values[inside] += betainc(5, 5, depth[inside]) * (g(points[inside]) - centre)
    spectrum = np.fft.fftn(values).ravel() / values.size
    frequency = np.linalg.norm(points, axis=-1).ravel() * np.pi * n / (2 * (margin * radius) ** 2)
    return Waves(np.abs(spectrum), frequency, np.angle(spectrum))
