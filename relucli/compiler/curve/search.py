"""The search for small networks of one input. It is deterministic, and its budgets count steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.curve import tuning
from relucli.compiler.curve.candidates import (
    Candidate,
    Pool,
    guessed_rounding,
    usual_rounding,
)
from relucli.compiler.curve.cascade import cascades
from relucli.compiler.curve.conic_search import ConicSearch
from relucli.compiler.curve.corridor import Corridor
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.grouping import grouped_polyline, grouped_size
from relucli.compiler.curve.least_squares import fewest_lines_rms
from relucli.compiler.curve.prune_search import PruneSearch
from relucli.compiler.curve.refit_search import RefitSearch
from relucli.compiler.curve.shallow import fewest_neurons, polyline_circuit
from relucli.compiler.curve.symmetry import View, views, with_tail
from relucli.compiler.curve.tuning import EFFORTS, Effort
from relucli.compiler.size import Objective
from relucli.errors import Shortfall
from relucli.kernel import UNIT_ROUNDOFF
from relucli.options import Options
from relucli.progress import announce

MOST_LINES = 1_200_000  # the proof lists every piece
MOST_HINGES = 30_000  # of a shallow network, whose proof takes the square of their number
LEAST_ROUNDINGS = 16  # of the input and the value, that any deep network has


def shallow_pieces(goal: Goal) -> float:
    """About how many pieces the best polyline has: ∫√|f″| dx / (4√ε), and one for each kink."""
    return goal.corridor.lines / math.sqrt(goal.peak_ratio) + len(goal.corridor.kinks)


def is_within_reach(goal: Goal, dtype: str) -> bool:
    """Whether neither the number of pieces nor the rounding of x and f rules the goal out."""
    return goal.corridor.lines <= MOST_LINES and 2 * UNIT_ROUNDOFF[dtype] * goal.sensitivity < 1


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
    longest = "thorough" if options.effort == "thorough" else "normal"
    effort = _effort("quick" if quick else longest, objective)
    if found := searcher(goal, objective, options.method).run(dtype, effort, ceiling):
        return found
    most = MOST_HINGES if options.method == "shallow" or options.max_depth == 1 else MOST_LINES
    lines, rounding = goal.corridor.lines, UNIT_ROUNDOFF[dtype] * goal.sensitivity
    excess = max((lines / most) ** 2, LEAST_ROUNDINGS * rounding)  # pieces grow as eps^−1/2
    if lines > most and rounding < 0.01:
        cause = f"this tolerance takes {lines:.2g} linear pieces; the limit is {most:,}"
        raise Shortfall(cause, excess=excess)
    raise Shortfall.of_rounding(dtype, excess)


def _effort(name: str, objective: Objective) -> Effort:
    """Pruning for few unstable ReLUs gives each its own layer, which would break any limit."""
    is_limited = objective.max_width or objective.max_depth
    if objective.block or (is_limited and objective.measure == "unstable"):
        return EFFORTS[name]
    return tuning.PRUNING_EFFORTS.get((name, objective.measure), EFFORTS[name])


@lru_cache(maxsize=8)
def searcher(goal: Goal, objective: Objective, method: str) -> Search:
    """One search serves every dtype and effort."""
    return Search(goal, objective, method)


class Search:
    """An `aim` is the share of the tolerance that a construction is asked to stay within."""

    def __init__(self, goal: Goal, objective: Objective, method: str) -> None:
        self.goal, self.objective, self.method = goal, objective, method
        self.pool = Pool(goal, objective)
        self._polylines: dict[tuple[View, float], Candidate] = {}
        self._ceilings: dict[tuple[str, Effort], float] = {}  # of the searches done
        self._whole = View(goal.corridor)

    @np.errstate(all="ignore")
    def run(self, dtype: str, effort: Effort, ceiling: float = math.inf) -> list[Candidate]:
        self.pool.start_request(dtype, ceiling)
        if not is_within_reach(self.goal, dtype):
            return []
        if ceiling > self._ceilings.get((dtype, effort), 0):
            self._ceilings[dtype, effort] = ceiling
            self._add_all(effort)
        return self.pool.best()

    def _add_all(self, effort: Effort) -> None:
        """Cheap constructions come first, so that their sizes can rule out expensive ones."""
        pool, measure = self.pool, self.objective.measure
        is_deep = self.method != "shallow" and self.objective.max_depth not in (0, 1)
        has_polylines = self.method not in ("conic", "cascade")
        if has_polylines:
            self._add_polylines([self._whole], math.inf if measure == "depth" else tuning.FEW_LINES)
            is_deep &= pool.best_size > (1 if measure in ("depth", "unstable") else 4)
            self._add_polylines(self._views[1:] if is_deep else [], tuning.FEW_LINES)
        if is_deep and self.method != "cascade":
            self._add_conics(effort)
        # A polyline rounds little where f is small, so judge by the corridor's widest part.
        if pool.aim < -tuning.HOPELESS_ROUNDING * self.goal.corridor.spread:
            return
        if (
            is_deep
            and self.method != "conic"
            and pool.best_size > tuning.LEAST_CASCADE_SIZE.get(measure, 0)
        ):
            for view in self._views[:-3:-1]:
                if (
                    len(view.corridor.kinks) <= tuning.MOST_CASCADE_KINKS
                    or self.method == "cascade"
                ):
                    self._build_until_met(partial(self._cascades, view))
        if has_polylines:
            self._add_polylines(
                self._views[:0:-1] if is_deep else [], tuning.MOST_HINGES_BEHIND_FOLDS
            )
            self._add_polylines([self._whole], MOST_HINGES)
        if is_deep and self.method != "cascade":
            self._prune(effort, effort.prune_steps, tuning.MOST_REFIT_LINES)
            if effort.groups_hinges:
                self._add_grouped(self._views if has_polylines else [])
            self._prune(effort, effort.last_steps, tuning.MOST_LAST_LINES)

    def _prune(self, effort: Effort, steps: float, most_lines: float) -> None:
        if steps:
            PruneSearch(RefitSearch(self._conics, effort), steps, most_lines).run()

    def _add_grouped(self, polyline_views: Sequence[View]) -> None:
        announce("grouping hinges")
        self._build_until_met(lambda aim: self._conics.build_grouped(aim * self.goal.peak_ratio))
        for view in polyline_views:
            self._build_until_met(partial(self._grouped_polyline, view))

    def _add_conics(self, effort: Effort) -> None:
        def build_unrefitted(aim: float) -> list[Candidate]:
            if (
                self.goal.corridor.lines > tuning.MANY_LINES
            ):  # a second try would cost more than it can gain
                return self._conics.build(tuning.ONE_TRY_SHARE * aim * self.goal.peak_ratio, 1)
            return self._conics.build(aim * self.goal.peak_ratio, effort.unrefitted_shapes)

        if effort.refit_steps and self.objective.measure in tuning.REFIT_GAIN:
            if usual_rounding(self.goal, self.pool.dtype) > 2:
                build_unrefitted(self.goal.aim)  # to learn how much of the tolerance rounding takes
            RefitSearch(self._conics, effort).run()
        self._build_until_met(build_unrefitted)

    @cached_property
    def _views(self) -> list[View]:
        """The target itself, and the most folded forms of it."""
        return [self._whole, *views(self.goal.corridor)[1:][-tuning.MOST_VIEWS :]]

    @cached_property
    def _conics(self) -> ConicSearch:
        is_tail_free = self.objective.measure != "unstable"
        return ConicSearch(self.pool, [with_tail(v) if is_tail_free else v for v in self._views])

    def _build_until_met(self, build: Callable[[float], Sequence[Candidate]]) -> None:
        """Builds again with less error, for as long as the smallest result misses the tolerance."""
        pool = self.pool
        aim = self.goal.aim - (guessed_rounding(self.goal, pool.dtype) or 0)
        for _ in range(tuning.MOST_REBUILDS):
            built = [each for each in build(aim) if pool.would_win(each)]
            if not built:
                return
            nearest = min(built, key=lambda each: each.share)
            rounding = nearest.share_in(pool.dtype) - nearest.share
            left = (self.goal.aim - tuning.ROUNDING_MARGIN * rounding) / max(nearest.share / aim, 1)
            if not (aim := min(left, tuning.REBUILD_SHARE * aim)) > tuning.LEAST_AIM / 2:
                return

    def _add_polylines(self, choices: Sequence[View], most_lines: float) -> None:
        for view in choices:
            lines = view.corridor.lines / math.sqrt(self.goal.peak_ratio)
            least = {"params": 2 * lines, "depth": 0}.get(self.objective.measure, lines)
            if (
                lines <= min(most_lines, MOST_HINGES)
                and tuning.LEAST_LINES_SHARE * least - 2 < self.pool.best_size
            ):
                self._build_until_met(partial(self._polyline, view))

    def _polyline(self, view: View, aim: float) -> list[Candidate]:
        if (view, aim) not in self._polylines:
            knots, values = shallow_polyline(view.corridor, aim)
            if view.folds and len(knots) <= tuning.MOST_HINGES_BEHIND_FOLDS:
                circuit, lines = polyline_circuit(knots, values), f"{len(knots) - 1} lines"
                found = self.pool.add_circuit(view, circuit, "folds", view.describe(lines))
            else:
                found = self.pool.add_polyline(*shallow_polyline(self.goal.corridor, aim))
            self._polylines[view, aim] = found
        return [self._polylines[view, aim]]

    def _grouped_polyline(self, view: View, aim: float) -> list[Candidate]:
        measure, lines = self.objective.measure, view.corridor.lines
        least = int(tuning.LEAST_LINES_SHARE * lines / math.sqrt(self.goal.peak_ratio))
        if lines > MOST_HINGES or grouped_size(least, 1, measure) >= self.pool.best_size:
            return []
        knots, values = shallow_polyline(view.corridor, aim)
        if grouped_size(len(knots) - 1, 1, measure) >= min(self.pool.best_size, len(knots)):
            return []
        circuit = grouped_polyline(knots, values)
        text = view.describe(f"{len(knots) - 1:,} lines, grouped")
        return self.pool.add_grouped(view, circuit, "grouped", text)

    def _cascades(self, view: View, aim: float) -> list[Candidate]:
        announce("folding a cascade")
        best_size = (
            self.pool.best_size if self.objective.measure in ("neurons", "unstable") else math.inf
        )
        found = cascades(view.corridor.scale(aim * self.goal.peak_ratio), int(min(best_size, 300)))
        return [
            self.pool.add_circuit(view, circuit, "cascade", view.describe(f"{cells:,} even pieces"))
            for cells, circuit in found
        ]


@lru_cache(maxsize=8)
def shallow_polyline(corridor: Corridor, aim: float) -> tuple[Floats, Floats]:
    return fewest_lines_rms(corridor, aim) if corridor.rms else fewest_neurons(corridor, aim)
