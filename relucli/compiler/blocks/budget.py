"""Splitting the error budget so that the total size is least.

A block's value is off by its own error plus its gain (largest slope) times its argument's error,
and an argument or output by Σ|weight|·(error of each value it reads). That is how the proof counts.
`shares` solves a smooth model of the sizes, to learn where to search; `cheapest` then picks among
the networks found, whose sizes are staircases.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relucli.arrays import Floats, Ints

DEEP_SLOPE = 5.0  # neurons for each factor e in the pieces of a deep block, as in the catalogue
EXACT_SLOPE = 0.02  # gives a block that is exact, such as a fold, a share for its rounding
LEAST_SHARE = 1e-300  # stands for a tolerance that underflows
MOST_SWAPS = 48


@dataclass(frozen=True, eq=False)
class ErrorGraph:
    """How errors propagate: the |weights| with which arguments and outputs read each block."""

    stages: tuple[tuple[Ints, Ints, Floats], ...]  # blocks, the earlier ones they read, weights
    outputs: Floats  # [output, block]

    @classmethod
    def of(
        cls, arguments: Sequence[dict[int, float]], outputs: Sequence[dict[int, float]]
    ) -> "ErrorGraph":
        stage: list[int] = []
        for reads in arguments:
            stage.append(1 + max((stage[j] for j in reads), default=-1))
        stages = []
        for level in range(max(stage, default=-1) + 1):
            blocks = [k for k, own in enumerate(stage) if own == level]
            read = sorted({j for k in blocks for j in arguments[k]})
            weights = _dense([arguments[k] for k in blocks], read)
            stages.append((np.array(blocks), np.array(read, int), weights))
        return cls(tuple(stages), _dense(outputs, range(len(arguments))))

    def errors(self, own: Floats, gain: Floats) -> tuple[Floats, Floats]:
        """Of each block's argument, and of each output."""
        argument, value = np.zeros_like(own), own.copy()
        for blocks, read, weights in self.stages[1:]:
            argument[blocks] = weights @ value[read]
            value[blocks] += gain[blocks] * argument[blocks]
        return argument, self.outputs @ value

    def sensitivities(self, gain: Floats) -> Floats:
        """[output, block]: what an error in the block's value adds to the output's."""
        effect = self.outputs.copy()
        for blocks, read, weights in reversed(self.stages[1:]):
            effect[:, read] += (effect[:, blocks] * gain[blocks]) @ weights
        return effect


def _dense(rows: Sequence[dict[int, float]], columns: Sequence[int]) -> Floats:
    place = {column: at for at, column in enumerate(columns)}
    matrix = np.zeros((len(rows), len(place)))
    for line, row in zip(matrix, rows, strict=True):
        line[[place[j] for j in row]] = np.abs(list(row.values()))
    return matrix


def smooth_size(pieces: Floats, deep: bool) -> Floats:
    """About how many neurons stand in for so many linear pieces."""
    return DEEP_SLOPE * np.log1p(pieces / DEEP_SLOPE) * 1.4 if deep else pieces


@np.errstate(all="ignore")
def shares(effect: Floats, allowed: Floats, hardness: Floats, deep: bool) -> Floats:
    """Tolerances e with effect·e <= allowed, for blocks of N = hardness/√e pieces.

    At the optimum e_k·Σ_o λ_o·effect[o, k] is proportional to d size_k / d log N_k. So deep blocks
    get equal parts of an output's error, and shallow ones parts in proportion to their sizes.

    >>> e = shares(np.array([[1.0, 1.0]]), np.array([5.0]), np.array([1e3, 8e3]), deep=False)
    >>> e.round(2).tolist()
    [1.0, 4.0]
    """
    load = np.maximum(effect / allowed[:, None], 1e-120)
    price, tolerance = np.ones(len(allowed)), 1 / load.max(0) / len(hardness)
    for _ in range(40):
        pieces = hardness / np.sqrt(tolerance)
        slope = pieces / (1 + pieces / DEEP_SLOPE) if deep else pieces
        tolerance = np.sqrt(tolerance * (slope + EXACT_SLOPE) / (price @ load))
        price *= np.clip(load @ tolerance, 0.1, 10) ** 0.7
    used = np.where(effect > 0, (load @ tolerance)[:, None], 1e-9)
    return np.fmax(np.minimum(tolerance / used.max(0), 1 / load.max(0)), LEAST_SHARE)


