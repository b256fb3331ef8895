"""What a one-input construction is asked for, in floats."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.curve.corridor import RMS_LEEWAY, Curve, inner


@dataclass(frozen=True, eq=False)
class Goal:
    """Stay within eps + rel·|f| of f on [lo, hi]; with the norm "l2", within eps in RMS.

    `kinks` are where f has no derivative. `samples` are places where f is known to be lively, so
    that sampling between neighbours misses no spike. With a `side`, the whole of the tolerance lies
    "above" or "below" f.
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

    @property
    def usable(self) -> float:
        """The share of the tolerance that a network may take; the proof needs the rest."""
        return 0.98 if self.rel or self.norm == "l2" else 0.998

    @property
    def level(self) -> float:
        """The share to aim at, so that sampling cannot tip it over."""
        return self.usable - 0.002

    @property
    def leeway(self) -> float:
        """How many rooms the largest error may usually be."""
        return RMS_LEEWAY if self.norm == "l2" else 1.0

    @cached_property
    def grain(self) -> float:
        """The rooms by which f moves, at most, when it and x change by their own size."""
        return float(np.max(self._grains(self.curve.survey)))

    def _grains(self, t: Floats) -> Floats:
        (centre, room), x = self._corridor(t), self.from_unit(t)
        steps = np.abs(np.diff(centre) * x[1:]) / np.where(np.diff(x) > 0, np.diff(x), np.inf)
        return (np.abs(centre[1:]) + steps) / room[1:]

    def scaled(self, factor: float) -> Goal:
        """With `factor` times the tolerance."""
        return replace(self, eps=self.eps * factor, rel=self.rel * factor)

    def to_unit(self, x: Floats) -> Floats:
        return (x - self.lo) / (self.hi - self.lo)

    def from_unit(self, t: Floats) -> Floats:
        return np.minimum(np.maximum(self.lo + (self.hi - self.lo) * t, self.lo), self.hi)

    @cached_property
    def curve(self) -> Curve:
        """The corridor that the network must stay in, over [0, 1]."""
        kinks, lively = (inner(np.unique(self.to_unit(x))) for x in (self.kinks, self.samples))
        noise = 2.0**-51 * float(np.median(self._grains(np.linspace(0, 1, 32))))
        return Curve(self._corridor, kinks, lively, self.norm == "l2", min(noise, 0.25))

    def _corridor(self, t: Floats) -> tuple[Floats, Floats]:
        y = self.f(self.from_unit(t))
        room = self.eps + self.rel * np.abs(y) if self.rel else np.full(y.shape, self.eps)
        if self.side == "both":
            return y, room
        return y + room / 2 if self.side == "above" else y - room / 2, room / 2
