"""The last stage of the search: start from shapes that are too small, and refit them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import cycle

from relucli.compiler.curve.arcs import Spline
from relucli.compiler.curve.conic import conic
from relucli.compiler.curve.conic_search import ConicSearch
from relucli.compiler.curve.refit import Refit
from relucli.compiler.curve.shapes import Shape
from relucli.compiler.layout.layering import lay_out
from relucli.progress import announce

MOST_LINES = 1200  # beyond these, a refit is slow and gains little
MOST_ARCS = 60
FEW_ARCS = 16  # with more, a step is dear and some arc is likely to stay bad
BUDGET = 250
LEAST_LEVEL = 0.15  # if rounding leaves less of the room, the dtype is given up
HOPE = 0.35  # the share of the rounding so far that a new refit is hoped to save
SHAPES_IN_A_ROUND = 4
PATIENCE = 0.45  # the sum of the margins by which rounds may fail to improve on the best
# Unstable ReLUs are few and dear, so a whole network's search for them has more of both.
UNSTABLE_BUDGET, UNSTABLE_PATIENCE = 1000, 3.0
# A refit ends in a local minimum, so trusts change by the start, and directions by the round.
TRUSTS = (3.0, 4.5, 2.0, 3.4, 8.0, 2.6, 1.4)
BACKWARDS = (True, False)
# A refit mostly gains the first factor on a spline of trust 3, and seldom more than the second.
GAINS = {"neurons": (1.35, 1.9), "unstable": (1.7, 3.5), "params": (1.2, 1.6)}
# After so many steps, a refit whose error is more than so many times its aim is dropped.
HURDLES = ((7, 1.7), (13, 1.2), (20, 1.07), (28, 1.02), (36, 0.0))


@dataclass(eq=False)
class Trial:
    shape: Shape
    refit: Refit
    aim: float  # the error, in rooms, at which it should fit


class RefitSearch:
    """The budget counts the effort of refit steps and of arcs fitted."""

    def __init__(self, conics: ConicSearch) -> None:
        self.conics, self.pool, self.objective = conics, conics.pool, conics.objective
        self._trusts, self._backwards = cycle(TRUSTS), cycle(BACKWARDS)
        self._budget = self._level = 0.0

    def run(self) -> None:
        """Starts at the size that refits mostly reach; goes down on success, and up on failure."""
        pool, conics = self.pool, self.conics
        usual, lucky = (gain * pool.goal.leeway for gain in GAINS[self.objective.measure])
        self._level, failed, doubt = self._hopeful_level(), 0.0, 0.0
        if self._level <= LEAST_LEVEL or not (likely := conics.shapes(usual * self._level, 3.0)):
            return
        bulk = max(1, likely[0].arcs / FEW_ARCS)
        is_long = self.objective.measure == "unstable" and not self.objective.block
        budget, patience = (UNSTABLE_BUDGET, UNSTABLE_PATIENCE) if is_long else (BUDGET, PATIENCE)
        self._budget = budget * min(bulk / self._level, 2)
        count = max(1, round(SHAPES_IN_A_ROUND / bulk**2))
        while self._budget > 0 and doubt < patience:
            before = pool.record
            enough = self._below(min(before, conics.estimate(self._level * pool.goal.leeway)))
            if not 0 < enough < math.inf:
                return
            hope = conics.estimate(usual * self._level / bulk**0.5, 3.0)
            cap = min(enough, max(hope, failed and failed + max(1, (enough - failed) // 2)))
            announce(f"refitting networks of size {cap:.0f}")
            self._race(trials := self._started(self._shapes(cap, lucky * self._level)[:count]))
            if self._level <= LEAST_LEVEL:  # the round showed that rounding takes the tolerance
                return
            miss = min((trial.refit.error / self._level - 1 for trial in trials), default=1.0)
            if pool.record < before:
                doubt = 0.0
            else:
                failed, doubt = cap, doubt + (min(max(miss, 0.08), 0.3) if cap == enough else 0)

    def _hopeful_level(self) -> float:
        """Rounding differs much between refits, so one may well need less than those so far."""
        level = self.pool.level
        return level + HOPE * (self.pool.goal.level - level) if level > 0 else 0.0

    def _below(self, size: float) -> float:
        return min(size - 1, size * 0.975) if self.objective.measure == "params" else size - 1

    def _shapes(self, cap: float, most_slack: float) -> list[Shape]:
        """Those of at most this size that have a chance, the likeliest first."""
        conics, slacks = self.conics, {}
        most_arcs = min(MOST_ARCS, self.objective.max_width or MOST_ARCS)
        fineness = math.sqrt(self.pool.goal.leeway * self._level)
        for family, plans in conics.menu.items():
            lines = family.view.curve.lines
            for radices in plans if lines <= MOST_LINES else ():
                fixed, each = conics.price(Shape(family, radices, 1))
                arcs = int(min(max((cap - fixed) / each + 1e-6, 1), most_arcs))
                shape = Shape(family, radices, arcs)
                if conics.cost(shape) <= cap and (arcs * shape.pieces + 1) * fineness >= lines:
                    slacks[shape] = conics.slack_for(shape, 5.0) * (1 if family.leaning else 1.15)
        most_slack = min(most_slack, 1.35 * min(slacks.values(), default=0))
        return sorted((s for s in slacks if slacks[s] <= most_slack), key=slacks.__getitem__)

    def _started(self, shapes: list[Shape]) -> list[Trial]:
        """For each shape, a spline that just gets by with its arcs: a guess, and one correction."""
        if next(self._backwards):
            shapes = [replace(shape, family=shape.family.mirrored) for shape in shapes]
        wanted, trials = [], []
        for shape, trust in zip(shapes, self._trusts, strict=False):
            trust *= 1 if shape.family.leaning else 2
            slack = 0.92 * self.conics.slack_for(shape, trust)
            wanted.append((shape, shape.family.request(shape.pieces, slack, shape.arcs, trust)))
        for is_last in (False, True):
            splines = self.conics.fit([(shape.family.view, request) for shape, request in wanted])
            self._budget -= sum(0.3 * shape.arcs for shape, _ in wanted)
            guesses, wanted = wanted, []
            for (shape, request), spline in zip(guesses, splines, strict=True):
                ratio = spline.arcs / shape.arcs
                if spline.is_complete and (is_last or spline.arcs > shape.arcs - 0.7):
                    trials.append(self._trial(replace(shape, arcs=len(spline.signs)), spline))
                elif ratio < 2:
                    slack = request.slack * 1.05 * ratio ** (3 if ratio > 1 else 2)
                    wanted.append((shape, replace(request, slack=slack)))
        return trials

    def _trial(self, shape: Shape, spline: Spline) -> Trial:
        """The weights that are free are those that cost nothing by the objective."""
        view, objective = shape.family.view, self.objective
        circuit = conic(view.curve, spline, shape.radices, shape.family.twin)
        if objective.measure == "unstable" and not objective.max_width:
            free = circuit.level[:, None] > circuit.level
        else:
            tapped = objective.block or bool(view.carried)  # no ReLU may read a shared sum
            circuit = lay_out(circuit, tapped).circuit()
            free = circuit.level[:, None] == circuit.level + 1
            free[:-1, ~circuit.rectified & ~circuit.weights[:-1].any(axis=0)] = False
            free[2:, 0] = True
            free[-1, 2:-1] |= tapped
            if objective.measure == "params":
                free = circuit.weights != 0
        return Trial(shape, Refit(circuit, free, view.curve), self._level)

    def _is_wanted(self, trial: Trial) -> bool:
        return trial.aim > 0 and self.conics.cost(trial.shape) < self.pool.record

    def _race(self, trials: list[Trial]) -> None:
        """Takes the trials over the hurdles, the best first, until one of them fits."""
        for steps, factor in HURDLES:
            for trial in sorted(trials, key=lambda trial: trial.refit.error):
                refit = trial.refit
                while refit.steps < steps and self._budget > -30 and self._is_wanted(trial):
                    refit.step()
                    self._budget -= refit.effort
                    if refit.error <= trial.aim:
                        self._offer(trial)
            trials = [t for t in trials if self._is_wanted(t) and t.refit.error <= factor * t.aim]

    def _offer(self, trial: Trial) -> None:
        pool, shape, refit = self.pool, trial.shape, trial.refit
        description = f"{shape.description}, refitted"
        found = pool.add_circuit(shape.family.view, refit.circuit, "conic", description)
        spare = pool.goal.usable - found.need(pool.dtype)
        self._level = self._hopeful_level()
        trial.aim = 0 if spare >= 0 else refit.error + spare - 0.003
        self._budget -= 4
