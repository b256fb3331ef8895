"""The range of each value of a layered program with any activations, in exact arithmetic.

Each activation lies between two affine functions of its arguments. Putting these in place of the
activations, from the last to the first, bounds a value by an affine function of the inputs. This
back-substitution is known as CROWN or DeepPoly. It only ever narrows what intervals give.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.core.arithmetic.directed import TINY, U
from relucli.core.arithmetic.lines import box_lines
from relucli.core.arithmetic.ranges import box_range
from relucli.core.expression.node import Expr
from relucli.core.network import Layer
from relucli.guess.hulls import middle_slopes
from relucli.kernel.boxes.hull import largest_by_halving
from relucli.kernel.boxes.zonotopes import HELD, middle_and_radius
from relucli.kernel.rounding import above, below, up

PIECES = 12  # of its argument's range, on each of which an activation is enclosed by itself
NEAR_ZERO = (-(2.0**-12), 0, 2.0**-12)  # further edges; a kink at 0 spoils only the cell around it
MOST_BOXES, CUTS_AT_ONCE = 256, 32
# Work is counted in multiplications. Past MOST_WORK only the wanted values are narrowed, and past
# twice that, none.
MOST_WORK, HALVING_WORK = 10**11, 10**10
STAGE_WORK, ENTRY_WORK, ACTIVATION_WORK = 10**6, 100, 10**5
Ends = Mapping[str, tuple[Floats, Floats]]


class Linear(NamedTuple):
    """values[ids] = layer(values[sources]).

    Each exact coefficient is within `radius` of a number that rounds to the layer's.
    """

    ids: Ints
    sources: Ints
    layer: Layer
    radius: float = 0.0


class Activation(NamedTuple):
    """values[ids] = formula, entry by entry. Its variables stand for values, or for constants."""

    ids: Ints
    formula: Expr
    reads: Mapping[str, Ints]
    constants: Ends  # the floats on either side of each


class _Side(NamedTuple):
    """The affine function offset + Σ slopes[k]·(argument k), for each [entry, box]."""

    slopes: Floats
    offset: Floats


def value_ranges(
    stages: Sequence[Linear | Activation], box: Floats, wanted: Ints
) -> tuple[Floats, Floats]:
    """Bounds on the `wanted` values over a box (lo, hi), which is halved as far as work allows.

    The inputs are the first values. A bound is NaN unless a real value is proved.
    """

    def bound(lo: Floats, hi: Floats) -> Floats:
        found = Substitution(stages, lo, hi, wanted)
        work.append(found.work)
        return np.r_[-found.low[wanted], found.high[wanted]].T

    work: list[int] = []
    lo, hi = box[:, None]
    largest = bound(lo, hi)
    most = min(MOST_BOXES, HALVING_WORK // (2 * work[0] + 1))
    if most.bit_length() > lo.size / 4:  # or else too few of the inputs could be cut
        with np.errstate(all="ignore"):
            influence = np.nan_to_num(1 / (hi[0] - lo[0]), posinf=0)
            largest = largest_by_halving(bound, lo, hi, largest, influence, most, CUTS_AT_ONCE)
    negated, high = np.split(largest.max(axis=0), 2)
    return -negated, high


class Substitution:
    """`low` and `high` [value, box] bound every value on each box, a row of lo and hi.

    A stage reads only inputs and values of earlier stages.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, stages: Sequence[Linear | Activation], lo: Floats, hi: Floats, wanted: Ints
    ) -> None:
        self.inputs, self.work = lo.shape[1], 0
        count = max([self.inputs, *(int(stage.ids.max()) + 1 for stage in stages)])
        self.low, self.high = np.full((2, count, len(lo)), np.nan)
        self.low[: self.inputs], self.high[: self.inputs] = lo.T, hi.T
        reads = [ids for s in stages if isinstance(s, Activation) for ids in s.reads.values()]
        is_wanted, is_argument = np.zeros((2, count), bool)
        is_wanted[wanted] = True
        for ids in reads:
            is_argument[ids] = True
        summed = sum(len(stage.sources) for stage in stages if isinstance(stage, Linear))
        # No sum below has more terms than this, and so `slack` covers its rounding.
        self._terms = 2 * count + sum(map(len, reads)) + summed + 8 * len(stages) + 16
        self._slack = 4 * self._terms * U
        # Each stage so far, with its two sides if it has any, and a bound on the rounding of
        # substituting it, for each [entry, box] and a factor of 1.
        self._done: list[tuple[Linear | Activation, Sequence[_Side], Floats]] = []
        self._row_work, self._total_size = 0, self._size(np.arange(self.inputs)).sum(0)
        for stage in stages:
            if isinstance(stage, Linear):
                self._add_linear(stage)
            else:
                self._add_activation(stage)
            self._total_size += self._size(stage.ids).sum(0)
            # Intervals lose nothing in a function of one value, or in a sum of inputs.
            if len(self._done) > 1 and (isinstance(stage, Linear) or len(stage.reads) > 1):
                self._narrow(stage.ids[is_wanted[stage.ids]], 2 * MOST_WORK)
                self._narrow(stage.ids[is_argument[stage.ids] & ~is_wanted[stage.ids]], MOST_WORK)

    def _size(self, ids: Ints) -> Floats:
        return np.maximum(-self.low[ids], self.high[ids])

    def _add_linear(self, stage: Linear) -> None:
        weight, bias = stage.layer.weight, stage.layer.bias[:, None]
        low, high, size = (
            self.low[stage.sources],
            self.high[stage.sources],
            self._size(stage.sources),
        )
        inexact = up(stage.radius * (1 + size.sum(0))) if stage.radius else 0.0
        signed = np.c_[np.maximum(weight, 0), np.maximum(-weight, 0)]
        self.high[stage.ids] = _largest_sum(signed, np.r_[high, -low], bias, inexact)
        self.low[stage.ids] = -_largest_sum(signed, np.r_[-low, high], -bias, inexact)
        error = up(self._slack * (np.abs(weight) @ size + np.abs(bias)) + inexact)
        self._done.append((stage, (), error))
        self._row_work += weight.size + ENTRY_WORK * len(stage.ids)
        self.work += ENTRY_WORK * weight.size

    def _add_activation(self, stage: Activation) -> None:
        box = {name: (self.low[ids], self.high[ids]) for name, ids in stage.reads.items()}
        fixed = {name: (lo[:, None], hi[:, None]) for name, (lo, hi) in stage.constants.items()}
        [(low, high)] = box_range([stage.formula], box | fixed)
        sides = (_sides_by_pieces if len(box) == 1 else _parallel_sides)(stage.formula, box, fixed)
        sizes = np.array([self._size(ids) for ids in stage.reads.values()])
        # Where the end of the range is the better bound at the middle, it is taken instead.
        middles = np.array([lo / 2 + hi / 2 for lo, hi in box.values()])
        error = np.zeros(sizes.shape[1:])
        for k, (sign, end) in enumerate(((-1, low), (1, high))):
            slopes, offset = sides[k]
            is_better = sign * ((slopes * middles).sum(0) + offset) <= sign * end
            sides[k] = _Side(np.where(is_better, slopes, 0), np.where(is_better, offset, end))
            error += (np.abs(sides[k].slopes) * sizes).sum(0) + np.abs(sides[k].offset)
        self.low[stage.ids], self.high[stage.ids] = low, high
        self._done.append((stage, sides, up(self._slack * error)))
        self._row_work += 4 * ENTRY_WORK * len(stage.ids)
        self.work += ACTIVATION_WORK * (len(stage.ids) + 16)

    def _narrow(self, ids: Ints, most_work: int) -> None:
        step = max(1, HELD // (2 * self.low.size))
        for at in range(0, len(ids), step):
            if self.work > most_work:
                return
            part = ids[at : at + step]
            negated, high = np.split(self._upper_bounds(part), 2)
            self.low[part] = np.where(-negated > self.low[part], -negated, self.low[part])
            self.high[part] = np.where(high < self.high[part], high, self.high[part])
            self.work += 2 * len(part) * self._row_work + STAGE_WORK * len(self._done)

    def _upper_bounds(self, ids: Ints) -> Floats:
        """[row, box]: first on minus each of these values, then on the values.

        Throughout, a row is at most total + rounding + Σ factors[value]·value.
        """
        count, boxes = self.low.shape
        factors = np.zeros((count, boxes, 2 * len(ids)))
        factors[np.r_[ids, ids], :, np.arange(2 * len(ids))] = np.repeat([[-1], [1]], len(ids), 0)
        total, rounding = np.zeros((2, *factors.shape[1:]))
        for stage, sides, error in reversed(self._done):
            own = factors[stage.ids]
            if not own.any():
                continue
            rounding += _weighted(np.abs(own), error)
            if isinstance(stage, Linear):
                total += np.tensordot(stage.layer.bias, own, 1)
                _add_at(factors, stage.sources, np.tensordot(stage.layer.weight.T, own, 1))
                continue
            (lower, upper), falls, rises = sides, np.minimum(own, 0), np.maximum(own, 0)
            total += _weighted(falls, lower.offset) + _weighted(rises, upper.offset)
            for k, sources in enumerate(stage.reads.values()):
                change = falls * lower.slopes[k, :, :, None] + rises * upper.slopes[k, :, :, None]
                _add_at(factors, sources, change)
        own, inputs = factors[: self.inputs], np.arange(self.inputs)
        total += _weighted(np.minimum(own, 0), self.low[inputs])
        total += _weighted(np.maximum(own, 0), self.high[inputs])
        rounding += _weighted(np.abs(own), up(self._slack * self._size(inputs)))
        underflow = 4 * self._terms * TINY * (1 + self._total_size[:, None])
        bounds = above(total, up(rounding * (1 + self._slack) + underflow))
        return np.where(np.isfinite(total), bounds, np.inf).T


def _weighted(factors: Floats, values: Floats) -> Floats:
    return np.einsum("ebr,eb->br", factors, values)


def _add_at(array: Floats, ids: Ints, change: Floats) -> None:
    if len(np.unique(ids)) == len(ids):
        array[ids] += change  # many times faster
    else:
        np.add.at(array, ids, change)


def _largest_sum(weights: Floats, highs: Floats, bias: Floats, margin: Floats | float) -> Floats:
    """At least weights·highs + bias + margin, for weights >= 0. A weight of 0 ignores its term.

    The rounding is relative to these terms, so a sum of squares is still at least 0. The margin
    is NaN if a term has no value and its weight may only have been rounded to 0.
    """
    is_used, finite = np.sign(weights), np.where(np.isfinite(highs), highs, 0)
    size = weights @ np.abs(finite) + np.abs(bias)
    error = 4 * (len(highs) + 4) * U * size + TINY * (is_used @ (finite != 0)) + margin
    total = weights @ finite + bias + error
    total = np.where((is_used @ np.isinf(highs) > 0) | ~np.isfinite(total), np.inf, total)
    return np.where((is_used @ np.isnan(highs) > 0) | np.isnan(margin), np.nan, total)


def _parallel_sides(formula: Expr, box: Ends, fixed: Ends) -> list[_Side]:
    """The formula's lower and upper side on each box."""
    ends = {**box, **fixed}
    [(value, gradient, remainder)] = box_lines([formula], ends)
    for k, (lo, hi) in enumerate(ends.values()):
        slope, (middle, radius) = gradient[..., k], middle_and_radius(lo, hi)
        if k < len(box):
            remainder = remainder + 4 * U * (np.abs(value) + np.abs(slope * middle))
            value = value - slope * middle
        else:
            remainder = remainder + np.abs(slope) * radius
    slopes = np.moveaxis(gradient, -1, 0)[: len(box)]
    return [_Side(slopes, below(value, up(remainder))), _Side(slopes, above(value, up(remainder)))]


def _sides_by_pieces(formula: Expr, box: Ends, fixed: Ends) -> list[_Side]:
    """For one argument. A line that is above both ends of each piece's upper side is above all."""
    [(name, (lo, hi))] = box.items()
    # Activations bend most near 0, so the edges crowd there.
    first, last = np.arcsinh(lo / 2), np.arcsinh(hi / 2)
    inner = 2 * np.sinh(np.linspace(first, last, PIECES, endpoint=False)[1:])
    near_zero = np.multiply.outer(NEAR_ZERO, np.ones_like(lo))
    edges = np.sort(np.clip(np.r_[[lo, hi], inner, near_zero], lo, hi), axis=0)
    x, sides = np.r_[edges[:-1], edges[1:]], []
    pieces = _parallel_sides(formula, {name: (edges[:-1], edges[1:])}, fixed)
    for sign, ([slopes], offsets) in zip((-1, 1), pieces, strict=True):
        slopes, offsets = sign * np.r_[slopes, slopes], sign * np.r_[offsets, offsets]
        slope = middle_slopes(x, slopes * x + offsets)
        rise = (slopes - slope) * x
        offset = above(rise + offsets, up(4 * U * (np.abs(rise) + np.abs(offsets)))).max(0)
        sides.append(_Side(sign * slope[None], sign * offset))
    return sides
