"""Where each block may be less accurate.

An output's tolerance grows with |f| under --rel-eps, and an argument may be further off where the
function that reads it is flat. The proof follows errors that are bounded by lines in the true value
(kernel/blocks/envelopes.py). So each value and argument gets such a line, from the outputs
backwards, and its error is measured in multiples of it. The budget then counts as it does for
uniform errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.blocks.known_blocks import is_polyline
from relucli.compiler.blocks.program import Program
from relucli.core.claim.claim import Claim
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, terms_of
from relucli.guess.floats import function_of
from relucli.guess.grading import nodes_to_the_ends
from relucli.guess.ridges import is_squared_line
from relucli.kernel import Affine, BoundedSteps, least_sizes

MOST_BLOCKS = 96  # more blocks are mostly alike, and share their searches only if they are uniform
NODES = 256
LEAST_GAIN = 1.2  # in the pieces of a sum's blocks; less does not pay for a looser proof
LEAST_WIDENING = 2  # of a block's tolerance over its range, for the same reason
# Squarers are so small that a search with a ramp beats them only when it saves many pieces,
# which takes a relative tolerance.
SQUARE_WIDENING, SQUARE_GAIN = 30, 0.4
RUN = 2.5  # in tolerances: about how far the first piece of a fit climbs from a cusp
SLOPE_RATIO = 2**0.25  # between the slopes that are tried
MOST_WIDENING = 2.0**60  # past the digits of any dtype


@dataclass(frozen=True)
class Ramp:
    """The factor by which an error may grow with the value v. It is 1 at the tightest place."""

    start: float = 0.0
    slope: float = 0.0

    def __call__(self, v: Floats) -> Floats:
        return 1 + np.maximum(self.slope * (v - self.start), 0)

    def map(self, scale: float, shift: float) -> "Ramp":
        """The same factors, for the value scale·v + shift."""
        return Ramp(scale * self.start + shift, self.slope / scale) if self.slope else self


FLAT = Ramp()


class BlockRamps(NamedTuple):
    argument: Ramp = FLAT
    value: Ramp = FLAT
    # By how much the block's network should reach past the ends of its span. Outside its own range
    # a network may be as steep as it is anywhere, which a ramp does not allow.
    margins: tuple[float, float] = (0.0, 0.0)

    def steepest(self, t: Floats, y: Floats) -> float:
        """The largest factor by which a polyline turns errors of t into errors of y."""
        wide = np.diff(t) > 1e-11 * np.abs(t[1:])  # a narrower cell shows only rounding
        factors = self.argument(t) / self.value(y)
        slopes = (np.abs(np.diff(y)) * np.maximum(factors[1:], factors[:-1]))[wide]
        return float(np.max(slopes / np.diff(t)[wide], initial=0))


class Ramps:
    """One for each block's value and argument, and for each output.

    `tolerances` are the outputs' at their tightest places. The `weights` say by how many multiples
    of its ramp an argument or output is off, for one multiple in each block that it reads.
    """

    @np.errstate(all="ignore")
    def __init__(self, program: Program, proved: BoundedSteps, claim: Claim) -> None:
        self.proved, count = proved, len(program.steps)
        self._may_slope = count <= MOST_BLOCKS
        self._curves = [
            _BlockSamples(step.function, span, bool(claim.rel_eps))
            for step, span in zip(program.steps, proved.spans, strict=True)
        ]
        self._limits = np.full((count, 2), np.inf)  # of each block's error, at its range's ends
        self.values, self.arguments = [FLAT] * count, [FLAT] * count
        self._margins = [(0.0, 0.0)] * count
        lines = list(map(proved.affine, program.outputs))
        ends = zip(lines, _output_tolerances(program, proved, claim), strict=True)
        levels, outputs = zip(*(self._fit(line, *each) for line, each in ends), strict=True)
        self.tolerances = np.array(levels)
        for k in reversed(range(count)) if self._may_slope else ():
            self._pass_back(k)
        self.argument_weights = list(map(self._weights, proved.arguments, self.arguments))
        self.output_weights = list(map(self._weights, lines, outputs))
        self.is_flat = all(each == FLAT for each in (*self.values, *self.arguments, *outputs))

    def of_block(self, k: int) -> BlockRamps:
        return BlockRamps(self.arguments[k], self.values[k], self._margins[k])

    def level(self, k: int) -> float:
        """About the least error of a block that would take a whole tolerance."""
        level = self._limits[k].min()
        return float(level if 0 < level < np.inf else self.tolerances.min())

    def _pass_back(self, k: int) -> None:
        curve, (low, high) = self._curves[k], self.proved.ranges[self.proved.inputs + k]
        (left, right), level = self._limits[k], self._limits[k].min()
        if not (0 < level < np.inf and low < high):
            return
        left, right = np.minimum([left, right], MOST_WIDENING * level)
        ramp = Ramp(low if left < right else high, (right - left) / level / (high - low))
        if max(left, right) >= level * curve.least_widening:
            self.values[k] = ramp
        ramp = self.values[k]
        if self._blocks_of(line := self.proved.arguments[k]):
            limit, self.arguments[k] = self._fit(line, *curve.argument_limits(level, ramp))
            if self.values[k] != FLAT or self.arguments[k] != FLAT:
                wanted = limit * self.arguments[k](np.array(curve.span.outer))
                self._margins[k] = curve.margins(wanted, level, ramp)

    def _blocks_of(self, line: Affine) -> dict[int, float]:
        inputs = self.proved.inputs
        return {index - inputs: w for index, w in line.weights.items() if index >= inputs and w}

    def _corner(self, line: Affine, sign: float) -> float:
        """The least value of a sum of independent terms, or with a negative sign the largest."""
        ranges = self.proved.ranges
        return line.constant + sum(w * ranges[j][w * sign < 0] for j, w in line.weights.items())

    def _rise(self, k: int, weight: float, slope: float, v: Floats) -> Floats:
        """What a block's value v adds to the ramp of a sum that reads it."""
        worst = self.proved.ranges[self.proved.inputs + k][weight * slope < 0]
        return np.abs(weight * slope * (v - worst))

    def _ends(self, k: int) -> Floats:
        return np.array(self.proved.ranges[self.proved.inputs + k])

    def _fit(self, line: Affine, t: Floats, limits: Floats) -> tuple[float, Ramp]:
        """(level, ramp) under these limits on a sum's error, that gives its blocks few pieces."""
        terms, level, ramp = self._blocks_of(line), float(limits.min()), FLAT
        if not self._may_slope:
            return level, ramp
        if terms and 0 < LEAST_WIDENING * level <= limits.max() < np.inf:
            sign = 1 if limits[-1] > limits[0] else -1
            start = self._corner(line, sign)
            distance = np.abs(t - start)
            widest = min(limits.max() / level, MOST_WIDENING)
            widenings = SLOPE_RATIO ** np.arange(np.log(64 * widest) / np.log(SLOPE_RATIO))
            slopes = widenings / distance.max()
            levels = np.min(limits / (1 + slopes[:, None] * distance), axis=1)
            gains = np.log(levels / level) / 2
            for k, weight in terms.items():
                rises = self._rise(k, weight, 1.0 * sign, self._curves[k].middles)
                gains += self._curves[k].gains(1 + slopes[:, None] * rises) / len(terms)
            best = int(np.nan_to_num(gains, nan=-np.inf).argmax())
            if gains[best] > np.log(LEAST_GAIN):
                level, ramp = float(levels[best]), Ramp(start, sign * float(slopes[best]))
        for k, weight in terms.items():
            limit = level / abs(weight) * (1 + self._rise(k, weight, ramp.slope, self._ends(k)))
            self._limits[k] = np.fmin(self._limits[k], limit)
        return level, ramp

    def _weights(self, line: Affine, ramp: Ramp) -> dict[int, float]:
        weights = {k: abs(weight) for k, weight in self._blocks_of(line).items()}
        for k, weight in self._blocks_of(line).items():
            if self.values[k] != FLAT:
                rise = self._rise(k, weight, ramp.slope, self._ends(k))
                weights[k] *= float(np.max(self.values[k](self._ends(k)) / (1 + rise)))
        return weights


