"""The box on which a claim holds."""

from dataclasses import dataclass

import numpy as np

from relucli.arrays import Floats
from relucli.core.arithmetic.balls import nearest_float
from relucli.core.expression.interval import Interval


@dataclass(frozen=True)
class Domain:
    """Named inputs, in the order of the network's columns."""

    names: tuple[str, ...]
    spans: tuple[Interval, ...]

    @property
    def outer(self) -> Floats:
        """Rows (lo, hi) of a float box that contains the domain."""
        return np.array([span.outer for span in self.spans]).T

    @property
    def inner(self) -> Floats:
        """Rows (lo, hi) of a float box inside the domain."""
        return np.array([span.inner for span in self.spans]).T

    @property
    def nearest(self) -> Floats:
        """Rows (lo, hi) of the floats that a person would write for the ends."""
        return np.array([(nearest_float(span.lo), nearest_float(span.hi)) for span in self.spans]).T

    @property
    def has_fixed_input(self) -> bool:
        return any(span.lo == span.hi for span in self.spans)

    def columns(self, rows: Floats) -> dict[str, Floats]:
        return dict(zip(self.names, rows.T, strict=True))

    def sample(self, count: int, seed: int = 0) -> Floats:
        """Uniformly random points, one in each row."""
        lo, hi = self.inner
        share = np.random.default_rng(seed).random((count, len(self.names)))
        return np.clip(lo + (hi - lo) * share, lo, hi)
