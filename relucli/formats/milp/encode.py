"""The one encoding of a network, for the LP file and for `embed`.

A neuron h = ReLU(z) with proved bounds L <= z <= U is left out if U <= 0, and is h = z if L >= 0.
Only the others get a binary, `off`:

    h >= z,   h <= z − L·off,   h <= U·(1 − off),   h >= 0.

Spelled with `off`, every number is a weight or a bound times a power of two, with no rounding.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.core.network import Layer, Network
from relucli.decimals import rounded_up
from relucli.errors import Unmet
from relucli.formats.milp.program import (
    ORDINARY,
    TOLERANCE,
    Milp,
    Writer,
    is_ordinary,
    unit_for,
)
from relucli.formats.milp.sensitivity import Allowance, Sensitivity, sensitivity
from relucli.kernel import Certificate, Ranges

SHARE = 2.0**-6  # of what is allowed, for the tolerance of any one row or column
LEAK = 0.75  # of what is allowed, for the tolerances of all integers together
MOST_PARTS = 2**30  # solvers count in 32 bits
LARGEST_TERM = 2.0**31  # in a row; beyond it, the solver's own rounding nears its tolerance
SMALLEST_BIG_M = 2.0**-20  # of a neuron's range; a larger M is still valid
ABSENT = -1  # the column of a neuron that is always off


@dataclass(frozen=True, eq=False)
class Term:
    """A network on a box, as a term of somebody's program."""

    network: Network
    box: Floats  # rows (lo, hi)
    ranges: Ranges  # on the box
    inputs: Sequence[str]
    outputs: Sequence[str]
    allowed: Allowance  # how far the solver's outputs may be from the network's
    band: Certificate | None = None  # if the outputs stand for the targets, not for the network's


def encode(term: Term, option: str) -> Milp:
    """Raises Unmet if no solver can resolve what is allowed, with a value of `option` that can."""
    if milp := _encoding(term):
        return milp
    eps = float(term.allowed.eps.min()) or float(np.max(term.ranges.high[-1])) * 2.0**-50
    while 0 < (eps := rounded_up(abs(eps) * 3, 1)) < 1e100:
        if _encoding(replace(term, allowed=Allowance(np.full(term.network.outputs, eps)))):
            raise Unmet(
                "the network is too steep, or its values too far apart, for a solver in float64 "
                f"to follow it within the tolerance; narrow the inputs' bounds, or accept outputs "
                f"that far from the network's with {option}{eps:g}",
                eps=eps,
            )
    raise Unmet("the network's values are too large for a solver; narrow the inputs' bounds")


@np.errstate(divide="ignore", over="ignore")
def _encoding(term: Term) -> Milp | None:
    network, ranges = term.network, term.ranges
    gains = sensitivity(network, term.box, term.allowed)
    parts = _parts(ranges, gains)
    if parts is None:
        return None
    output_box = np.array([ranges.low[-1], ranges.high[-1]])
    writer = Writer(network.inputs, network.outputs, _cost(output_box[:, 0], gains.outputs[0]))
    names = [*_names("in", term.inputs), *_names("out", term.outputs)]
    boxes, end_gains = np.c_[term.box, output_box].T, np.r_[gains.inputs, gains.outputs]
    for name, (lo, hi) in zip(names, boxes, strict=True):
        # Presolve takes a very narrow range for a point, so the inner column holds those bounds.
        writer.outer(name, lo, hi, is_ordinary(hi - lo))
    inner = [
        _inner(writer, index, *each)
        for index, each in enumerate(zip(names, boxes, SHARE / end_gains, strict=True))
    ]
    columns, origins = (np.array(each) for each in zip(*inner, strict=True))

    reads, layers = columns[: network.inputs], list(network.layers)
    layers[0] = _recentred(layers[0], origins[: network.inputs])
    for depth, layer in enumerate(layers[:-1]):
        known = ranges.low[depth], ranges.high[depth], SHARE / gains.neurons[depth], parts[depth]
        neurons = [
            _neuron(writer, f"{depth + 1}_{j + 1}", *_live(layer.weight[j], reads), *each)
            for j, each in enumerate(zip(layer.bias, *known, strict=True))
        ]
        reads = np.array(neurons, dtype=np.int64)
    for j, index in enumerate(range(network.inputs, len(names))):
        places, weights = _live(layers[-1].weight[j], reads)
        bias, harmless = layers[-1].bias[j] - origins[index], SHARE / gains.outputs[j]
        writer.row(
            f"{names[index]}_is", [columns[index], *places], [1, *-weights], "=", bias, harmless
        )
    return writer.milp if writer.largest_term <= LARGEST_TERM else None


