"""Linear forms with error terms: how the proof by blocks follows values from block to block.

A *symbol* is a number of one run: a rounded input, or the sum of a block's taps so far.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from relucli.core.arithmetic.directed import U
from relucli.errors import Undecided
from relucli.kernel.rounding import LARGEST_MAGNITUDE, UNDERFLOW, up


@dataclass(slots=True, eq=False)
class Form:
    """A number that is within `noise` of constant + Σ weights[s]·(symbol s), in every run."""

    weights: dict[int, float] = field(default_factory=dict)
    constant: float = 0.0
    noise: float = 0.0
    rounding: float = 0.0  # about how much of the noise is due to float arithmetic
    size: float = 0.0  # bounds the sum of the terms' magnitudes, and so our own rounding

    def add_rounding(self, rounding: float) -> None:
        self.noise = up(self.noise + rounding)
        self.rounding += rounding


def combination(terms: Sequence[tuple[float, Form]], constant: float = 0.0) -> Form:
    """constant + Σ factor·form. It also holds if each number given has been rounded twice."""
    weights: dict[int, float] = {}
    size, noise, rounding = abs(constant), 0.0, 0.0
    for factor, form in terms:
        for symbol, weight in form.weights.items():
            weights[symbol] = weights.get(symbol, 0.0) + factor * weight
        magnitude = abs(factor) + UNDERFLOW  # rounding the factor may have underflowed
        constant += factor * form.constant
        size += magnitude * form.size
        noise += magnitude * form.noise
        rounding += magnitude * form.rounding
    result = Form({s: w for s, w in weights.items() if w}, constant, noise, rounding, up(size))
    result.add_rounding((len(terms) + 3) * U * size + UNDERFLOW * LARGEST_MAGNITUDE)
    return result


class Symbols:
    """The range of each symbol."""

    def __init__(self, count: int) -> None:
        self.centres, self.radii = [0.0] * count, [0.0] * count

    def set(self, symbol: int, low: float, high: float) -> None:
        if not -LARGEST_MAGNITUDE <= low <= high <= LARGEST_MAGNITUDE:
            raise Undecided("a value inside the network may overflow")
        centre = self.centres[symbol] = low / 2 + high / 2
        self.radii[symbol] = math.nextafter(max(high - centre, centre - low), math.inf)

    def measure(self, form: Form) -> tuple[float, float]:
        """(centre, radius) of the form. Its size is refreshed, as terms may have cancelled."""
        centre, offsets, spread = form.constant, abs(form.constant), 0.0
        for symbol, weight in form.weights.items():
            offset = weight * self.centres[symbol]
            centre += offset
            offsets += abs(offset)
            spread += abs(weight) * self.radii[symbol]
        form.size = up(offsets + spread)
        # The spread is not inflated as the noise is, or a wire that touches 0 would seem to dip.
        rounding = (len(form.weights) + 2) * U * form.size if form.weights else 0.0
        return centre, spread + up(form.noise + rounding)
