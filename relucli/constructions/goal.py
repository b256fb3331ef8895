"""What a one-input construction is asked for, in floats."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from relucli.arrays import Floats
from relucli.constructions.curve import Curve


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

    def to_unit(self, x: Floats) -> Floats:
        t = (np.asarray(x, dtype=np.float64) - self.lo) / (self.hi - self.lo)
        return np.unique(t[(t > 0) & (t < 1)])

    def from_unit(self, t: Floats) -> Floats:
        return np.minimum(np.maximum(self.lo + (self.hi - self.lo) * t, self.lo), self.hi)

    @cached_property
    def curve(self) -> Curve:
        """The corridor that the network must stay in, over [0, 1]."""
        lean = {"both": 0.0, "above": 0.5, "below": -0.5}[self.side]

        def corridor(t: Floats) -> tuple[Floats, Floats]:
            y = self.f(self.from_unit(t))
            room = self.eps + self.rel * np.abs(y) if self.rel else np.full(y.shape, self.eps)
            return (y + lean * room, room / 2) if lean else (y, room)

        return Curve(corridor, self.to_unit(self.kinks), self.to_unit(self.samples))
