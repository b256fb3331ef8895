"""The search for small networks of one input. It is deterministic, and its budgets count steps."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from relucli.compiler.candidates import Candidate, Objective, Pool
from relucli.compiler.search_conic import ConicSearch
from relucli.constructions.cascade import cascades
from relucli.constructions.goal import Goal
from relucli.constructions.shallow import fewest_lines, polyline_circuit
from relucli.constructions.symmetry import View, views
from relucli.errors import Unmet
from relucli.options import Options
from relucli.progress import announce

MOST_HINGES_BEHIND_FOLDS = 1500


def shallow_pieces(goal: Goal) -> float:
    """About how many pieces the best polyline has: ∫√|f″| dx / (4√ε)."""
    return goal.curve.lines


def search(
    goal: Goal,
    options: Options,
    dtype: str = "float64",
    *,
    quick: bool = False,
    block: bool = False,
) -> list[Candidate]:
    """Unproved networks that meet the goal on samples, best first."""
    objective = Objective(options.minimize, options.max_width, options.max_depth, block)
    found = Search(goal, objective, options.method, quick).run(dtype)
    if not found:
        raise Unmet("no network fits")
    return found


class Search:
    def __init__(self, goal: Goal, objective: Objective, method: str, quick: bool) -> None:
        self.goal, self.objective, self.method, self.quick = goal, objective, method, quick
        self.pool = Pool(goal, objective)

    @cached_property
    def views(self) -> list[View]:
        found = views(self.goal.curve)
        return found[:1] + found[1:][-3:]

    @cached_property
    def conics(self) -> ConicSearch:
        return ConicSearch(self.pool, self.views)

    def run(self, dtype: str) -> list[Candidate]:
        pool = self.pool
        pool.dtype = dtype
        slack = self.goal.usable - 0.002
        self._shallow(slack)
        for s in (slack, slack * 0.9, slack * 0.7):
            added = self.conics.build(s, 4)
            if not added or any(map(pool.fits, added)):
                break
        self._cascade(slack)
        if self.goal.curve.lines < pool.record:
            pool.add_polyline(*fewest_lines(self.goal.curve.scaled(slack)))
        return [candidate for _, candidate in pool.ranked() if pool.fits(candidate)]

    def _shallow(self, slack: float) -> None:
        for view in self.views:
            if view.curve.lines < 40:
                knots, values = fewest_lines(view.curve.scaled(slack))
                if view.folds:
                    circuit = polyline_circuit(knots, values)
                    self.pool.add_circuit(view, circuit, "shallow", f"{len(knots) - 1} lines")
                else:
                    self.pool.add_polyline(knots, values)

    def _cascade(self, slack: float) -> None:
        for view in self.views[-2:]:
            for cells, circuit in cascades(
                view.curve.scaled(slack), int(min(self.pool.record, 300)), 2
            ):
                self.pool.add_circuit(view, circuit, "cascade", f"cascade of {cells} lines")
