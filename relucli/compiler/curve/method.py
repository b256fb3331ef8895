"""The method for one input and one output: search, prove, and repeat if the proof fails."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from relucli.compiler.built import Attempt, Built
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.search import search, shallow_pieces, shallow_polyline
from relucli.compiler.curve.tables import table_goal
from relucli.compiler.curve.unmet import unmet
from relucli.compiler.driver import FLOAT32_ALLOWANCE
from relucli.compiler.layout.polyline import polyline_network
from relucli.compiler.settle import inner_options, settle
from relucli.core.claim.claim import Claim
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr
from relucli.core.expression.polyline import Polyline
from relucli.errors import BadInput, Undecided, Unmet
from relucli.guess.floats import function_of
from relucli.guess.kinks import kinks
from relucli.kernel.one_input.enclosure import enclose
from relucli.kernel.one_input.prove import slack_for
from relucli.kernel.verdict import Verdict
from relucli.options import Options

ROUNDS = 5
MOST_COUNTED = 300  # a larger shallow network's size is estimated


def goal_for(f: Expr, span: Interval, eps: float, rel: float = 0.0, norm: str = "max") -> Goal:
    """Raises BadInput if f has a pole, a jump or no real value on the span."""
    goal = Goal(function_of(f), *span.outer, eps, rel, norm=norm)
    if isinstance(f.value, Polyline) and f.args[0].op == "var":
        return table_goal(f.value, goal)
    with np.errstate(all="ignore"):
        sizes = np.abs(goal.f(goal.from_unit(np.linspace(0, 1, 63))))
    grain = 2.0**-42 * np.median(np.nan_to_num(sizes, posinf=0))  # no use in being finer than this
    enclosure = enclose(f, span, slack_for(eps and max(eps, grain)), slack_for(rel))
    return replace(goal, kinks=kinks(f, goal.lo, goal.hi), samples=enclosure.edges)


def _goal_of(claim: Claim) -> Goal:
    (output,), (span,) = claim.outputs, claim.domain.spans
    # The proof moves an absolute error to one side afterwards; a relative one must start there.
    reach, side = (1.0, claim.side) if claim.rel_eps else (claim.reach, "both")
    eps, rel = reach * float(output.eps), float(claim.rel_eps)
    return replace(goal_for(output.target, span, eps, rel, claim.norm), side=side)


def floor_of(claim: Claim) -> int:
    """The fewest unstable ReLUs that any network needs, for one input and one output."""
    return _facts(_goal_of(claim))["floor"]


def compile_one_input(claim: Claim, options: Options) -> Attempt:
    first = _goal_of(claim)
    _require_room(first)
    limits = inner_options(claim, options)

    is_auto = options.dtype == "auto"
    ceiling, is_float32_sure = _try_float32(first, limits) if is_auto else (math.inf, False)

    def attempt(dtype: str) -> Built:
        goal, is_optional = first, is_auto and dtype == "float32"
        for round_ in range(ROUNDS):
            quick = round_ > 1 or (is_float32_sure and not is_optional)
            try:
                most = ceiling if is_optional else math.inf
                best = search(goal, limits, dtype, quick=quick, ceiling=most)[0]
            except Unmet:
                if is_optional:
                    raise
                raise unmet(first, claim, options, dtype) from None
            facts = _facts(first, best.method == "shallow") | {"construction": best.description}
            built = settle(best.network, replace(claim, method=best.method), options, dtype, facts)
            if built.verdict.proved:
                return built
            goal = _corrected(goal, built.verdict, best.error, round_)
        bound = built.verdict.error_bound
        raise Undecided(built.verdict.reason, **({} if bound is None else {"error_bound": bound}))

    return attempt


def _try_float32(goal: Goal, options: Options) -> tuple[float, bool]:
    """A size that float32 must stay below, and whether it is so small that it will be chosen.

    That is so if it matches float64 without refits, which then need not be made.
    """
    ceiling = math.inf
    with suppress(Unmet):
        wide = getattr(search(goal, options, quick=True)[0].size(block=False), options.minimize)
        ceiling = FLOAT32_ALLOWANCE * wide + 0.01
        narrow = search(goal, options, "float32", ceiling=ceiling)[0]
        return ceiling, getattr(narrow.size(block=False), options.minimize) <= wide
    return ceiling, False


def _require_room(goal: Goal) -> None:
    y = goal.f(goal.from_unit(np.union1d(np.linspace(0, 1, 1025), goal.to_unit(goal.samples))))
    if not goal.eps and y.min() <= 0 <= y.max():
        eps = f"{goal.rel * np.abs(y).max() / 100 or goal.rel:.0e}"
        raise BadInput(
            f"the target reaches 0, where --rel-eps alone allows no error at all; add --eps {eps}"
        )


def _corrected(goal: Goal, verdict: Verdict, error: float, round_: int) -> Goal:
    """With the places that the proof found, and room for rounding that the search missed."""
    rounding = max((bound.rounding for bound in verdict.errors), default=0.0)
    share = 0.99 ** (3**round_)
    if not goal.rel and rounding < goal.eps:
        share = min(share, max((goal.eps - rounding) / max(error, 1e-300), 0.3))
    return replace(goal.scaled(share), samples=np.append(goal.samples, verdict.suspects))


def _facts(goal: Goal, is_counted: bool = False) -> dict[str, Any]:
    """The size of the best shallow network, and the fewest unstable ReLUs that any can have."""
    pieces = neurons = math.ceil(shallow_pieces(goal))
    if goal.curve.lines <= MOST_COUNTED or is_counted:
        knots, values = shallow_polyline(goal.curve, goal.level)
        pieces, neurons = len(knots) - 1, polyline_network(knots, values).neurons
    return {"shallow_neurons": neurons, "floor": math.ceil(math.log2(pieces))}
