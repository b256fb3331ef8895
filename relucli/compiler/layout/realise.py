"""From a stack to real neurons: carried values are shifted clear of 0, and all are scaled."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress

import numpy as np

from relucli.arrays import Flags, Floats
from relucli.compiler.layout.carry import CLEARANCE, power_of_two
from relucli.compiler.layout.circuit import NOISE, tidy_product, with_crossings
from relucli.compiler.layout.layering import LayerStack
from relucli.core.network import Layer, Network, Tapped


@dataclass(frozen=True, eq=False)
class Realised:
    stack: LayerStack  # reads x; every neuron may now go through a ReLU
    x: Floats  # the break points
    y: Floats  # the output there

    @property
    def unstable(self) -> int:
        return sum(int(flags.sum()) for flags in self.stack.rectified)

    @property
    def tapped(self) -> Tapped:
        hidden = tuple(Layer(matrix[:, 1:], matrix[:, 0]) for matrix in self.stack.matrices)
        return Tapped(hidden, tuple(self.stack.taps[1:]), self.stack.offset)

    @property
    def network(self) -> Network:
        """For a stack of which only the last layer is tapped."""
        last = Layer(self.stack.taps[-1][None], np.array([self.stack.offset]))
        return Network((*self.tapped.hidden, last))


def realise(stack: LayerStack, lo: float, hi: float) -> Realised:
    """Neurons for x in [lo, hi], each with a range near 1. Those that are never on are left out."""
    # `old` gives 1 and the stack's latest layer as forms of 1 and the real one.
    old = np.array([[1, 0], [-lo / (hi - lo), 1 / (hi - lo)]])
    # A row for each break point: x, the taps' sum, 1, and the latest layer.
    table = np.array([[lo, 0, 1, lo], [hi, 0, 1, hi]], float)
    matrices, rectified, taps, offset = [], [], [], stack.offset
    roles = []
    for depth, tap in enumerate(stack.taps):
        read = tidy_product(tap, old[1:])
        table[:, 1] += table[:, 3:] @ read[1:]
        taps.append(read[1:])
        offset += read[0]
        if depth < len(stack.matrices):
            rows = tidy_product(stack.matrices[depth], old)
            rows, hinges, old, alive = _neurons(
                rows, stack.rectified[depth], table[:, 2:], not depth
            )
            table = np.hstack([table[:, :3], table[:, 2:] @ rows.T])
            table = with_crossings(table, 3 + np.flatnonzero(hinges))
            table[:, 3:] = np.maximum(table[:, 3:], 0)
            matrices.append(rows)
            rectified.append(hinges)
            roles.append(list(compress(stack.roles[depth], alive)))
    if abs(offset) <= NOISE * np.abs(table[:, 1]).max() / 1000:
        offset = 0.0
    return Realised(
        LayerStack(matrices, rectified, taps, offset, roles), table[:, 0], table[:, 1] + offset
    )


def _neurons(
    rows: Floats, rectified: Flags, inputs: Floats, is_first: bool
) -> tuple[Floats, Flags, Floats, Flags]:
    """(real rows, which are hinges, 1 and the old rows as forms of 1 and those, which are kept)."""
    values = inputs @ rows.T
    low, high = values.min(axis=0), values.max(axis=0)
    alive = ~rectified | (high > NOISE * (high - low))
    hinges = rectified & (low < -NOISE * (high - low))
    # A carried value may have either sign and any bias.
    low, high = low - rows[:, 0], high - rows[:, 0]
    sign = np.where(~hinges & (low + high < 0), -1.0, 1.0)
    low, high = np.minimum(sign * low, sign * high), np.maximum(sign * low, sign * high)
    real = rows * sign[:, None]
    never_negative = low >= 0 if is_first else real[:, 1:].min(axis=1, initial=0) >= 0
    real[:, 0] = np.where(hinges, rows[:, 0], _shifts(low, high, never_negative))
    scale = _scales(real, np.abs(inputs).max(axis=0), high + real[:, 0])
    old = np.diag(np.append(1, sign * scale))
    old[1:, 0] = rows[:, 0] - sign * real[:, 0]
    old[1:][~alive] = 0
    old = old[:, np.append(True, alive)]
    return (real / scale[:, None])[alive] + 0.0, hinges[alive], old, alive


def _shifts(low: Floats, high: Floats, never_negative: Flags) -> Floats:
    """Biases that keep carried values on. A value that is clear of 0, but not far, needs none."""
    margin = CLEARANCE * np.maximum(high - low, high / 1024)
    is_clear = (never_negative | (low >= margin / 4)) & (low <= 8 * (high - low))
    return np.where(is_clear, 0, margin - low)


def _scales(rows: Floats, sizes: Floats, tops: Floats) -> Floats:
    """Divisors that bring each top near 1 and make each row's largest product exact."""
    largest = np.abs(rows[np.arange(len(rows)), 1 + np.argmax(np.abs(rows * sizes)[:, 1:], axis=1)])
    largest = np.where(largest > 0, largest, 1.0)
    return largest * power_of_two(tops / largest)
