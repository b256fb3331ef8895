"""A stage of the search: start from conic networks that are too small, and refit them.

It runs in rounds. A round takes the likeliest shapes of at most some size, fits a spline to each,
and refits them side by side until one meets the tolerance or all have fallen behind.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import cycle

from relucli.compiler.curve import tuning
from relucli.compiler.curve.conic import conic
from relucli.compiler.curve.conic_search import ConicSearch
from relucli.compiler.curve.pruning import free_weights
from relucli.compiler.curve.refit import Refit
from relucli.compiler.curve.shapes import Shape
from relucli.compiler.curve.tuning import LEAST_AIM, USUAL_RELAXATION, Effort
from relucli.compiler.layout.circuit import Circuit
from relucli.compiler.layout.layering import lay_out
from relucli.progress import announce


@dataclass(eq=False)
class _Trial:
    shape: Shape
    refit: Refit
    aim: float  # the error at which it should meet the tolerance; 0 once it has


class RefitSearch:
    def __init__(self, conics: ConicSearch, effort: Effort) -> None:
        self.conics, self.pool, self.objective = conics, conics.pool, conics.objective
        self.effort = effort
        self._relaxations = cycle(tuning.RELAXATIONS)
        self._steps_left = 0.0

    def run(self) -> None:
        """Starts at the size that refits usually reach; goes down on success, and up on failure."""
        pool, conics, effort = self.pool, self.conics, self.effort
        peak_ratio = pool.goal.peak_ratio
        gain = tuning.REFIT_GAIN[self.objective.measure] * peak_ratio
        if pool.aim <= LEAST_AIM:
            return
        if not (likely := conics.shapes(gain * pool.aim, USUAL_RELAXATION)):
            return
        step_cost = max(1, likely[0].arcs / tuning.FEW_ARCS)
        is_long = self.objective.measure == "unstable" and not self.objective.block
        factor = tuning.UNSTABLE_EFFORT if is_long else 1
        self._steps_left = factor * effort.refit_steps * min(step_cost / pool.aim, 2)
        count = max(1, round(effort.shapes_per_round / step_cost**2))
        failed_size, failures = 0.0, 0
        while self._steps_left > 0 and failures < factor * effort.failed_rounds:
            before, aim = pool.best_size, pool.aim
            if aim <= LEAST_AIM:  # the last round showed that rounding takes the tolerance
                return
            useful = min(before, conics.estimate(aim * peak_ratio)) - 1  # the most that is a gain
            if not 0 < useful < math.inf:
                return
            usual = conics.estimate(gain * aim / step_cost**0.5, USUAL_RELAXATION)
            halfway = failed_size and failed_size + max(1, (useful - failed_size) // 2)
            size = min(useful, max(usual, halfway))
            announce(f"refitting networks of size {size:.0f}")
            self._race(self._start_trials(self.shapes(size, aim)[:count], aim))
            if pool.best_size < before:
                failures = 0
            else:
                failed_size, failures = size, failures + (size == useful)

    def shapes(self, size: float, aim: float) -> list[Shape]:
        """Those of at most this size that have enough pieces, the least starting error first."""
        conics, errors = self.conics, {}
        most_arcs = min(tuning.MOST_REFIT_ARCS, self.objective.max_width or math.inf)
        fineness = math.sqrt(self.pool.goal.peak_ratio * aim)
        for family, squarers in conics.squarers.items():
            lines = family.view.corridor.lines
            for radices in squarers if lines <= tuning.MOST_REFIT_LINES else ():
                fixed, each = conics.price(Shape(family, radices, 1))
                arcs = int(min(max((size - fixed) / each + 1e-6, 1), most_arcs))
                shape = Shape(family, radices, arcs)
                if conics.cost(shape) <= size and (arcs * shape.pieces + 1) * fineness >= lines:
                    errors[shape] = conics.error_of(shape, USUAL_RELAXATION)
        return sorted(errors, key=errors.__getitem__)

    def _start_trials(self, shapes: list[Shape], aim: float) -> list[_Trial]:
        starts = self.start_circuits(list(zip(shapes, self._relaxations, strict=False)))
        return [_Trial(shape, self._refit(shape, circuit), aim) for shape, circuit in starts]

    def start_circuits(self, choices: list[tuple[Shape, float]]) -> list[tuple[Shape, Circuit]]:
        """For each shape and relaxation, a spline that needs all of its arcs, after two tries."""
        wanted, starts = [], []
        for shape, relaxation in choices:
            error = self.conics.error_of(shape, relaxation)
            wanted.append(
                (shape, shape.family.request(shape.pieces, error, shape.arcs, relaxation))
            )
        for is_last in (False, True):
            splines = self.conics.fit([(shape.family.view, request) for shape, request in wanted])
            self._steps_left -= sum(tuning.ARC_COST * shape.arcs for shape, _ in wanted)
            guesses, wanted = wanted, []
            for (shape, request), spline in zip(guesses, splines, strict=True):
                ratio = spline.arcs / shape.arcs
                if spline.is_complete and (is_last or spline.arcs > shape.arcs - 0.7):
                    family = shape.family
                    circuit = conic(family.view.corridor, spline, shape.radices, family.twin)
                    starts.append((replace(shape, arcs=len(spline.signs)), circuit))
                elif ratio < 2:  # an arc's error is about cubic in its length
                    wanted.append((shape, replace(request, error=request.error * ratio**3)))
        return starts

    def _refit(self, shape: Shape, circuit: Circuit) -> Refit:
        """The weights that are free are those that cost nothing by the objective."""
        view, objective = shape.family.view, self.objective
        if objective.measure == "unstable" and not objective.max_width:
            free = free_weights(circuit, layered=False)
        else:
            tapped = objective.block or bool(view.needs_carry)  # no ReLU may read a shared sum
            circuit = lay_out(circuit, tapped).circuit()
            free = free_weights(circuit, layered=True)
            free[:-1, ~circuit.rectified & ~circuit.weights[:-1].any(axis=0)] = False
            free[2:, 0] = True
            free[-1, 2:-1] |= tapped
            if objective.measure == "params":
                free = circuit.weights != 0
        return Refit(circuit, free, view.corridor)

    def _is_wanted(self, trial: _Trial) -> bool:
        is_near = trial.refit.error < tuning.NEAR_AIM * trial.aim
        is_affordable = is_near or self._steps_left > -tuning.OVERRUN
        return (
            is_affordable and trial.aim > 0 and self.conics.cost(trial.shape) < self.pool.best_size
        )

    def _race(self, trials: list[_Trial]) -> None:
        """Takes the trials from one checkpoint to the next, the best first, until one succeeds."""
        for steps, factor in tuning.CHECKPOINTS:
            for trial in sorted(trials, key=lambda trial: trial.refit.error):
                refit = trial.refit
                while refit.steps < steps and self._is_wanted(trial):
                    refit.step()
                    self._steps_left -= refit.step_cost
                    if refit.error <= trial.aim:
                        self._add_to_pool(trial)
            trials = [t for t in trials if self._is_wanted(t) and t.refit.error <= factor * t.aim]

    def _add_to_pool(self, trial: _Trial) -> None:
        """If rounding takes the network past the tolerance, the trial goes on at a lower aim."""
        pool, shape, refit = self.pool, trial.shape, trial.refit
        description = shape.family.view.describe(f"{shape.description}, refitted")
        found = pool.add_circuit(shape.family.view, refit.circuit, "conic", description)
        share = found.share_in(pool.dtype)
        trial.aim = 0 if share <= pool.goal.usable else refit.error + pool.goal.aim - share
        self._steps_left -= tuning.LAYOUT_COST
