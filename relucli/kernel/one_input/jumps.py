"""One attempt to enclose a function that has stairs, `step` or `floor`, on one panel.

Where every stair keeps one level, the function is one without stairs. Each jump gets a panel of
its own, a float or two wide, on which only the range of the function is kept.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from flint import arb

from relucli.core.arithmetic.balls import bounds_over, exact_form, float_bounds
from relucli.core.arithmetic.bounds import EVERYTHING, Bounds, Undefined, hull, node_bounds
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, bottom_up, var
from relucli.core.expression.piecewise import stairs_of, with_levels
from relucli.guess.anchors import find_anchor
from relucli.kernel.limits.models import Approach
from relucli.kernel.one_input.panels import PanelOutcome, attempt, is_sliver, jet_on, jump_panel

MOST_CASES = 64
MANY_LEVELS = 256  # with more in a cell, a floor may be as good as a line
NARROWEST_JUMP = 2.0**-124  # share of the span; beside 0, floats are needlessly fine
Levels = Callable[[Expr], Bounds]  # bounds on a stair, in some part of a cell


def attempt_with_stairs(f: Expr, lo: float, hi: float, span: Interval) -> PanelOutcome:
    """Raises BadInput where f is proved to have a pole or no real value."""
    on_cell = partial(_levels_on, lo, hi)
    g = _settle(f, on_cell)
    stairs = stairs_of([g])
    if not stairs or not (levels := on_cell(stairs[0])).ball.is_finite():
        # The limits on two sides of a point need not agree.
        return replace(attempt(g, lo, hi, span), function=g, limit=None)
    margin = _margin(stairs[0], (levels.lo + levels.hi + 1) / 2)
    anchor = find_anchor(margin, lo, hi, span)
    if anchor and lo <= float_bounds(anchor)[0] and float_bounds(anchor)[1] <= hi:
        below, above = float_bounds(anchor)
    else:
        anchor, below = None, _root_estimate(margin, lo, hi)
        above = below
    if below == above:
        gap = max(math.ulp(below), NARROWEST_JUMP * span.outer[1] - NARROWEST_JUMP * span.outer[0])
        below, above = below - gap, above + gap
    if lo < below or above < hi:
        is_fine = levels.hi - levels.lo > MANY_LEVELS
        outcome = attempt(g, lo, hi, span) if is_fine else PanelOutcome()
        return replace(outcome, limit=None, cuts=(below, above))
    if anchor:
        return _over_jump(g, lo, hi, span, _parts_beside(g, anchor, lo, hi, span))
    return _over_jump(g, lo, hi, span, ((each, lo, hi, span) for each in _cases(g, on_cell)))


def _root_estimate(margin: Expr, lo: float, hi: float) -> float:
    """Only a place to cut, so it may be wrong."""
    with suppress(Undefined):
        _, places = jet_on(Expr("abs", [margin]), lo, hi)
        if places and hi - lo > 2 * math.ulp(max(-lo, hi)):
            return min(max(places[-1][0], lo), hi)
    return lo / 2 + hi / 2


StairlessPart = tuple[
    Expr, float, float, Interval
]  # a function without stairs, and where f may equal it


def _parts_beside(
    f: Expr, anchor: Expr, lo: float, hi: float, span: Interval
) -> Iterator[StairlessPart]:
    """On each side of an exact place, and at it. Stairs that jump there do so together."""
    (below, above), seen = float_bounds(anchor), set()
    sides = [(1, below, hi, Interval(anchor, span.hi)), (-1, lo, above, Interval(span.lo, anchor))]
    for direction, start, stop, side in sides:
        if start < stop and side.lo != side.hi:
            approach = Approach(anchor, direction, stop if direction > 0 else start)
            for each in _cases(f, partial(_levels_beside, approach)):
                seen.add(each)
                yield each, start, stop, side
    for each in _cases(f, partial(_levels_at, anchor)):
        if each not in seen:
            yield each, below, above, span


def _over_jump(
    f: Expr, lo: float, hi: float, span: Interval, parts: Iterator[StairlessPart]
) -> PanelOutcome:
    listed = list(islice(parts, MOST_CASES + 1))
    if len(listed) > MOST_CASES:
        listed = [(f, lo, hi, span)]
    # A part's own span ends at the jump, but only an end of the whole span allows clipping.
    outcomes, ends = [attempt(*part, is_sliver(lo, hi, span)) for part in listed], []
    for outcome in outcomes:
        if not outcome.panel:
            return replace(outcome, is_jump=True)
        ends += [arb(outcome.panel.low), arb(outcome.panel.high)]
    singular = next((outcome for outcome in outcomes if outcome.anchor), PanelOutcome())
    panel = jump_panel(hull(*ends), lo, hi)
    return PanelOutcome(panel, trouble=singular.trouble, anchor=singular.anchor, is_jump=True)


def _settle(f: Expr, levels: Levels) -> Expr:
    """f with a constant for each stair that keeps one level."""
    return with_levels(f, lambda stair: _only_level(levels(stair)))


def _only_level(levels: Bounds) -> int | None:
    first, last = _whole_ends(levels) or (0, 1)
    return first if first == last else None


def _whole_ends(levels: Bounds) -> tuple[int, int] | None:
    if not max(-levels.lo, levels.hi) < 2**64:
        return None
    return int(levels.lo.ceil().unique_fmpz()), int(levels.hi.floor().unique_fmpz())


def _cases(f: Expr, levels: Levels) -> Iterator[Expr]:
    """Functions of which, at each point, f equals one."""
    waiting = [f]
    while waiting:
        g = _settle(waiting.pop(), levels)
        stairs = stairs_of([g])
        ends = _whole_ends(levels(stairs[0])) if stairs else None
        if ends and ends[1] - ends[0] == 1:
            waiting += [with_levels(g, {stairs[0]: level}.get) for level in ends]
        else:
            yield g


def _margin(stair: Expr, level: arb) -> Expr:
    """An expression that is at least 0 where the stair has reached the whole part of a level."""
    return stair.args[0] - (int(level.mid().floor().unique_fmpz()) if stair.op == "floor" else 0)


def _levels_on(lo: float, hi: float, stair: Expr) -> Bounds:
    if not stair.variables:
        return _levels_at(stair, stair)
    with suppress(Undefined):
        [levels] = bounds_over([stair], dict.fromkeys(stair.variables, Bounds(arb(lo), arb(hi))))
        if levels.lo == levels.hi:
            return levels
    with suppress(Undefined):
        return node_bounds(stair, [jet_on(stair.args[0], lo, hi)[0].bounds])
    return EVERYTHING


def _levels_beside(approach: Approach, stair: Expr) -> Bounds:
    """On one side of the anchor. The reciprocal of a margin has a germ only if it is never 0."""
    levels = EVERYTHING
    with suppress(Undefined):
        levels = node_bounds(stair, [approach.germ_of(stair.args[0]).bounds])
        if (ends := _whole_ends(levels)) and ends[1] - ends[0] == 1:
            signs = approach.germ_of(1 / _margin(stair, arb(ends[1]))).jet.bounds
            if signs.is_nonzero:
                return hull(arb(ends[1] if signs.lo > 0 else ends[0]))
    return levels


def _levels_at(anchor: Expr, stair: Expr) -> Bounds:
    with suppress(Undefined):
        value = bottom_up([stair], exact_form, {var(name): anchor for name in stair.variables})
        return bounds_over(value, {})[0]
    return EVERYTHING
