"""A network neuron by neuron.

A neuron h = ReLU(z) with proved bounds L <= z <= U is left out if U <= 0, and is h = z if L >= 0.
Only the others get a binary, `off`:

    h >= z,   h <= z − L·off,   h <= U·(1 − off),   h >= 0.

Spelled with `off`, every number is a weight or a bound times a power of two, with no rounding.
"""

from collections.abc import Sequence

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.core.network import Layer
from relucli.formats.milp.program import LEAK, SHARE, TOLERANCE, Inner, Writer, parts_for, recentre
from relucli.formats.milp.sensitivity import Sensitivity
from relucli.formats.milp.term import MilpTerm

SMALLEST_BIG_M = 2.0**-20  # of a neuron's range; a larger M is still valid
CANCELLED = 2.0**-30  # of its terms: a neuron's range below this is mostly rounding
ABSENT = -1  # the column of a neuron that is always off


def write_neurons(
    writer: Writer,
    term: MilpTerm,
    gains: Sensitivity,
    inputs: Sequence[Inner],
    outputs: Sequence[Inner],
) -> None:
    first, *later = term.network.layers
    bias = recentre(first.weight, first.bias, [each.origin for each in inputs])
    *hidden, last = Layer(first.weight, bias), *later
    ends = list(zip(term.ranges.low, term.ranges.high, gains.neurons, strict=False))
    cap, reads = _largest_leak(ends), np.array([each.column for each in inputs])
    for depth, (layer, known) in enumerate(zip(hidden, ends, strict=True), 1):
        neurons = [
            write_neuron(writer, f"{depth}_{j + 1}", *_live(layer.weight[j], reads), *each, cap)
            for j, each in enumerate(zip(layer.bias, *known, strict=True))
        ]
        reads = np.array(neurons, dtype=np.int64)
    for output, row, constant in zip(outputs, last.weight, last.bias, strict=True):
        columns, weights = _live(row, reads)
        sums = np.r_[output.column, columns], np.r_[1, -weights]
        writer.row(f"{output.name}_is", *sums, "=", constant - output.origin, SHARE / output.gain)


def _live(weights: Floats, reads: Ints) -> tuple[Ints, Floats]:
    kept = (weights != 0) & (reads != ABSENT)
    return reads[kept], weights[kept]


def _largest_leak(ends: Sequence[tuple[Floats, Floats, Floats]]) -> float:
    """The largest cap with Σ min(leak, cap) <= LEAK. Only leaks above it need a guard."""
    # At any one input only one of a neuron's two rows can leak.
    by_layer = [(gain * np.maximum(-low, high))[(low < 0) & (high > 0)] for low, high, gain in ends]
    leaks = TOLERANCE * np.sort(np.concatenate([[0.0], *by_layer]))
    return float(np.nanmax((LEAK - np.cumsum(leaks) + leaks) / np.arange(len(leaks), 0, -1)))


def write_neuron(
    writer: Writer,
    place: str,
    reads: Ints,
    weights: Floats,
    bias: float,
    low: float,
    high: float,
    gain: float,
    cap: float,
) -> int:
    """The column of ReLU(weights·reads + bias). Its binary's tolerance leaks at most `cap`."""
    if high <= 0:
        return ABSENT
    name, harmless = f"h{place}", SHARE / gain
    if low < 0:
        low, high = min(low, -SMALLEST_BIG_M * high), max(high, -SMALLEST_BIG_M * low)
    size = CANCELLED * (writer.size_of(reads, weights) + abs(bias))
    column = writer.column(name, max(low, 0.0), high, harmless, size)
    h_less_z = np.r_[column, reads], np.r_[1, -weights]
    if low >= 0:
        writer.row(f"{name}_is", *h_less_z, "=", bias, harmless)
        return column
    off = writer.integer(f"off{place}")
    writer.row(f"{name}_above", *h_less_z, ">=", bias, harmless)
    for label, (columns, row), bound, value, excess in (
        ("on", h_less_z, bias, 1, -low),
        ("off", (np.array([column]), np.ones(1)), 0, 0, high),
    ):
        parts = parts_for(TOLERANCE * gain * excess / cap)
        writer.row_unless(
            f"{name}_{label}", columns, row, bound, harmless, off, value, excess, parts
        )
    return column
