"""The box on which a claim holds."""

from dataclasses import dataclass

import numpy as np

from relucli.arrays import Floats
from relucli.core.arithmetic.balls import nearest_float
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, var
from relucli.errors import BadInput


@dataclass(frozen=True)
class Domain:
    """Named inputs, in the order of the network's columns."""

    names: tuple[str, ...]
    spans: tuple[Interval, ...]

    def __post_init__(self) -> None:
        if self.spans and all(span.is_point for span in self.spans):
            raise BadInput(
                "the domain is a single point; give an input a range, as --domain LOW:HIGH"
            )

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
    def fixed(self) -> dict[Expr, Expr]:
        """The inputs whose ends are equal, with their values."""
        pairs = zip(self.names, self.spans, strict=True)
        return {var(name): span.lo for name, span in pairs if span.is_point}

    @property
    def drawable(self) -> Floats:
        """As `inner`, but a fixed input, which need not be a float, is the float nearest to it."""
        return np.where([span.is_point for span in self.spans], self.nearest, self.inner)

    def around(self, row: Floats) -> Floats:
        """Rows (lo, hi) of a float box that holds the input for which a `drawable` row stands."""
        return np.where([span.is_point for span in self.spans], self.outer, row)

    def columns(self, rows: Floats) -> dict[str, Floats]:
        return dict(zip(self.names, rows.T, strict=True))

    def sample(self, count: int, seed: int = 0) -> Floats:
        """Uniformly random points, one in each row."""
        lo, hi = self.drawable
        share = np.random.default_rng(seed).random((count, len(self.names)))
        return np.clip(lo + (hi - lo) * share, lo, hi)