def _output_tolerances(
    program: Program, proved: BoundedSteps, claim: Claim
) -> Sequence[tuple[Floats, Floats]]:
    """For each output, values and the tolerance at each, between which it is linear."""
    tolerances = [float(output.eps) for output in claim.outputs]
    if not claim.rel_eps:
        return [(np.zeros(1), np.array([eps])) for eps in tolerances]
    found, floors = [], least_sizes(program.steps, program.outputs, claim)
    ranges = proved.ranges_of(program.outputs)
    for eps, floor, (low, high) in zip(tolerances, floors, ranges, strict=True):
        sides = [(low, min(high, -floor)), (max(low, floor), high)]
        ends = [end for side in sides if side[0] <= side[1] for end in side]
        # An error is moved to one side by a constant, so there it must be uniform.
        f = np.array(ends if claim.side == "both" and ends else [floor])
        found.append((f, eps + float(claim.rel_eps) * np.abs(f)))
    return found


class _BlockSamples:
    """Samples of a block's function."""

    def __init__(self, function: Expr, span: Interval, is_relative: bool) -> None:
        self.function, self.span = function, span
        self.least_widening: float = LEAST_WIDENING
        self._worth = 1.0  # of a saving in its pieces
        if self._is_square():
            self.least_widening = SQUARE_WIDENING if is_relative else np.inf
            self._worth = SQUARE_GAIN * is_relative

    def _is_square(self) -> bool:
        terms = terms_of(self.function)[1]
        return len(terms) == 1 and is_squared_line(terms[0][1])

    @cached_property
    def _samples(self) -> tuple[Floats, Floats]:
        t = nodes_to_the_ends(*self.span.inner, NODES)
        y = function_of(self.function)(t)
        return t[np.isfinite(y)], y[np.isfinite(y)]

    @cached_property
    def middles(self) -> Floats:
        return self._samples[1][1:-1]

    @cached_property
    def _density(self) -> Floats:
        """The share of its linear pieces that lies at each of the `middles`."""
        t, y = self._samples
        bends = np.abs(np.diff(np.diff(y) / np.diff(t))) * (t[2:] - t[:-2])
        pieces = np.sqrt(bends) if not is_polyline(self.function) else np.abs(y[2:] - y[:-2])
        return pieces / pieces.sum()

    def gains(self, widenings: Floats) -> Floats:
        """The logarithm of the factor by which each row of widenings lowers its pieces."""
        return -np.log(widenings**-0.5 @ self._density) * self._worth

    def argument_limits(self, level: float, ramp: Ramp) -> tuple[Floats, Floats]:
        """Arguments, and how far each may be off before the value is off by level·ramp.

        That is the inverse of a slope, taken over a run so that a cusp does not make it 0.
        """
        t, y = self._samples
        if len(t) < 3:
            return np.zeros(1), np.array([np.inf])
        rises = np.abs(np.diff(y)) / (level * ramp(y[1:] / 2 + y[:-1] / 2))
        climb = np.r_[0, np.cumsum(rises + 1e-9 * np.diff(t) / np.ptp(t))]
        ahead, behind = (np.clip(climb + step, 0, climb[-1]) for step in (RUN, -RUN))
        over_run = (np.interp(ahead, climb, t) - np.interp(behind, climb, t)) / (ahead - behind)
        over_cell = 1 / np.gradient(climb, t)  # where the run is lost in the rounding of the climb
        return t, np.where(climb < 2.0**30, over_run, over_cell)

    def margins(self, wanted: Floats, level: float, ramp: Ramp) -> tuple[float, float]:
        """Those wanted past each end, where the function goes on as gently as it arrives."""
        ends = np.array(self.span.outer)
        wanted = np.fmin(wanted, np.ptp(ends) / 16)
        y = function_of(self.function)(ends + np.linspace(0, 1, 5)[:, None] * wanted * [-1, 1])
        left, right = wanted * np.all(np.abs(y - y[0]) <= 4 * level * ramp(y[0]), axis=0)
        return float(left), float(right)
