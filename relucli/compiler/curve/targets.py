"""From a target of one input to a goal for the search: its corridor, kinks and narrow features."""

from dataclasses import replace

import numpy as np

from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.jumps import LARGEST_JUMP, bridge_jumps, jump_refusal
from relucli.compiler.curve.tables import table_goal
from relucli.core.claim.claim import Claim
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr
from relucli.core.expression.polyline import Polyline
from relucli.errors import BadInput
from relucli.guess.floats import function_of
from relucli.guess.kinks import kinks
from relucli.kernel import enclose, slack_for


def goal_for(f: Expr, span: Interval, eps: float, rel: float = 0.0, norm: str = "max") -> Goal:
    """Raises BadInput if f has a pole or no real value on the span."""
    goal = Goal(function_of(f), *span.outer, eps, rel, norm=norm)
    if isinstance(f.value, Polyline) and f.args[0].op == "var":
        return table_goal(f.value, goal)
    with np.errstate(all="ignore"):
        sizes = np.abs(goal.f(goal.from_unit(np.linspace(0, 1, 63))))
    finest = 2.0**-42 * np.median(np.nan_to_num(sizes, posinf=0))  # floats resolve no more
    enclosure = enclose(f, span, slack_for(eps and max(eps, finest)), slack_for(rel))
    goal = replace(goal, kinks=kinks(f, goal.lo, goal.hi), samples=enclosure.edges)
    if not enclosure.jumps.size:
        return goal
    is_straight = not enclosure.coefficients[2:].any()
    return bridge_jumps(goal, enclosure.jumps, is_straight)


def goals_of(claim: Claim) -> list[Goal]:
    """One for each output of a claim with one input."""
    # The driver moves an absolute error to one side afterwards; a relative one must start there.
    reach, side = (1.0, claim.side) if claim.rel_eps else (claim.reach, "both")
    rel, (span,) = float(claim.rel_eps), claim.domain.spans
    goals = [
        replace(goal_for(each.target, span, reach * float(each.eps), rel, claim.norm), side=side)
        for each in claim.outputs
    ]
    for goal in goals:
        _require_tolerance(goal)
        place, size = goal.largest_jump
        least = abs(goal.f(np.array([place]))[0]) - size / 2 if size else 0
        if goal.norm == "max" and size > LARGEST_JUMP * (goal.eps + rel * max(least, 0)):
            raise jump_refusal(f"{claim.domain.names[0]} = {place:z.9g}", size)
    return goals


def _require_tolerance(goal: Goal) -> None:
    if goal.eps:
        return
    y = goal.f(goal.from_unit(np.union1d(np.linspace(0, 1, 1025), goal.to_unit(goal.samples))))
    if y.min() <= 0 <= y.max():
        eps = f"{goal.rel * np.abs(y).max() / 100 or goal.rel:.0e}"
        raise BadInput(
            f"the target reaches 0, where --rel-eps alone allows no error at all; add --eps {eps}"
        )
