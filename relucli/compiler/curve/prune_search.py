"""A local search on the structure of a network: take a neuron out, refit the rest, and repeat.

A descent does that until the error is too large. Each descent starts from a network that is a
little too large: a new conic spline, or one of the best so far with a few neurons added.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from relucli.compiler.curve import tuning
from relucli.compiler.curve.candidates import Source
from relucli.compiler.curve.pruning import (
    free_weights,
    larger_circuit,
    one_node_per_level,
    smaller_circuits,
)
from relucli.compiler.curve.refit import Refit
from relucli.compiler.curve.refit_search import RefitSearch
from relucli.compiler.curve.symmetry import View
from relucli.compiler.layout.circuit import Circuit
from relucli.compiler.layout.layering import lay_out
from relucli.progress import announce


@dataclass(frozen=True, eq=False)
class _Trial:
    view: View
    description: str  # of the construction that it descends from
    refit: Refit
    size: int  # by the objective, with the view's folds


class PruneSearch:
    """For the measures `neurons` and `unstable`. Its random choices are seeded."""

    def __init__(self, refits: RefitSearch, steps: float, most_lines: float) -> None:
        self.refits, self.pool, self._most_lines = refits, refits.pool, most_lines
        self._is_layered = self.pool.objective.measure == "neurons"
        self._starts = tuning.STARTS[self.pool.objective.measure]
        self._rng, self._steps_left = np.random.default_rng(0), steps
        self._aim, self._size_to_beat = self.pool.aim, self.pool.best_size
        self._best: dict[int, dict[tuple[int, ...], _Trial]] = {}  # by size, and by structure

    def run(self) -> None:
        if not 2 < self._size_to_beat < math.inf or self._aim <= tuning.LEAST_AIM:
            return
        # Few neurons can be arranged in few ways, so a long search would repeat itself.
        self._steps_left *= min(self._size_to_beat / self._starts.small_size, 1) ** 2
        self._descend(self._adopt(self.pool.smallest_source()))
        idle = 0
        while self._steps_left > tuning.LEAST_DESCENT_STEPS and idle < tuning.MOST_IDLE_STARTS:
            announce(f"pruning networks to size {self._size_to_beat - 1:.0f}")
            is_new = self._rng.random() < self._starts.new_share
            trial = (None if is_new else self._enlarged_start()) or self._new_start()
            idle = 0 if trial else idle + 1
            self._descend(trial)

    def _new_start(self) -> _Trial | None:
        rng = self._rng
        size = self._size_to_beat + rng.choice(self._starts.excesses)
        if not (shapes := self.refits.shapes(size, self._aim)):
            return None
        shape = shapes[min(int(rng.exponential(tuning.START_SHAPES)), len(shapes) - 1)]
        self._steps_left -= tuning.START_ARC_COST * shape.arcs
        relaxation = math.exp(rng.uniform(*np.log(self._starts.relaxations)))
        for fitted, circuit in self.refits.start_circuits([(shape, relaxation)]):
            view = fitted.family.view
            return self._adopt(Source(view, circuit, view.describe(fitted.description)))
        return None

    def _enlarged_start(self) -> _Trial | None:
        rng = self._rng
        size = int(self._size_to_beat) - int(rng.integers(2))
        if size not in self._best:
            return None
        ranked = sorted(self._best[size].values(), key=lambda trial: trial.refit.error)
        parent = ranked[min(int(rng.exponential(tuning.START_PARENTS)), len(ranked) - 1)]
        circuit = parent.refit.circuit
        for _ in range(rng.integers(self._starts.most_added) + 1):
            circuit = larger_circuit(circuit, self._is_layered, rng)
        return self._trial(parent.view, parent.description, circuit)

    def _adopt(self, source: Source | None) -> _Trial | None:
        """Folds that need wires become part of a layered circuit, so that those can be pruned."""
        if not source or source.view.corridor.lines > self._most_lines:
            return None
        view, circuit, description = source
        if self._is_layered:
            view, circuit = view.unfold_carrying_folds(circuit, self.pool.goal.corridor)
            circuit = lay_out(circuit).circuit()
        else:
            circuit = one_node_per_level(circuit)
        if free_weights(circuit, self._is_layered).sum() > tuning.MOST_PRUNED_WEIGHTS:
            return None
        return self._trial(view, description.partition(", refitted")[0], circuit)

    def _trial(self, view: View, description: str, circuit: Circuit) -> _Trial:
        free = free_weights(circuit, self._is_layered)
        refit = Refit(circuit, free, view.corridor, tuning.AFTER_PRUNING)
        self._steps_left -= tuning.CANDIDATE_COST * refit.step_cost
        if self._is_layered:
            size = len(circuit.level) - 3 + sum(view.widths[0])
        else:
            size = circuit.relus + len(view.folds) + view.gates
        return _Trial(view, description, refit, size)

    def _advance(self, trial: _Trial, steps: int) -> None:
        while trial.refit.steps < steps and self._steps_left > -tuning.OVERRUN:
            trial.refit.step()
            self._steps_left -= trial.refit.step_cost

    def _descend(self, trial: _Trial | None) -> None:
        if trial:
            is_gain = trial.size < self._size_to_beat
            trial = self._race([trial], tuning.LAST_RACE if is_gain else tuning.START_RACE)
        while trial and np.isfinite(trial.refit.error):
            self._record(trial)
            to_go, error = trial.size - self._size_to_beat + 1, trial.refit.error / self._aim
            is_hopeless = error * tuning.LEAST_GROWTH**to_go > tuning.MOST_PRUNED_ERROR
            if to_go <= 0 or is_hopeless or self._steps_left <= 0:
                return
            trial = self._best_smaller(trial)

    def _best_smaller(self, parent: _Trial) -> _Trial | None:
        """The error before a refit says little of that after it, so chance shuffles the order."""
        circuits = smaller_circuits(parent.refit.circuit, self._is_layered, self._rng)
        trials = [self._trial(parent.view, parent.description, each) for each in circuits]
        trials = [trial for trial in trials if np.isfinite(trial.refit.error)]
        trials.sort(key=lambda trial: trial.refit.error * self._rng.lognormal())
        return self._race(trials, tuning.PRUNING_RACE)

    def _race(self, trials: list[_Trial], race: tuning.Race) -> _Trial | None:
        for count, steps, most_error in race:
            trials = trials[:count]
            for trial in trials:
                if trial.refit.error <= most_error * self._aim:
                    self._advance(trial, steps)
            trials.sort(key=lambda trial: trial.refit.error)
        return trials[0] if trials else None

    def _record(self, trial: _Trial) -> None:
        refit, pool = trial.refit, self.pool
        structure = (len(trial.view.folds), *np.bincount(refit.circuit.level).tolist())
        same_size = self._best.setdefault(trial.size, {})
        if structure in same_size and same_size[structure].refit.error <= refit.error:
            return
        if trial.size < self._size_to_beat and 1 < refit.error / self._aim < tuning.NEAR_MISS:
            again = self._trial(trial.view, trial.description, refit.circuit)
            self._advance(again, tuning.LAST_STEPS)
            refit = min(refit, again.refit, key=lambda each: each.error)
        same_size[structure] = replace(trial, refit=refit)
        if trial.size < self._size_to_beat and refit.error <= self._aim:
            description = f"{trial.description}, refitted and pruned"
            pool.add_circuit(trial.view, refit.circuit, "conic", description)
            self._size_to_beat = pool.best_size
            self._steps_left -= tuning.LAYOUT_COST
