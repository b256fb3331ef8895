"""The method for one input and one output."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.search import search, shallow_pieces, shallow_polyline
from relucli.compiler.curve.targets import goals_of
from relucli.compiler.derivation.roles import from_roles
from relucli.compiler.draft import Draft
from relucli.compiler.layout.polyline import polyline_network
from relucli.compiler.method import Attempt, Method
from relucli.core.claim.claim import Claim
from relucli.errors import Shortfall

MOST_COUNTED = 300  # a larger shallow network's size is estimated
MOST_REFITS = 2  # attempts that refit; later ones keep to the constructions as they are


class CurveMethod(Method):
    """Searches the constructions of one input, on samples of the target's corridor."""

    reads_suspects = True
    gains_from_effort = True

    @cached_property
    def goal(self) -> Goal:
        return goals_of(self.claim)[0]

    def forecast(self) -> float | None:
        with suppress(Shortfall):
            return self.objective.of(search(self.goal, self.options, quick=True)[0].size())
        return None

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        goal, (share,) = self.goal, attempt.share
        if attempt.failures:
            goal = replace(goal.scale(share), samples=np.append(goal.samples, attempt.suspects))
        quick = attempt.failures >= MOST_REFITS or self.options.effort == "quick"
        ceiling = attempt.ceiling + 0.01  # the search looks only below its ceiling
        best = search(goal, self.options, attempt.dtype, quick=quick, ceiling=ceiling)[0]
        facts = _yardsticks(self.goal, best.method == "shallow")
        yield Draft(
            best.network,
            best.method,
            facts=facts | {"construction": best.description},
            used=np.array([share * best.share_in(attempt.dtype)]),
            unstable=best.unstable,
            derivation=from_roles(best.roles),
        )


def floor_of(claim: Claim) -> int:
    """The fewest unstable ReLUs that any network needs, for one input and one output."""
    return _yardsticks(goals_of(claim)[0])["floor"]


def _yardsticks(goal: Goal, is_counted: bool = False) -> dict[str, Any]:
    """The size of the best shallow network, and the fewest unstable ReLUs that any can have."""
    pieces = neurons = math.ceil(shallow_pieces(goal))
    if goal.corridor.lines <= MOST_COUNTED or is_counted:
        knots, values = shallow_polyline(goal.corridor, goal.aim)
        pieces, neurons = len(knots) - 1, polyline_network(knots, values).neurons
    return {"shallow_neurons": neurons, "floor": math.ceil(math.log2(pieces))}
