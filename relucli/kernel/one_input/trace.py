"""A network of one input as a polyline, with a proved bound on how far any run strays from it.

We run the network in float64 at its break points, and join those runs by straight lines. That
*reference* is itself a run of the network with small errors in each neuron: the rounding at the
nodes, and the ReLU's bend where a switch misses its node. So affine forms can bound its distance to
the exact run and to every float run, and the break points need not be right for that to hold.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relucli.arrays import Floats, Ints, subdivide
from relucli.core.network import Layer, Network, Tapped
from relucli.guess.break_points import break_points
from relucli.kernel.forms import MOST_TERMS, Forms, past_relu
from relucli.kernel.rounding import above, activations, below, input_error, step_error, up
from relucli.kernel.signs import sharpen
from relucli.kernel.verdict import Ranges
from relucli.progress import announce

GROUPS = 256  # runs of cells that share one deviation bound, at the least detail
CHUNK = 2**18  # numbers held for one layer at a time


@dataclass(frozen=True, eq=False)
class Trace:
    x: Floats  # nodes, from lo to hi
    y: Floats  # the reference's outputs there, [node, output]
    stray: Floats  # bounds |any run − reference| on each cell, argument error included
    rounding: Floats  # the part of it that is due to float arithmetic
    ranges: Ranges  # of the exact run
    run_ranges: Ranges  # of every run; a Tapped's layers end with the sum of the taps before them


@dataclass(frozen=True, eq=False)
class _Stack:
    """Layers in which the first `real[l]` neurons are ReLUs and the rest exact linear sums."""

    layers: tuple[Layer, ...]
    real: tuple[int, ...]
    first_noise: Floats | None
    rounds_output: bool

    @classmethod
    def of(cls, block: Network | Tapped, first_noise: Floats | None) -> "_Stack":
        real = (*(layer.size for layer in block.hidden), 0)
        if isinstance(block, Network):
            return cls(block.layers, real, first_noise, True)
        # One more neuron in each layer holds the sum of the taps so far.
        layers, total = [], np.zeros(1)
        for layer, tap in zip(block.hidden, block.taps, strict=True):
            weight = np.zeros((layer.size + 1, len(total)))
            weight[:-1, : layer.weight.shape[1]], weight[-1] = layer.weight, total
            layers.append(Layer(weight, np.r_[layer.bias, 0]))
            total = np.r_[tap, 1]
        return cls(
            (*layers, Layer(total[None], np.array([block.offset]))), real, first_noise, False
        )


class _Reference(NamedTuple):
    """One layer of the reference, as [group, neuron] arrays."""

    low: Floats  # of the pre-activations
    high: Floats
    error: Floats  # the rounding in them
    bend: Floats  # |ReLU of the joined pre-activations − the joined activations|


@np.errstate(all="ignore")
def trace(
    block: Network | Tapped,
    lo: float,
    hi: float,
    dtype: str,
    *,
    argument_error: float | Callable[[Floats], Floats] | None = None,
    first_noise: Floats | None = None,
    cells: int = 1,
    nodes: Sequence[Floats] = (),
    detail: int = 0,
) -> Trace:
    """Trace a network on [lo, hi], lo < hi, on at least about `cells` cells, cut at the `nodes`.

    By default a run's input is the true one rounded to `dtype`. A block of a larger network
    instead reads one that is off by `argument_error`, and each of its first pre-activations is off
    by `first_noise`, rounding included. That error may be a function, which bounds it on the cells
    between given nodes. More `detail` (0, 1, 2) tightens the rounding bound.
    """
    stack = _Stack.of(block, first_noise)
    if callable(argument_error):
        x = np.unique(np.clip(np.concatenate([[lo, hi], *nodes]), lo, hi))
        margin = argument_error(x)
        start, end = below(x[:-1], margin).min(), above(x[1:], margin).max()
    else:
        ends = np.abs([lo, hi])
        margin = input_error(ends, dtype) if argument_error is None else np.full(2, argument_error)
        start, end = below(lo, margin[0]), above(hi, margin[1])
    guessed = break_points(block.hidden, start, end)
    x = np.unique(np.r_[start, lo, hi, end, guessed[(start < guessed) & (guessed < end)]])
    x = subdivide(x, -(-max(cells, 4**detail * min(len(x) - 1, GROUPS)) // (len(x) - 1)))
    for each in nodes:
        x = np.union1d(x, each[(lo < each) & (each < hi)])
    y, exact, run, ranges, run_ranges = _sweep(stack, x, dtype, GROUPS * 16**detail)

    first, last = np.searchsorted(x, [lo, hi])
    inside = x[first : last + 1]
    if argument_error is None:
        moved = input_error(np.maximum(-inside[:-1], inside[1:]), dtype)
        ranges = sharpen(ranges, block.hidden, np.array([[lo], [hi]]))
    else:
        error = argument_error(inside) if callable(argument_error) else argument_error
        moved = np.full(last - first, error)
        ranges = sharpen(ranges, block.hidden, None)
    nearby = _cells_within(x, inside, moved)
    shift, run = _variation(x, y, moved, *nearby), _window_max(run, *nearby)
    stray = up(shift + np.maximum(run, exact[first:last]))
    rounding = stray if argument_error is None else np.maximum(run - _window_max(exact, *nearby), 0)
    return Trace(inside, y[first : last + 1], stray, rounding, ranges, run_ranges)


def _sweep(
    stack: _Stack, x: Floats, dtype: str, groups: int
) -> tuple[Floats, Floats, Floats, Ranges, Ranges]:
    """Outputs at the nodes; for the exact and the float runs, strays by cell, then ranges."""
    cells, width = len(x) - 1, max(layer.size for layer in stack.layers)
    terms = min(sum(layer.weight.shape[1] for layer in stack.layers), MOST_TERMS + width)
    widest = max(layer.weight.size for layer in stack.layers)
    held = max(widest, 1) if len(stack.layers) <= 2 else max(widest, width * terms)
    per_group = max(1, min(-(-cells // groups), CHUNK // width))
    step = per_group * max(1, min(CHUNK // (per_group * width), 4 * CHUNK // held))
    y = np.empty((len(x), stack.layers[-1].size))
    strays = np.empty((2, cells, y.shape[1]))
    lows = [[np.full(layer.size, np.inf) for layer in stack.layers] for _ in strays]
    highs = [[-low for low in each] for each in lows]
    for at in range(0, cells, step):
        announce(f"proving piece {at:,} of {cells:,}")
        nodes = x[at : at + step + 1]
        values, reference = _run_reference(stack, nodes, per_group)
        # Two chunks may round their common node differently.
        seam = np.abs(values[0] - y[at]) if at else 0.0
        y[at + (at > 0) : at + len(nodes)] = values[int(at > 0) :]
        for kind, arithmetic in enumerate((None, dtype)):
            reach = _deviations(stack, _extremes(nodes[:, None], per_group), reference, arithmetic)
            by_cell = np.repeat(reach[-1], per_group, axis=0)[: len(nodes) - 1]
            strays[kind, at : at + len(by_cell)] = up(by_cell + seam)
            for depth, (layer, radius) in enumerate(zip(reference, reach, strict=True)):
                low, high = below(layer.low, radius).min(0), above(layer.high, radius).max(0)
                lows[kind][depth] = np.minimum(lows[kind][depth], low)
                highs[kind][depth] = np.maximum(highs[kind][depth], high)

    def real(bounds: list[Floats]) -> tuple[Floats, ...]:
        return (*(each[:n] for each, n in zip(bounds[:-1], stack.real, strict=False)), bounds[-1])

    exact, run = Ranges(real(lows[0]), real(highs[0])), Ranges(tuple(lows[1]), tuple(highs[1]))
    return y, strays[0], strays[1], exact, run


def _by_group(reduce: np.ufunc, by_cell: Floats, per_group: int) -> Floats:
    return reduce.reduceat(by_cell, np.arange(0, len(by_cell), per_group), axis=0)


def _extremes(by_node: Floats, per_group: int) -> tuple[Floats, Floats]:
    low, high = (
        _by_group(pick, pick(by_node[:-1], by_node[1:]), per_group)
        for pick in (np.minimum, np.maximum)
    )
    return low, high


def _run_reference(stack: _Stack, x: Floats, per_group: int) -> tuple[Floats, list[_Reference]]:
    rows, reference = x[:, None], []
    low_in, high_in = _extremes(rows, per_group)
    for layer, real in zip(stack.layers, stack.real, strict=True):
        rows = layer(rows)
        low, high = _extremes(rows, per_group)
        # Between z0 < 0 < z1 the chord of ReLU lies above it by at most min(−z0, z1).
        crossing = np.minimum(-np.minimum(rows[:-1], rows[1:]), np.maximum(rows[:-1], rows[1:]))
        bend = np.maximum(_by_group(np.maximum, crossing, per_group), 0)
        bend[:, real:] = 0
        reference.append(_Reference(low, high, step_error(layer, low_in, high_in, "float64"), bend))
        floor = np.where(np.arange(layer.size) < real, 0, -np.inf)
        rows, low_in, high_in = (np.maximum(each, floor) for each in (rows, low, high))
    return rows, reference


def _deviations(
    stack: _Stack, inputs: tuple[Floats, Floats], reference: list[_Reference], dtype: str | None
) -> list[Floats]:
    """For each layer, bound |pre-activation − the reference's|. No dtype means the exact run."""
    low_in, high_in = inputs
    deviation, reach = Forms.box(np.zeros_like(low_in)), []
    for depth, (layer, real, known) in enumerate(
        zip(stack.layers, stack.real, reference, strict=True)
    ):
        noise, is_output = known.error.copy(), depth == len(stack.layers) - 1
        rounded = layer.size if is_output and stack.rounds_output else real
        if depth == 0 and stack.first_noise is not None:
            noise[:, :rounded] += stack.first_noise
        elif dtype:
            noise[:, :rounded] += step_error(layer, low_in, high_in, dtype)[:, :rounded]
        deviation = deviation.map(layer.weight, noise)
        reach.append(deviation.radius)
        # The exact sums past `real` are read by no rounded neuron, so their range is not needed.
        low_in, high_in = activations(known.low, known.high, deviation.radius)
        low = np.where(np.arange(layer.size) < real, known.low, np.inf)
        deviation = past_relu(deviation, low, known.high, known.bend)
    return reach


