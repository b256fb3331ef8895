"""What the `value` of a data node must offer, so that it can stand wherever a function can."""

from collections.abc import Sequence
from typing import Protocol

from flint import arb_series

from relucli.arrays import Floats
from relucli.core.expression.node import Data


class Curve(Data, Protocol):
    """A continuous function of all real arguments. Proofs trust `box` and `series`."""

    def floats(self, *args: Floats) -> Floats:
        """Approximate values; the arguments broadcast."""

    def box(self, args: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        """Rigorous (low, high) for a batch of intervals (lo, hi) of each argument."""

    def series(self, *args: arb_series) -> arb_series:
        """The composed series, valid for every point of the balls; NaN where not smooth."""