def blocks_to_tighten(loads: Floats, excess: float) -> list[tuple[int, float]]:
    """The fewest blocks, and a factor for the error of each, that take `excess` off Σ loads.

    >>> [(k, round(factor, 2)) for k, factor in blocks_to_tighten(np.array([0.1, 0.5, 0.5]), 0.1)]
    [(1, 0.78)]
    """
    order = np.argsort(-loads, kind="stable")[: np.count_nonzero(loads)]
    totals = np.cumsum(loads[order])
    count = min(int(np.searchsorted(totals, 2.5 * excess)), len(order) - 1) + 1
    factor = float(np.clip(1 - 1.1 * excess / totals[count - 1], 0.1, 0.97))
    return [(int(k), factor) for k in order[:count]]


class Alternatives(NamedTuple):
    """The choices for all blocks, one after the other."""

    block: Ints
    size: Floats
    error: Floats
    gain: Floats


def cheapest(graph: ErrorGraph, alternatives: Alternatives, start: Ints, allowed: Floats) -> Ints:
    """A choice for each block of least total size, from a `start` that is within what is allowed.

    This is a multiple-choice knapsack. Spend greedily; then try each step up in one block's
    accuracy that might pay for more than itself elsewhere.
    """
    search = _Knapsack(graph, alternatives, allowed)
    best = search.spend_greedily(start)
    swaps = search.tightenings(best)
    for _ in range(MOST_SWAPS):
        if not swaps:
            break
        trial, option = best.copy(), swaps.pop()
        trial[alternatives.block[option]] = option
        trial = search.spend_greedily(
            search.spend_greedily(trial, frozen=int(alternatives.block[option]))
        )
        if search.merit(trial) < search.merit(best):
            best, swaps = trial, search.tightenings(trial)
    return best


@dataclass(frozen=True, eq=False)
class _Knapsack:
    graph: ErrorGraph
    alternatives: Alternatives
    allowed: Floats

    def merit(self, choice: Ints) -> tuple[bool, float, float]:
        used = (
            self.graph.errors(self.alternatives.error[choice], self.alternatives.gain[choice])[1]
            / self.allowed
        )
        return (
            bool(used.max() > 1),
            round(self.alternatives.size[choice].sum(), 6),
            round(used.sum(), 9),
        )

    def _moves(self, choice: Ints) -> tuple[Floats, Floats, Floats, Floats]:
        """For each option: size saved, error added, the most that may be added, and its price."""
        block, size, error, gain = self.alternatives
        argument, used = self.graph.errors(error[choice], gain[choice])
        slack = np.maximum(self.allowed - used, 1e-12 * self.allowed)[:, None]
        load = self.graph.sensitivities(gain[choice]) / slack + 1e-200
        now = choice[block]
        added = error - error[now] + (gain - gain[now]) * argument[block]
        return size[now] - size, added, (1 - 1e-9) / load.max(0)[block], load.sum(0)[block]

    def spend_greedily(self, choice: Ints, frozen: int = -1) -> Ints:
        choice = choice.copy()
        while True:
            saved, added, most_added, price = self._moves(choice)
            possible = np.flatnonzero(
                (saved > 1e-9) & (added <= most_added) & (self.alternatives.block != frozen)
            )
            if not possible.size:
                return choice
            option = possible[np.argmin((price * added)[possible] / saved[possible])]
            choice[self.alternatives.block[option]] = option

    def tightenings(self, choice: Ints) -> list[int]:
        """More accurate options than the present ones; the most error saved per size is last."""
        saved, added, _, price = self._moves(choice)
        better = np.flatnonzero(added < 0)
        benefit = -(price * added)[better] / np.maximum(-saved[better], 1e-6)
        return better[np.argsort(benefit, kind="stable")].tolist()
