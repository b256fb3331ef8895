"""The distance between waves and Fourier terms that share a direction, over one period."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise

import numpy as np
from flint import acb, arb

from relucli.arrays import subdivide
from relucli.core.arithmetic.arb_tools import to_ball
from relucli.core.claim.hints import T
from relucli.core.expression.fourier import FourierSum
from relucli.core.expression.harmonics import Harmonics, within
from relucli.core.expression.node import Expr, apply
from relucli.errors import Undecided
from relucli.guess.floats import function_of
from relucli.kernel.fourier.gram import squared_distance
from relucli.kernel.fourier.values import values_at
from relucli.kernel.fourier.waves import UNIT, Outline, Wave, outline
from relucli.kernel.one_input.enclosure import enclose
from relucli.kernel.one_input.prove import slack_for
from relucli.kernel.rounding import dot_up, up
from relucli.progress import announce

MERGED_PIECES = 200_000  # past this, waves with different periods are bounded one period at a time
MOST_LISTED = 2**25  # pieces, with repeats, of waves that are compared with an expression
ENCLOSED_PERIODS = 4096  # a faster term is only bounded by its amplitude, if the waves are coarser


def root(square: arb) -> arb:
    """√ of a quantity that is known not to be negative."""
    return square.lower().max(0).sqrt().union(square.upper().max(0).sqrt())


@dataclass
class Ridge:
    """The function Σ weight·wave − Σ harmonics of t = direction·x."""

    waves: list[tuple[Fraction, Wave]] = field(default_factory=list)
    harmonics: dict[int, acb] = field(default_factory=dict)  # as `Harmonics` reads them

    @property
    def multiple(self) -> int:
        """The waves have period 1/multiple."""
        return math.gcd(*(wave.multiple for _, wave in self.waves))

    @property
    def pieces(self) -> int:
        multiple = self.multiple
        return sum(wave.pieces * (wave.multiple // multiple) for _, wave in self.waves)

    def moments(self) -> tuple[arb, arb]:
        """Balls around its mean and its variance."""
        if all(wave.is_riesz for _, wave in self.waves):
            return self._by_gram()
        parts = [part._by_cells() for part in self._listable_parts()]
        mean, spread = (sum(each, arb(0)) for each in zip(*parts, strict=True))
        if len(parts) > 1:  # only the triangle inequality joins them
            spread = spread.union(0)
        return mean, spread * spread

    def extent(self, slack: float) -> arb:
        """A ball around all its values."""
        return sum((part._extent(slack) for part in self._listable_parts()), arb(0))

    def _by_gram(self) -> tuple[arb, arb]:
        mean, riesz = arb(0), []
        for weight, wave in self.waves:
            half, (sine, sign) = to_ball(weight) / 2, wave.riesz
            mean += half
            riesz.append((wave.multiple, sine, sign * half))
        fourier = [
            term
            for n, c in self.harmonics.items()
            for term in ((n, False, c.real), (n, True, -c.imag))
        ]
        return mean, squared_distance(riesz, [term for term in fourier if not term[2].is_zero()])

    def _listable_parts(self) -> list["Ridge"]:
        """Itself, or parts that add up to it and whose pieces are few enough to list."""
        if self.pieces <= MERGED_PIECES:
            return [self]
        parts: dict[int, Ridge] = defaultdict(Ridge)
        for weight, wave in self.waves:
            parts[wave.multiple].waves.append((weight, wave))
        multiples = sorted(parts, reverse=True)
        for n, c in self.harmonics.items():
            parts[next((m for m in multiples if n % m == 0), multiples[0])].harmonics[n] = c
        return list(parts.values())

    def _shared_harmonics(self, fastest: float = math.inf) -> dict[int, acb]:
        """The harmonics that have the waves' period, counted in that period."""
        multiple = self.multiple
        return {
            n // multiple: c
            for n, c in self.harmonics.items()
            if multiple and n % multiple == 0 and n // multiple <= fastest
        }

    def _by_cells(self) -> tuple[arb, arb]:
        """The mean and the standard deviation. Other harmonics are orthogonal to the waves."""
        polyline = outline(self.waves, self.multiple)
        mean, square = _integrals(polyline)
        energy = sum(((c * c.conjugate()).real for c in self.harmonics.values()), arb(0)) / 2
        shared = _product(polyline, Harmonics(self._shared_harmonics().items()))
        variance = square - mean * mean - 2 * shared + energy
        return mean + within(polyline.slack), root(variance) + within(polyline.slack)

    def _extent(self, slack: float) -> arb:
        multiple = self.multiple
        polyline = outline(self.waves, multiple)
        shared = self._shared_harmonics(max(ENCLOSED_PERIODS, len(polyline.x)))
        enclosed = {n * multiple: complex(c) for n, c in shared.items()}
        left_out = (abs(c - acb(enclosed.get(n, 0))) for n, c in self.harmonics.items())
        margin = sum(left_out, arb(polyline.slack))
        low, high = polyline.y, polyline.y
        if shared:
            c = np.array(list(enclosed.values()))
            f = apply(FourierSum(np.array(list(shared)), c.real, -c.imag), T)
            low, high, _ = enclose(f, UNIT, slack).gap(polyline.x, polyline.y)
        return arb(float(low.min())).union(float(high.max())) + within(margin)