def _names(prefix: str, names: Sequence[str]) -> list[str]:
    """Users' names if they are plain words, else positions. The prefix rules out keywords."""
    plain = all(re.fullmatch(r"\w{1,30}", name, re.ASCII) for name in names)
    usable = plain and len(set(names)) == len(names)
    return [f"{prefix}_{name if usable else index}" for index, name in enumerate(names, 1)]


def _cost(ends: Floats, gain: float) -> float:
    """1, unless the solver's absolute gap would hide the tolerance, or its costs would be huge."""
    return 1.0 if 2.0**-20 <= gain <= 2.0**19 else 1 / unit_for(ends[1] - ends[0], SHARE / gain)


def _inner(
    writer: Writer, outer: int, name: str, ends: Floats, harmless: float
) -> tuple[int, float]:
    """A well scaled column for an input or output less some origin, and that origin."""
    lo, hi = ends
    is_far = min(abs(lo), abs(hi)) > (hi - lo) * ORDINARY[1]
    origin = min(lo, hi, key=abs) if is_far else 0.0
    if not is_far and is_ordinary(hi - lo) and unit_for(max(-lo, hi), harmless) == 1:
        return outer, origin
    column = writer.column(f"scaled_{name}", lo - origin, hi - origin, harmless)
    writer.row(f"scale_{name}", [outer, column], [1, -1], "=", origin, harmless)
    return column, origin


def _recentred(layer: Layer, origins: Floats) -> Layer:
    """The same map of the inputs less their origins. Each bias is rounded once."""
    moved = np.flatnonzero(origins)
    shifts = [
        sum(Fraction(w) * Fraction(origin) for w, origin in zip(row, origins[moved], strict=True))
        for row in layer.weight[:, moved]
    ]
    bias = [float(Fraction(b) + shift) for b, shift in zip(layer.bias, shifts, strict=True)]
    return Layer(layer.weight, np.array(bias))


def _live(weights: Floats, reads: Ints) -> tuple[Ints, Floats]:
    kept = (weights != 0) & (reads != ABSENT)
    return reads[kept], weights[kept]


def _parts(ranges: Ranges, gains: Sensitivity) -> list[Ints] | None:
    """For each neuron, the parts of its two guards: 1, no guard, for as many as can be."""
    leaks = [
        np.where((low < 0) & (high > 0), TOLERANCE * gain * [-low, high], 0).T
        for low, high, gain in zip(ranges.low, ranges.high, gains.neurons, strict=False)
    ]
    # At any one input only one of a neuron's two rows can leak.
    worst = np.sort(np.concatenate([[0.0], *(leak.max(axis=1) for leak in leaks)]))
    # The largest cap with Σ min(leak, cap) <= LEAK.
    cap = np.max((LEAK - np.cumsum(worst) + worst) / np.arange(len(worst), 0, -1))
    if not worst[-1] <= cap * MOST_PARTS:
        return None
    return [2 ** np.ceil(np.log2(np.maximum(leak / cap, 1))).astype(np.int64) for leak in leaks]


def _neuron(
    writer: Writer,
    place: str,
    reads: Ints,
    weights: Floats,
    bias: float,
    low: float,
    high: float,
    harmless: float,
    parts: Ints,
) -> int:
    if high <= 0:
        return ABSENT
    name = f"h{place}"
    if low < 0:
        low, high = min(low, -SMALLEST_BIG_M * high), max(high, -SMALLEST_BIG_M * low)
    column = writer.column(name, max(low, 0.0), high, harmless)
    excess = np.r_[column, reads], np.r_[1, -weights]  # h − z, but for the bias
    if low >= 0:
        writer.row(f"{name}_is", *excess, "=", bias, harmless)
        return column
    off, (when_off, when_on) = writer.integer(f"off{place}"), parts.tolist()
    writer.row(f"{name}_above", *excess, ">=", bias, harmless)
    writer.row_unless(
        f"{name}_on", *excess, bias, harmless, binary=off, value=1, excess=-low, parts=when_off
    )
    writer.row_unless(
        f"{name}_off", [column], [1], 0, harmless, binary=off, value=0, excess=high, parts=when_on
    )
    return column
