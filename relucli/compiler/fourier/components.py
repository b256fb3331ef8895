"""A Fourier sum as a sum of one-input functions, each of a folded coordinate.

The terms along a direction e make a periodic g(e·x). If g is even about a point, it is a function
of u = triangle(e·x + φ) alone, however many periods the cube holds. Any other g is the sum of two
even functions with different axes, since

    a·cos 2πnt + b·sin 2πnt = (a − β·cos 2πnδ)·cos 2πnt + β·cos 2πn(t − δ),   β = b / sin 2πnδ.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.core.expression.fourier import FourierSum

SPARSE = 16  # j terms share a block if one multiple in min(j, SPARSE) is among them
AXES_TRIED = 64
OFFSETS = np.arange(1, AXES_TRIED + 1) * (np.sqrt(5) - 1) / 2 % 1 / 4  # no n makes all of them bad
PHASE_STEPS = 2**48  # phases are rounded to this grid, so that 0 and ¼ come out exactly


@dataclass(frozen=True, eq=False)
class Component:
    """shape(u/2) at u = triangle(k·x + phase); or, with no phase, shape(u) at the input u = k·x."""

    k: Ints
    phase: Fraction | None  # in [0, ½)
    shape: FourierSum  # of one input

    def __call__(self, u: Floats) -> Floats:
        return self.shape(u if self.phase is None else u / 2)

    @property
    def is_cosine(self) -> bool:
        """Whether it is a multiple of cos πu or, with no phase, of cos 2πu."""
        return self.shape.k.tolist() == [[1]] and not self.shape.sin.any()


def split_components(f: FourierSum) -> list[Component]:
    """Components that add up to f less its constant."""
    components: list[Component] = []
    for direction, n, cos, sin in f.rays:
        while len(n):  # take the longest dense run of the lowest multiples
            common = np.gcd.accumulate(n)
            count = np.arange(1, len(n) + 1)
            end = count[n // common <= count * np.minimum(count, SPARSE)][-1]
            unit = common[end - 1]
            components += _ridge_components(direction * unit, n[:end] // unit, cos[:end], sin[:end])
            n, cos, sin = n[end:], cos[end:], sin[end:]
    return [component for component in components if len(component.shape.k)]


def _ridge_components(k: Ints, n: Ints, cos: Floats, sin: Floats) -> Iterator[Component]:
    if len(n) > 1 and not sin.any():
        yield _even_component(k, n, cos, 0.0)
        return
    if np.abs(k).sum() == 1:  # a single period needs no fold
        yield Component(k, None, FourierSum(n, cos, sin))
        return
    coefficients = cos - 1j * sin  # g(t) = Re Σ c·e^(2πint)
    strongest = np.argmax(np.abs(coefficients))
    crests = np.arange(min(n[strongest], AXES_TRIED)) / 2
    axes = (crests - np.angle(coefficients[strongest]) / (2 * np.pi)) / n[strongest]
    centred = coefficients * np.exp(2j * np.pi * np.outer(axes, n))
    best = np.argmin(np.linalg.norm(centred.imag, axis=1))
    even, odd = centred[best].real, -centred[best].imag
    if len(n) > 1:
        angles = 2 * np.pi * np.outer(OFFSETS, n)
        second = odd / np.sin(angles)
        first = even - second * np.cos(angles)
        # The pieces that a function needs grow as the square root of its second derivative.
        pieces = sum(np.linalg.norm(each * n**2, axis=1) ** 0.5 for each in (first, second))
        choice = np.argmin(pieces)
        even = first[choice]
        yield _even_component(k, n, second[choice], axes[best] + OFFSETS[choice])
    yield _even_component(k, n, even, axes[best])


def _even_component(k: Ints, n: Ints, cos: Floats, axis: float) -> Component:
    """Σ cos·cos 2πn(k·x − axis). Moving the axis by half a period flips the odd terms."""
    halves, phase = divmod(Fraction(round(-axis * PHASE_STEPS), PHASE_STEPS), Fraction(1, 2))
    return Component(k, phase, FourierSum(n, np.where(n * halves % 2, -cos, cos), np.zeros(len(n))))
