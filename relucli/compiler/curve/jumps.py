"""A continuous goal for a target that jumps: the constructions follow only continuous curves."""

import math
from dataclasses import replace

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.curve.goal import Goal
from relucli.errors import BadInput

UNCERTAIN = 2.0**-46  # share of the largest |x|: this near a jump, floats may take the wrong side
NEGLIGIBLE = 1e-3  # share of the tolerance
LARGEST_JUMP = 1.98  # multiple of the tolerance, which leaves the proof a little
WINDOW = 2.0**-10  # share of the span, on either side of a jump, in which the corridor narrows
# Of the square of an RMS tolerance. A wide ramp rounds less, and straight pieces need no share.
RAMP_SHARE, RAMP_SHARE_IF_STRAIGHT = 0.12, 0.7


def bridge_jumps(goal: Goal, jumps: Floats, is_straight: bool) -> Goal:
    """The goal with a ramp through the middle of each jump, and the tolerance that is left.

    `jumps` are those of an enclosure. For a uniform bound, the corridor narrows there by half the
    jump. In L² the ramps take a fixed share of the tolerance, so their slope grows as 1/eps².
    """
    start, stop, low, high = _clusters(jumps, UNCERTAIN * max(-goal.lo, goal.hi))
    sides = goal.f(np.clip([start, stop], goal.lo, goal.hi))
    sides = np.where([start <= goal.lo, stop >= goal.hi], sides[::-1], sides)
    if goal.norm == "l2":  # the value at the jump itself does not count
        low, high = sides.min(axis=0), sides.max(axis=0)
    places, middle = np.clip((start + stop) / 2, goal.lo, goal.hi), (low + high) / 2
    sizes = (high - low) / (goal.eps + goal.rel * np.minimum(np.abs(low), np.abs(high)))
    sizes = np.minimum(sizes, 1e100)  # their squares stay finite
    span, gaps = goal.hi - goal.lo, np.r_[np.inf, start[1:] - stop[:-1], np.inf]
    widths = np.minimum(np.minimum(gaps[:-1], gaps[1:]) / 4, WINDOW * span) * (sizes > NEGLIGIBLE)
    if goal.norm == "l2":
        # The proof charges the largest error of a ramp, half the jump, on all of its width.
        share = RAMP_SHARE_IF_STRAIGHT if is_straight else RAMP_SHARE
        widths = np.minimum(widths, 2 * share * span / (sizes @ sizes + NEGLIGIBLE))
        goal = goal.scale(math.sqrt(1 - sizes**2 @ widths / (2 * span)))
    nodes = np.column_stack([start - widths, start, stop, stop + widths]).ravel()
    f, zeros = goal.f, np.zeros(len(places))
    shifts = np.column_stack([zeros, *(middle - sides) * (widths > 0), zeros]).ravel()
    lost = np.outer((high - low) * (0.5 + NEGLIGIBLE) * (widths > 0), [0, 1, 1, 0]).ravel()

    def bridged_values(x: Floats) -> Floats:
        k = np.minimum(np.searchsorted(stop, x), len(stop) - 1)
        is_uncertain = (start[k] < x) & (x < stop[k])
        return np.where(is_uncertain, middle[k], f(x) + np.interp(x, nodes, shifts))

    worst = np.argmax(sizes >= 0.999 * sizes.max())
    middles = places[:0] if goal.norm == "l2" else places
    return replace(
        goal,
        f=bridged_values,
        kinks=np.unique(np.r_[goal.kinks, middles, places - widths, places + widths]),
        samples=np.setdiff1d(goal.samples, jumps[:, :2]),
        narrowing=None if goal.norm == "l2" else lambda x: np.interp(x, nodes, lost),
        largest_jump=(float(places[worst]), float(high[worst] - low[worst])),
    )


def _clusters(jumps: Floats, reach: float) -> tuple[Floats, Floats, Floats, Floats]:
    """(start, stop, low, high) of each jump, widened by a reach. Those that then touch are one."""
    start, stop, low, high = jumps.T
    first = np.flatnonzero(np.r_[True, start[1:] - stop[:-1] > 2 * reach])
    return (
        start[first] - reach,
        np.maximum.reduceat(stop, first) + reach,
        np.minimum.reduceat(low, first),
        np.maximum.reduceat(high, first),
    )


def jump_refusal(place: str, size: float) -> BadInput:
    return BadInput(
        f"the target jumps by {size:.3g} at {place}, and a ReLU network is "
        f"continuous. Choose a --domain that leaves this point out, a steep ramp such as "
        f"tanh(100*x), --eps {0.55 * size:.2g} or, with one input, --norm l2"
    )