def rms_to_function(waves: list[tuple[Fraction, Wave]], f: Expr, eps: float) -> arb:
    """A ball around the L² norm of Σ weight·wave − f, for waves and any f of a single input.

    A fine polyline Q through f stands in for it: ‖waves − Q‖ has a closed form, and the enclosure
    bounds Q − f cell by cell.
    """
    if sum(wave.pieces * wave.multiple for _, wave in waves) > MOST_LISTED:
        raise Undecided(
            f"the terms have over {MOST_LISTED:,} pieces, too many to compare with an expression; "
            "try a larger --eps, or --method auto"
        )
    enclosure = enclose(f, UNIT, slack_for(eps))
    x = np.union1d(enclosure.edges, np.linspace(0, 1, 1025))
    while True:
        y = np.broadcast_to(function_of(f)(x), x.shape)
        low, high, _ = enclosure.gap(x, y)
        miss = up(np.sqrt(dot_up(np.diff(x), up(np.maximum(-low, high) ** 2))))
        if not miss > 3 * enclosure.slack or len(x) > MOST_LISTED // 64:
            break
        x = subdivide(x, 4)
    error = outline(waves, 1) + Outline(x, -y, miss)
    # The mean square of a line from a to b is ((a + b)² + a² + b²)/6: no terms cancel.
    a, b = error.y[:-1], error.y[1:]
    rms = math.sqrt(np.sum(np.diff(error.x) * ((a + b) ** 2 + a * a + b * b)) / 6)
    return rms + within(up(2.0**-26 * rms + error.slack))


def _integrals(polyline: Outline) -> tuple[arb, arb]:
    """∫P and ∫P² over [0, 1]."""
    total, square = arb(0), arb(0)
    for (x0, y0), (x1, y1) in pairwise(_nodes(polyline)):
        width, both = x1 - x0, y0 + y1
        total += width * both
        square += width * (both * both - y0 * y1)
    return total / 2, square / 3


def _nodes(polyline: Outline) -> Iterator[tuple[arb, arb]]:
    return zip(map(arb, polyline.x.tolist()), map(arb, polyline.y.tolist()), strict=True)


def _product(polyline: Outline, g: Harmonics) -> arb:
    """∫P·g over [0, 1]. With periodic G″ = g it is (P(1) − P(0))·G′(0) − Σ slope·ΔG."""
    total = (arb(polyline.y[-1]) - arb(polyline.y[0])) * g.antiderivative(arb(0))
    nodes = zip(
        _nodes(polyline), values_at(g.antiderivative.antiderivative, polyline.x), strict=True
    )
    for cell, (((x0, y0), before), ((x1, y1), after)) in enumerate(pairwise(nodes)):
        if cell % 4096 == 4095:
            announce(f"integrating piece {cell:,} of {len(polyline.x):,}")
        total -= (y1 - y0) / (x1 - x0) * (after - before)
    return total
