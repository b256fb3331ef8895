"""What the assembler must know about each block's network before it lays them out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from relucli.arrays import Floats, subdivide
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr
from relucli.core.network import Layer, Tapped
from relucli.guess.break_points import break_points
from relucli.guess.floats import function_of
from relucli.kernel import Affine, BoundedSteps

# The proof counts a wire's rounding once more for each part in a row whose line it carries.
LONGEST_CHAIN = 3

Margins = Sequence[tuple[float, float]]  # by how much each argument may pass the ends of its span


@dataclass(frozen=True, eq=False)
class Part:
    """A block whose value is offset + slope·t + Σ taps·activations at t = argument."""

    tapped: Tapped
    argument: Affine
    slope: float = 0.0
    # The range of the value with the taps of the first 1, 2, ... layers, in floats.
    ranges: tuple[tuple[float, float], ...] = ()

    @property
    def sizes(self) -> list[int]:
        return [layer.size for layer in self.tapped.hidden]

    @property
    def depth(self) -> int:
        return len(self.tapped.hidden)

    @property
    def reads(self) -> Mapping[int, float]:
        return self.argument.weights if self.depth or self.slope else {}

    @property
    def first_tap(self) -> int:
        return next((j for j, taps in enumerate(self.tapped.taps) if taps.any()), self.depth)


def parts_of(
    program: BoundedSteps, networks: Sequence[Tapped], margins: Margins | None, share_lines: bool
) -> list[Part]:
    """With `share_lines`, neurons that only add a linear term are left to the wires.

    Without `margins`, each argument is taken to have its worst error at both ends.
    """
    errors, parts = [0.0] * program.inputs, list[Part]()
    chains = [0] * program.inputs  # for each value, the parts in a row that share their lines
    measured: dict[tuple, tuple[Part, float]] = {}
    for step, tapped, argument, span in zip(
        program.steps, networks, program.arguments, program.spans, strict=True
    ):
        argument_error = sum(
            abs(weight) * errors[value] for value, weight in argument.weights.items()
        )
        margin = (argument_error, argument_error)
        if margins:
            below, above = (min(1.5 * each, argument_error) for each in margins[len(parts)])
            margin = below, above
        chain = max((chains[value] for value in argument.weights), default=0)
        shares = share_lines and chain < LONGEST_CHAIN
        key = (
            step.function,
            span,
            argument_error,
            margin,
            shares,
            tapped.offset,
            *(array.tobytes() for array in tapped.arrays),
        )
        if key not in measured:
            part = Part(tapped, argument)
            part = _without_line(part, span) if shares and part.depth else part
            measured[key] = _measure_part(part, step.function, span, argument_error, margin)
        part, error = measured[key]
        parts.append(replace(part, argument=argument))
        errors.append(error)
        chains.append(chain + 1 if part.slope else 0)
    return parts


def _without_line(part: Part, span: Interval) -> Part:
    (first, *later), (taps, *later_taps) = part.tapped.hidden, part.tapped.taps
    ends = first(np.array(span.outer)[:, None])
    linear = ends.min(0) >= -1e-12 * np.abs(ends).max(0)
    if later:
        linear &= ~later[0].weight.any(0)
    kept = np.flatnonzero(~linear & (bool(later) | (taps != 0)))
    if later and (linear.all() or not any(each.any() for each in later_taps)):
        return part
    hidden = [Layer(first.weight[kept], first.bias[kept]), *later] if len(kept) else []
    if later:
        hidden[1] = Layer(later[0].weight[:, kept], later[0].bias)
    offset = part.tapped.offset + float(taps[linear] @ first.bias[linear])
    tapped = Tapped(tuple(hidden), (taps[kept], *later_taps)[: len(hidden)], offset)
    return Part(tapped, part.argument, float(taps[linear] @ first.weight[linear, 0]))


@np.errstate(all="ignore")
def _measure_part(
    part: Part, function: Expr, span: Interval, argument_error: float, margin: tuple[float, float]
) -> tuple[Part, float]:
    """The part with its ranges, and about the error that the proof will find for it."""
    lo, hi = span.outer
    x = break_points(part.tapped.hidden, lo - margin[0], hi + margin[1])
    x = subdivide(x, max(2, 32 // len(x)))
    sums = _sums(part, x)
    inside = np.clip(x, *span.inner)
    own = np.nan_to_num(np.interp(inside, x, sums[-1]) - function_of(function)(inside), posinf=0)
    wide = np.diff(x) > 1e-9 * (hi - lo)
    steepest = np.abs(np.diff(sums[-1]) / np.diff(x))[wide].max(initial=0)
    drift = min(steepest * argument_error, 4 * (np.ptp(sums[-1]) + np.abs(own).max()))
    ranges = tuple((float(each.min()), float(each.max())) for each in sums)
    return replace(part, ranges=ranges), float(1.25 * np.abs(own).max() + drift)


def _sums(part: Part, x: Floats) -> list[Floats]:
    rows, sums = x[:, None], [part.tapped.offset + part.slope * x]
    for layer, taps in zip(part.tapped.hidden, part.tapped.taps, strict=True):
        rows = np.maximum(layer(rows), 0)
        sums.append(sums[-1] + rows @ taps)
    return sums[1:] or sums
