"""How far a solver's tolerances can move a network's outputs, estimated in floats.

The estimates choose units and formulations. No row's validity rests on them.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from relucli.arrays import Floats
from relucli.core.network import Network
from relucli.errors import Undecided
from relucli.formats.milp.term import Allowance
from relucli.guess.break_points import break_points

POINTS = 256  # in each round of the search for steep places
ROUNDS = 12
MOST_PIECES = 2**12  # more are searched, not listed
WORK = 2**28  # points times weights times outputs, in all rounds


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """The most that a unit of each quantity moves an output, as a multiple of what is allowed."""

    inputs: Floats
    neurons: Sequence[Floats]  # for each hidden layer
    outputs: Floats


@np.errstate(all="ignore")
def sensitivity(network: Network, box: Floats, allowed: Allowance) -> Sensitivity:
    """At random points, then ever closer round the steepest so far; and on every piece, if few."""
    random, (lo, hi) = np.random.default_rng(0), box
    count = int(np.clip(WORK // (ROUNDS * network.dense_weights * network.outputs), 8, POINTS))
    widths = np.r_[hi - lo, np.ones(network.neurons), np.zeros(network.outputs)]
    rows = np.clip(lo + (hi - lo) * random.uniform(-0.2, 1.2, (count, len(lo))), lo, hi)
    rounds = ROUNDS
    if network.inputs == 1:
        with suppress(Undecided):
            x = break_points(network.hidden, lo[0], hi[0], min(MOST_PIECES, ROUNDS * count))
            rows = np.r_[rows, (x[:-1, None] + x[1:, None]) / 2]
            rounds = ROUNDS if allowed.rel else 1
    most = np.zeros(len(widths))
    for round_ in range(rounds):
        gains = _gains(network, rows, allowed)
        most = np.fmax(most, gains.max(axis=0))
        best = rows[np.argsort(-(gains @ widths), kind="stable")[: count // 8]]
        moves = random.normal(size=(7, *best.shape)) * (hi - lo) * 4.0 ** -(round_ + 1)
        rows = np.r_[best, np.clip(best + moves, lo, hi).reshape(-1, len(lo))]
    sizes = [network.inputs, *(layer.size for layer in network.hidden)]
    inputs, *neurons, outputs = np.split(most, np.cumsum(sizes))
    return Sensitivity(inputs, neurons, outputs)


def _gains(network: Network, rows: Floats, allowed: Allowance) -> Floats:
    """[point, quantity], for the inputs, the neurons and the outputs in this order."""
    is_on = []
    for layer in network.hidden:
        rows = np.maximum(layer(rows), 0)
        is_on.append(rows > 0)
    of_outputs = 1 / allowed(network.layers[-1](rows))
    rates = of_outputs[:, :, None] * network.layers[-1].weight
    found = [of_outputs, np.abs(rates).max(axis=1)]
    for layer, on in zip(network.hidden[::-1], is_on[::-1], strict=True):
        rates = (rates * on[:, None]) @ layer.weight
        found.append(np.abs(rates).max(axis=1))
    return np.hstack(found[::-1])
