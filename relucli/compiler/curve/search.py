"""The search for small networks of one input. It is deterministic, and its budgets count steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.curve.candidates import (
    MANY_LINES,
    Candidate,
    Pool,
    guessed_rounding,
    usual_rounding,
)
from relucli.compiler.curve.cascade import cascades
from relucli.compiler.curve.conic_search import ConicSearch
from relucli.compiler.curve.corridor import Curve
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.least_squares import fewest_lines_rms
from relucli.compiler.curve.refit_search import GAINS, LEAST_LEVEL, RefitSearch
from relucli.compiler.curve.shallow import fewest_neurons, polyline_circuit
from relucli.compiler.curve.symmetry import View, views, with_tail
from relucli.compiler.size import Objective
from relucli.errors import Shortfall
from relucli.kernel import UNIT_ROUNDOFF
from relucli.options import Options
from relucli.progress import announce

MOST_LINES = 1_200_000  # the proof lists every piece
MOST_HINGES = 30_000  # of a shallow network, whose proof takes the square of their number
MOST_HINGES_BEHIND_FOLDS = 1500
FEW_LINES = 40  # up to here a polyline may well be the smallest
FEW_KINKS = 4  # a cascade must resolve each by its even grid
LARGE = {"neurons": 150, "params": 900}  # below these sizes a cascade never wins
LEAST_ROUNDINGS = 16  # of the input and the value, that any deep network has
HOPELESS = 3  # if rounding overshoots the room by so many rooms, no other shape will do


def shallow_pieces(goal: Goal) -> float:
    """About how many pieces the best polyline has: ∫√|f″| dx / (4√ε), and one for each kink."""
    return goal.curve.lines / math.sqrt(goal.leeway) + len(goal.curve.kinks)


def is_within_reach(goal: Goal, dtype: str) -> bool:
    """Whether there is any hope: neither the pieces nor the rounding of x and f rule it out."""
    return goal.curve.lines <= MOST_LINES and 2 * UNIT_ROUNDOFF[dtype] * goal.grain < 1


def search(
    goal: Goal,
    options: Options,
    dtype: str = "float64",
    *,
    quick: bool = False,
    block: bool = False,
    ceiling: float = math.inf,
) -> list[Candidate]:
    """The smallest network found that meets the goal on samples, rounding included. It is unproved.

    A `quick` search refits nothing. For a `block`, sizes are those of the tapped form, and the best
    network of each other depth follows. No size from the `ceiling` up is looked for.
    """
    objective = Objective.from_options(options, block)
    if found := searcher(goal, objective, options.method).run(dtype, quick, ceiling):
        return found
    most = MOST_HINGES if options.method == "shallow" or options.max_depth == 1 else MOST_LINES
    lines, rounding = goal.curve.lines, UNIT_ROUNDOFF[dtype] * goal.grain
    excess = max((lines / most) ** 2, LEAST_ROUNDINGS * rounding)  # pieces grow as eps^−1/2
    if lines > most and rounding < 0.01:
        cause = f"this tolerance takes {lines:.2g} linear pieces; the limit is {most:,}"
        raise Shortfall(cause, excess=excess)
    raise Shortfall.of_rounding(dtype, excess)


@lru_cache(maxsize=8)
def searcher(goal: Goal, objective: Objective, method: str) -> Search:
    """One search serves every dtype and effort."""
    return Search(goal, objective, method)


class Search:
    """A `level` is the share of the tolerance that a construction is asked to stay within."""

    def __init__(self, goal: Goal, objective: Objective, method: str) -> None:
        self.goal, self.objective, self.method = goal, objective, method
        self.pool = Pool(goal, objective)
        self._polylines: dict[tuple[View, float], Candidate] = {}
        self._ceilings: dict[tuple[str, bool], float] = {}  # of the searches done
        self._whole = View(goal.curve)

    @np.errstate(all="ignore")
    def run(self, dtype: str, quick: bool, ceiling: float = math.inf) -> list[Candidate]:
        self.pool.ask(dtype, ceiling)
        if not is_within_reach(self.goal, dtype):
            return []
        if ceiling > self._ceilings.get((dtype, quick), 0):
            self._ceilings[dtype, quick] = ceiling
            self._add_all(quick)
        return self.pool.best()

    def _add_all(self, quick: bool) -> None:
        """Cheap constructions come first, so that their sizes can rule out dear ones."""
        pool, measure = self.pool, self.objective.measure
        is_deep = self.method != "shallow" and self.objective.max_depth not in (0, 1)
        has_polylines = self.method not in ("conic", "cascade")
        if has_polylines:
            self._add_polylines([self._whole], math.inf if measure == "depth" else FEW_LINES)
            is_deep &= pool.record > (1 if measure in ("depth", "unstable") else 4)
            self._add_polylines(self._views[1:] if is_deep else [], FEW_LINES)
        if is_deep and self.method != "cascade":
            self._add_conics(quick)
        if pool.level < -HOPELESS:
            return
        if is_deep and self.method != "conic" and pool.record > LARGE.get(measure, 0):
            for view in self._views[:-3:-1]:
                if len(view.curve.kinks) <= FEW_KINKS or self.method == "cascade":
                    self._lowering(partial(self._cascades, view))
        if has_polylines:
            self._add_polylines(self._views[:0:-1] if is_deep else [], MOST_HINGES_BEHIND_FOLDS)
            self._add_polylines([self._whole], MOST_HINGES)

    def _add_conics(self, quick: bool) -> None:
        def unrefitted(level: float) -> list[Candidate]:
            if self.goal.curve.lines > MANY_LINES:  # a second try would cost more than it can gain
                return self._conics.build(0.98 * level * self.goal.leeway, 1)
            return self._conics.build(level * self.goal.leeway, 2 if quick else 3)

        if not quick and self.objective.measure in GAINS:
            if usual_rounding(self.goal, self.pool.dtype) > 2:
                unrefitted(self.goal.level)  # to learn how much room the rounding takes
            RefitSearch(self._conics).run()
        self._lowering(unrefitted)

    @cached_property
    def _views(self) -> list[View]:
        """The target itself, and the most folded forms of it."""
        return [self._whole, *views(self.goal.curve)[1:][-3:]]

    @cached_property
    def _conics(self) -> ConicSearch:
        is_tail_free = self.objective.measure != "unstable"
        return ConicSearch(self.pool, [with_tail(v) if is_tail_free else v for v in self._views])

    def _lowering(self, build: Callable[[float], Sequence[Candidate]]) -> None:
        """Builds again with less error, for as long as the smallest result misses the tolerance."""
        pool = self.pool
        level = self.goal.level - (guessed_rounding(self.goal, pool.dtype) or 0)
        for _ in range(5):
            built = [each for each in build(level) if pool.would_win(each)]
            if not built:
                return
            nearest = min(built, key=lambda each: each.share)
            rounding = nearest.need(pool.dtype) - nearest.share
            left = (self.goal.level - 1.05 * rounding) / max(nearest.share / level, 1)
            if not (level := min(left, 0.97 * level)) > LEAST_LEVEL / 2:
                return

    def _add_polylines(self, choices: Sequence[View], most_lines: float) -> None:
        for view in choices:
            lines = view.curve.lines / math.sqrt(self.goal.leeway)
            least = {"params": 2 * lines, "depth": 0}.get(self.objective.measure, lines)
            if lines <= min(most_lines, MOST_HINGES) and 0.7 * least - 2 < self.pool.record:
                self._lowering(partial(self._polyline, view))

    def _polyline(self, view: View, level: float) -> list[Candidate]:
        if (view, level) not in self._polylines:
            knots, values = shallow_polyline(view.curve, level)
            if view.folds and len(knots) <= MOST_HINGES_BEHIND_FOLDS:
                circuit, lines = polyline_circuit(knots, values), f"{len(knots) - 1} lines"
                found = self.pool.add_circuit(view, circuit, "folds", lines)
            else:
                found = self.pool.add_polyline(*shallow_polyline(self.goal.curve, level))
            self._polylines[view, level] = found
        return [self._polylines[view, level]]

    def _cascades(self, view: View, level: float) -> list[Candidate]:
        announce("folding a cascade")
        record = self.pool.record if self.objective.measure in ("neurons", "unstable") else math.inf
        found = cascades(view.curve.scaled(level * self.goal.leeway), int(min(record, 300)))
        return [
            self.pool.add_circuit(view, circuit, "cascade", f"{cells:,} even pieces")
            for cells, circuit in found
        ]


@lru_cache(maxsize=8)
def shallow_polyline(curve: Curve, level: float) -> tuple[Floats, Floats]:
    return fewest_lines_rms(curve, level) if curve.rms else fewest_neurons(curve, level)
