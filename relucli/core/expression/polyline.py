"""A function given by a table: linear between its nodes and constant beyond its ends."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from flint import arb, arb_series
from numpy.typing import ArrayLike

from relucli.arrays import Floats, read_only
from relucli.core.arithmetic.arb_tools import not_smooth, round_down, round_up
from relucli.core.arithmetic.directed import TINY, U
from relucli.errors import BadInput

MOST_NODES = 2_000_000
LARGEST_VALUE = 1e300


class Polyline:
    """The `Curve` through the points (x, y), which are exact as the floats they are.

    >>> Polyline([0, 1, 2], [0, 1, 0]).floats(np.array([-1, 0.5, 1.75]))
    array([0.  , 0.5 , 0.25])
    """

    kind = "polyline"
    arity = 1

    def __init__(self, x: ArrayLike, y: ArrayLike) -> None:
        self.x, self.y = (read_only(np.asarray(each, np.float64)) for each in (x, y))
        if self.x.ndim != 1 or self.x.shape != self.y.shape or not 2 <= len(self.x) <= MOST_NODES:
            raise BadInput(f"a polyline needs from 2 to {MOST_NODES:,} points (x, y)")
        if not (np.abs([self.x, self.y]) <= LARGEST_VALUE).all():
            raise BadInput(f"a polyline's points must be numbers of size at most {LARGEST_VALUE}")
        if not (np.diff(self.x) > 0).all():
            raise BadInput("a polyline's x values must increase strictly")

    @property
    def arrays(self) -> dict[str, Floats]:
        return {"x": self.x, "y": self.y}

    @cached_property
    def digest(self) -> bytes:
        return hashlib.blake2b(self.x.tobytes() + self.y.tobytes(), digest_size=24).digest()

    def floats(self, x: Floats) -> Floats:
        return np.interp(x, self.x, self.y)

    def box(self, args: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        [(lo, hi)] = args
        (low, high), (other_low, other_high) = self.bracket(lo), self.bracket(hi)
        low, high = np.minimum(low, other_low), np.maximum(high, other_high)
        first, stop = np.searchsorted(self.x, lo), np.searchsorted(self.x, hi)
        for k in np.flatnonzero(first < stop):
            inside = self.y[first[k] : stop[k]]
            low[k], high[k] = min(low[k], inside.min()), max(high[k], inside.max())
        return low, high

    def bracket(self, x: Floats) -> tuple[Floats, Floats]:
        """Floats on either side of the value at each point; equal at a node."""
        x = np.clip(x, self.x[0], self.x[-1])
        k = np.minimum(np.searchsorted(self.x, x, "right"), len(self.x) - 1)
        x0, x1, y0, y1 = self.x[k - 1], self.x[k], self.y[k - 1], self.y[k]
        rise = (x - x0) / (x1 - x0) * (y1 - y0)
        value = np.where(x == x1, y1, y0 + rise)
        # Five roundings in the rise, two in the sums, and underflow.
        error = 8 * U * np.abs(y1 - y0) + 4 * U * np.abs(value) + TINY
        error[(x == x0) | (x == x1)] = 0
        least, most = np.minimum(y0, y1), np.maximum(y0, y1)
        return np.maximum(value - error, least), np.minimum(value + error, most)

    def segments(self, lo: arb, hi: arb) -> range:
        """The segments that [lo, hi] meets. Segment k ends at node k; the outer two are flat."""
        first = int(np.searchsorted(self.x, round_down(lo), "right"))
        return range(first, max(first, int(np.searchsorted(self.x, round_up(hi)))) + 1)

    def line(self, segment: int, x: arb_series) -> arb_series:
        """The series of one segment, continued as a straight line."""
        if segment in (0, len(self.x)):
            return arb_series([float(self.y[-1 if segment else 0])], prec=x.prec)
        return self.chord(segment - 1, segment, x)

    def chord(self, first: int, last: int, x: arb_series) -> arb_series:
        """The series of the line through two nodes."""
        x0, x1, y0, y1 = (arb(float(v[k])) for v in (self.x, self.y) for k in (first, last))
        return y0 + (x - x0) * ((y1 - y0) / (x1 - x0))

    def sag(self, first: int, last: int) -> float:
        """A bound on the distance from that line, between those nodes."""
        run, rise = (v[first : last + 1] - v[first] for v in (self.x, self.y))
        largest = np.abs(rise - run / run[-1] * rise[-1]).max()
        return float(largest + 16 * U * np.abs(rise).max() + TINY)

    @np.errstate(over="ignore")
    def steepest(self, first: int, last: int) -> float:
        """A bound on the slopes of the segments from first to last."""
        nodes = slice(max(first - 1, 0), last + 1)
        slopes = np.abs(np.diff(self.y[nodes]) / np.diff(self.x[nodes]))
        return float(slopes.max(initial=0) * (1 + 8 * U) + TINY)

    def series(self, x: arb_series) -> arb_series:
        met = self.segments(x[0], x[0])
        at_node = met[0] > 0 and not x[0] > float(self.x[met[0] - 1])
        if len(met) > 1 or (at_node and x.prec > 1):
            return not_smooth(x.prec)
        return self.line(met[0], x)
