"""What a one-input construction is asked for, in floats."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.curve.corridor import RMS_PEAK_RATIO, Corridor, inner


@dataclass(frozen=True, eq=False)
class Goal:
    """Stay within eps + rel·|f| of f on [lo, hi]; with the norm "l2", within eps in RMS.

    `kinks` are where f has no derivative. `samples` are places close enough together that no
    spike of f hides between two of them. With a `side`, the whole of the tolerance lies "above" or
    "below" f.
    """

    f: Callable[[Floats], Floats]
    lo: float
    hi: float
    eps: float
    rel: float = 0.0
    kinks: Floats = field(default_factory=lambda: np.empty(0))
    samples: Floats = field(default_factory=lambda: np.empty(0))
    norm: str = "max"
    side: str = "both"
    narrowing: Callable[[Floats], Floats] | None = None  # what jumps take of it at each x
    widening: Callable[[Floats], Floats] | None = None  # a factor on it, for each value of f
    largest_jump: tuple[float, float] = (0.0, 0.0)  # its place and its size

    @property
    def usable(self) -> float:
        """The share of the tolerance that a network may take; the proof needs the rest."""
        return 0.98 if self.rel or self.norm == "l2" else 0.998

    @property
    def aim(self) -> float:
        """The share to aim at, a little less, since errors are only sampled."""
        return self.usable - 0.002

    @property
    def peak_ratio(self) -> float:
        """The largest error, as a multiple of the tolerance, that usually just meets it."""
        return RMS_PEAK_RATIO if self.norm == "l2" else 1.0

    @cached_property
    def sensitivity(self) -> float:
        """The most of (|f| + |x·f′|) / tolerance. Times the unit roundoff, it is one rounding."""
        return float(np.max(self._sensitivities(self.corridor.grid)))

    def _sensitivities(self, t: Floats) -> Floats:
        (centre, half_width), x = self._centre_and_half_width(t), self.from_unit(t)
        steps = np.abs(np.diff(centre) * x[1:]) / np.where(np.diff(x) > 0, np.diff(x), np.inf)
        return (np.abs(centre[1:]) + steps) / half_width[1:]

    def scale(self, factor: float) -> Goal:
        """With `factor` times the tolerance."""
        return replace(self, eps=self.eps * factor, rel=self.rel * factor)

    def to_unit(self, x: Floats) -> Floats:
        return (x - self.lo) / (self.hi - self.lo)

    def from_unit(self, t: Floats) -> Floats:
        return np.minimum(np.maximum(self.lo + (self.hi - self.lo) * t, self.lo), self.hi)

    @cached_property
    def corridor(self) -> Corridor:
        """The corridor that the network must stay in, over [0, 1]."""
        kinks, samples = (inner(np.unique(self.to_unit(x))) for x in (self.kinks, self.samples))
        noise = 2.0**-51 * float(np.median(self._sensitivities(np.linspace(0, 1, 32))))
        return Corridor(
            self._centre_and_half_width, kinks, samples, self.norm == "l2", min(noise, 0.25)
        )

    def _centre_and_half_width(self, t: Floats) -> tuple[Floats, Floats]:
        y = self.f(self.from_unit(t))
        half_width = self.eps + self.rel * np.abs(y) if self.rel else np.full(y.shape, self.eps)
        if self.widening:
            half_width = half_width * self.widening(y)
        if self.narrowing:
            half_width = np.maximum(
                half_width - self.narrowing(self.from_unit(t)), half_width / 200
            )
        if self.side == "both":
            return y, half_width
        return y + half_width / 2 if self.side == "above" else y - half_width / 2, half_width / 2