def _cells_within(x: Floats, inside: Floats, moved: Floats) -> tuple[Ints, Ints]:
    """For each cell of `inside`, the cells first <= i < last of x that moved inputs reach."""
    first = np.searchsorted(x, below(inside[:-1], moved), "right") - 1
    last = np.searchsorted(x, above(inside[1:], moved), "left")
    return np.maximum(first, 0), np.minimum(last, len(x) - 1)


def _variation(x: Floats, y: Floats, moved: Floats, first: Ints, last: Ints) -> Floats:
    """Bound how far the polyline moves when its argument is moved, for each window of cells."""
    width, rise = np.diff(x)[:, None], np.abs(np.diff(y, axis=0))
    # On a hairline cell the slope is mostly noise, so its whole rise is counted instead.
    hairline = width < moved.min() * 1e-4
    slope = _window_max(np.where(hairline, 0, rise / width), first, last)
    risen = np.cumsum(np.r_[np.zeros_like(y[:1]), np.where(hairline, rise, 0)], axis=0)
    jumps = risen[last] - risen[first] + risen[-1] * len(x) * 2.0**-51
    return up(up(slope) * moved[:, None] + jumps)


def _window_max(values: Floats, first: Ints, last: Ints) -> Floats:
    """max(values[first:last]) for each window, from the maxima of runs of 1, 2, 4, ... rows."""
    result, run = values[first], 2
    while (long := np.flatnonzero(last - first >= run)).size:
        values = np.maximum(values[: -run // 2], values[run // 2 :])
        result[long] = np.maximum(values[first[long]], values[last[long] - run])
        run *= 2
    return result
