"""The networks that a search has found, and which of them is best."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.curve import tuning
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.symmetry import View
from relucli.compiler.derivation.roles import Roles, polyline_role
from relucli.compiler.layout.circuit import Circuit
from relucli.compiler.layout.layering import lay_out, lay_out_within
from relucli.compiler.layout.polyline import chained_network, polyline_network
from relucli.compiler.layout.realise import realise
from relucli.compiler.size import Objective, Size
from relucli.core.network import Layer, Network, Tapped
from relucli.kernel import UNIT_ROUNDOFF, trace

# With more pieces than this, the rounding is bounded only on so many short runs of them.
MOST_TRACED_PIECES, WINDOWS, WINDOW_PIECES = 2**16, 16, 32
WINDOW_MARGIN = 4  # the proof shares one bound among many more pieces, which loosens it


def usual_rounding(goal: Goal, dtype: str) -> float:
    """As a share of the tolerance: few networks have a larger rounding bound.

    Where f is small, a network's sums still hold terms as large as f is anywhere.
    """
    return tuning.USUAL_ROUNDINGS * UNIT_ROUNDOFF[dtype] * goal.sensitivity * goal.corridor.spread


def guessed_rounding(goal: Goal, dtype: str) -> float | None:
    """A share of the tolerance to leave for rounding, if it is too small to be worth bounding."""
    usual = 3 * usual_rounding(goal, dtype)
    return usual if usual < (0.05 if goal.corridor.lines > tuning.MANY_LINES else 0.001) else None


@dataclass(frozen=True, eq=False)
class Candidate:
    goal: Goal
    network: Network
    unstable: int
    method: str
    description: str
    outline: tuple[Floats, Floats]  # the break points, and the output there
    roles: Roles  # of the network's neurons, in the derivation
    tap: Callable[[], tuple[Tapped, Roles]]
    rounds_much: bool = False  # so its rounding is never guessed
    _shares: dict[str, float] = field(default_factory=dict)

    @property
    def tapped(self) -> Tapped:
        """The same function without accumulator neurons, and with at least one hidden layer."""
        return self._block[0]

    @property
    def tapped_roles(self) -> Roles:
        return self._block[1]

    @cached_property
    def _block(self) -> tuple[Tapped, Roles]:
        if self.network.depth:
            return self.tap()
        start = 2 * self.goal.lo - self.goal.hi
        carried, line = Layer(np.ones((1, 1)), np.array([-start])), self.network.layers[0]
        return Tapped((carried,), (line.weight[0],), float(line(np.array([[start]]))[0, 0])), ()

    @cached_property
    def share(self) -> float:
        """The share of the tolerance that the sampled error takes, in exact arithmetic."""
        x, y = self.outline
        return self.goal.corridor.error(self.goal.to_unit(x), y)

    @property
    def error(self) -> float:
        return self.share * self.goal.eps

    def size(self, block: bool = False) -> Size:
        if not (block and self.network.depth):
            return Size.of(self.network, self.unstable)
        widths = [layer.size for layer in self.tapped.hidden]
        arrays = [each for layer in self.tapped.hidden for each in (layer.weight, layer.bias)]
        params = sum(int(np.count_nonzero(each)) for each in (*arrays, *self.tapped.taps))
        return Size(sum(widths), self.unstable, params, len(widths), max(widths))

    def share_in(self, dtype: str) -> float:
        """The share of the tolerance that it takes in this dtype, rounding included."""
        if dtype not in self._shares:
            guess = None if self.rounds_much else guessed_rounding(self.goal, dtype)
            is_traced = guess is None or self.network.width > 300 + 1 / (guess + 1e-9)
            self._shares[dtype] = (
                self._traced_share(dtype) if is_traced else self.share + (guess or 0)
            )
        return self._shares[dtype]

    def _traced_share(self, dtype: str) -> float:
        goal, network = self.goal, self.network.astype(dtype)
        if len(self.outline[0]) > MOST_TRACED_PIECES:
            share = self.share + WINDOW_MARGIN * self._rounding_in_windows(network)
        else:
            run = trace(network, goal.lo, goal.hi, dtype)
            share = goal.corridor.error(goal.to_unit(run.x), run.y[:, 0], run.stray[:, 0])
        return np.inf if np.isnan(share) else share

    def _rounding_in_windows(self, network: Network) -> float:
        """Rounding changes little from piece to piece, so short runs of pieces stand for all."""
        (x, y), shares = self.outline, []
        for first in np.linspace(0, len(x) - 1 - WINDOW_PIECES, WINDOWS).astype(int):
            window = slice(first, first + WINDOW_PIECES + 1)
            run = trace(network, x[window][0], x[window][-1], network.dtype)
            moved = np.abs(run.y[:, 0] - np.interp(run.x, x[window], y[window]))
            half_width = self.goal.corridor.at(self.goal.to_unit(run.x[1:]))[1]
            shares.append(np.max((moved[1:] + run.stray[:, 0]) / half_width))
        return float(np.max(shares))


class Source(NamedTuple):
    """The circuit that a candidate was laid out from."""

    view: View
    circuit: Circuit
    description: str


class Pool:
    """Candidates for one goal. One `fits` if its error, with rounding, is within the goal."""

    def __init__(self, goal: Goal, objective: Objective) -> None:
        self.goal, self.objective = goal, objective
        self.dtype, self.ceiling = "float64", np.inf  # no size from the ceiling up is wanted
        self._found: list[tuple[Size, Candidate]] = []
        self._sources: dict[Candidate, Source] = {}
        self._earlier = 0  # so many were found before the present request
        self._paired = False

    def start_request(self, dtype: str, ceiling: float) -> None:
        self.dtype, self.ceiling, self._earlier = dtype, ceiling, len(self._found)
        self._paired = False

    def fits(self, candidate: Candidate) -> bool:
        return (
            candidate.share <= self.goal.usable
            and candidate.share_in(self.dtype) <= self.goal.usable
        )

    @property
    def aim(self) -> float:
        """The goal's aim, less the least rounding bound among the smallest networks so far."""
        ranked = sorted(
            self._found[self._earlier :], key=lambda entry: self.objective.rank(entry[0])
        )
        seen = [
            each.share_in(self.dtype) - each.share for _, each in ranked[:4] if each.share < np.inf
        ]
        return self.goal.aim - max(min(seen, default=0), 0)

    def _is_wanted(self, size: Size) -> bool:
        return self.objective.admits(size) and self.objective.of(size) < self.ceiling

    def ranking(self) -> list[tuple[Size, Candidate]]:
        """All that are within the limits, whether or not they meet the tolerance."""
        admitted = [entry for entry in self._found if self._is_wanted(entry[0])]
        return sorted(admitted, key=lambda entry: self.objective.rank(entry[0]))

    @property
    def best_size(self) -> float:
        """The size to beat."""
        sizes = (size for size, candidate in self.ranking() if self.fits(candidate))
        return next(map(self.objective.of, sizes), self.ceiling)

    def would_win(self, candidate: Candidate) -> bool:
        """Whether it would be the smallest if its error were less."""
        size = candidate.size(self.objective.block)
        return self.objective.admits(size) and self.objective.of(size) < self.best_size

    def best(self) -> list[Candidate]:
        """The smallest that fits, and the smallest of each other depth."""
        by_depth: dict[float, Candidate] = {}
        for size, candidate in self.ranking():
            is_runner_up = not by_depth or self.objective.block
            if is_runner_up and size.depth not in by_depth and self.fits(candidate):
                by_depth[size.depth] = candidate
        return list(by_depth.values())

    def smallest_source(self) -> Source | None:
        """Of the conic networks that fit, even at or above the ceiling."""
        ranked = sorted(self._found, key=lambda entry: self.objective.rank(entry[0]))
        conics = (c for size, c in ranked if c.method == "conic" and self.objective.admits(size))
        return next((self._sources[each] for each in conics if self.fits(each)), None)

    def add_circuit(
        self, view: View, circuit: Circuit, method: str, description: str, rounds_much: bool = False
    ) -> Candidate:
        """Once a network rounds too much, it and all later ones get paired folds."""
        found = self._candidate(view.unfold(circuit, self._paired), method, description)
        found = self._add(replace(found, rounds_much=rounds_much))
        self._sources[found] = Source(view, circuit, description)
        may_pair = view.folds and not self._paired and self.objective.measure != "unstable"
        if may_pair and found.share_in(self.dtype) > max(
            found.share + tuning.PAIRING_ROUNDING, self.goal.usable
        ):
            self._paired = True
            return self.add_circuit(view, circuit, method, description, rounds_much)
        return found

    def add_grouped(
        self, view: View, circuit: Circuit, method: str, description: str
    ) -> list[Candidate]:
        """Nothing if its gates are too steep, as they are between knots that span many decades."""
        network = self._candidate(view.unfold(circuit, self._paired), method, description).network
        if any(np.abs(each.weight).max() > tuning.STEEPEST_GATE for each in network.layers[1:-1]):
            return []
        return [self.add_circuit(view, circuit, method, description, rounds_much=True)]

    def _candidate(self, whole: Circuit, method: str, description: str) -> Candidate:
        goal, objective = self.goal, self.objective
        whole = lay_out_within(whole, objective.max_width, objective.block)
        real = realise(lay_out(whole), goal.lo, goal.hi)

        def tap() -> tuple[Tapped, Roles]:
            block = realise(lay_out(whole, tapped=True), goal.lo, goal.hi)
            return block.tapped, block.stack.roles

        outline, roles = (real.x, real.y), real.stack.roles
        return Candidate(
            goal, real.network, real.unstable, method, description, outline, roles, tap
        )

    def add_polyline(self, knots: Floats, values: Floats) -> Candidate:
        x, first = np.unique(self.goal.from_unit(knots), return_index=True)
        y, width = values[first], self.objective.max_width
        network, description = polyline_network(x, y), f"{len(x) - 1} line{'s' * (len(x) > 2)}"
        if width and 2 <= width < network.width:
            network, description = chained_network(x, y, width), f"{description}, chained"
        role = polyline_role(len(x) - 1)
        roles = [[role] * layer.size for layer in network.hidden]
        return self._add(
            Candidate(
                self.goal, network, len(x) - 2, "shallow", description, (x, y), roles,
                lambda: (Tapped.of(network), roles),
            )
        )  # fmt: skip

    def _add(self, candidate: Candidate) -> Candidate:
        self._found.append((candidate.size(self.objective.block), candidate))
        return candidate
