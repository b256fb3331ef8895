"""Branch and bound over boxes, for networks of a few inputs that come without hints.

Each output has two bounds to meet, one on output − target and one on target − output. A box is cut
until both hold on it. What is proved on a box also holds on its parts, so they do not repeat it.
"""

from contextlib import suppress
from dataclasses import dataclass, fields, replace

import numpy as np

from relucli.arrays import Flags, Floats, Ints
from relucli.core.arithmetic.lines import MOST_STAIRS
from relucli.core.claim.claim import Claim
from relucli.core.claim.domain import Domain
from relucli.core.expression.node import walk
from relucli.core.expression.piecewise import stairs_of
from relucli.core.network import Network
from relucli.errors import Undecided
from relucli.guess.relaxation import gains_of_cuts
from relucli.kernel.boxes.errors import SIGNS, RowBounds, bound_rows, limits
from relucli.kernel.boxes.quadratics import pairs
from relucli.kernel.boxes.zonotopes import (
    Runs,
    batch_size,
    bound_boxes,
    halves,
    middle_and_radius,
    rounding_bound,
)
from relucli.kernel.one_input.trace import trace
from relucli.kernel.signs import sharpen
from relucli.kernel.verdict import ErrorBound, Ranges, Verdict, judge
from relucli.progress import announce

MOST_BOXES = 2**21
WORK = 5 * 10**11  # multiplications, about
NODE_WORK = 2000  # a node of a target takes as long as this many
RANGE_BOXES, RANGE_WORK = 2**10, 2 * 10**9
FEWEST_BOXES = 256  # in one round; with fewer, the time goes to calling numpy
HELD_NODES = 2**20  # nodes of the targets, times the boxes of a batch
DEVIATION_ROUNDS = 4  # of cuts, for each input
SUSPECTS = 128
NARROWEST = 2.0**-30  # share of the domain at which a box without any bound is given up


def _work_per_box(network: Network) -> int:
    terms, work = network.inputs, 1
    for layer in network.layers:
        work += layer.weight.size * (terms + 20)
        terms += layer.size
    return work


def box_budget(network: Network, claim: Claim) -> int:
    """How many boxes a proof may examine at an effort of 1."""
    work = _work_per_box(network)
    work += sum(NODE_WORK + 20 * len(node.args) for node in walk(claim.targets))
    work *= 1 + 2 * min(len(stairs_of(claim.targets)), MOST_STAIRS)  # they go case by case
    return min(MOST_BOXES, WORK // work)


def _grid(network: Network, domain: Domain, most: int) -> tuple[Floats, Floats]:
    """Boxes that cover the domain: at most this many, or one."""
    lo, hi = domain.outer[:, None]
    influence = np.abs(network.layers[0].weight).sum(0)
    while 2 * len(lo) <= most:
        lo, hi = halves(lo, hi, np.argmax((hi - lo) * influence, axis=1))
    return lo, hi


def network_ranges(network: Network, domain: Domain, runs: Runs | None = None) -> Ranges:
    """Proved ranges of every neuron, from the pieces of one input or from a grid of boxes.

    They hold in the exact run, and in the `runs` too.
    """
    if network.inputs == 1 and not runs:
        with suppress(Undecided):
            return trace(network, *domain.spans[0].outer, "float64").ranges
    lo, hi = _grid(network, domain, min(RANGE_BOXES, RANGE_WORK // _work_per_box(network)))
    step = batch_size(network) if runs else -(-batch_size(network) // 8)  # to save memory
    lows, highs = [], []
    for at in range(0, len(lo), step):
        layers = bound_boxes(network, lo[at : at + step], hi[at : at + step], runs).layers
        lows.append([layer.low.min(0) for layer in layers])
        highs.append([layer.high.max(0) for layer in layers])
    low = tuple(np.min(layer, axis=0) for layer in zip(*lows, strict=True))
    high = tuple(np.max(layer, axis=0) for layer in zip(*highs, strict=True))
    ranges = Ranges(low, high)
    return ranges if runs else sharpen(ranges, network.hidden, domain.outer)


@np.errstate(all="ignore")
def largest_deviation(network: Network, domain: Domain, runs: Runs, negligible: Floats) -> Floats:
    """Bound how far each output of a run is from the exact one. The worst boxes are cut."""
    step = min(batch_size(network), FEWEST_BOXES)
    lo, hi = _grid(network, domain, step)
    found = rounding_bound(network, lo, hi, runs)
    for _ in range(DEVIATION_ROUNDS * network.inputs):
        if not np.any(found > negligible):
            break
        worst = np.argsort(-(found / found.max(0)).max(1), kind="stable")[:step]
        widths = (hi[worst] - lo[worst]) / np.diff(domain.outer, axis=0)
        parts = halves(lo[worst], hi[worst], widths.argmax(1))
        new = *parts, np.fmin(rounding_bound(network, *parts, runs), np.tile(found[worst], (2, 1)))
        lo, hi, found = (
            np.r_[np.delete(old, worst, axis=0), each]
            for old, each in zip((lo, hi, found), new, strict=True)
        )
    return found.max(0)


@dataclass(frozen=True, eq=False)
class _BoundedBoxes:
    """Boxes (rows), with what is proved on each as [box, output, sign]."""

    lo: Floats
    hi: Floats
    bound: Floats  # as in `RowBounds`
    ratio: Floats
    rounding: Floats
    is_open: Flags  # the bound does not meet the claim
    # The rest only steers the search.
    peak: Floats  # [box, input]: where the error looks worst
    excess: Floats  # by about how many tolerances it leaves the claim's band there
    gains: Floats  # [box, input]: of a cut across each input

    def __getitem__(self, rows: Ints | Flags | slice) -> "_BoundedBoxes":
        return _BoundedBoxes(*(getattr(self, each.name)[rows] for each in fields(self)))

    def __len__(self) -> int:
        return len(self.lo)


def _join(parts: list[_BoundedBoxes]) -> _BoundedBoxes:
    names = (each.name for each in fields(_BoundedBoxes))
    return _BoundedBoxes(
        *(np.concatenate([getattr(part, name) for part in parts]) for name in names)
    )


@np.errstate(all="ignore")
def prove_boxes(network: Network, claim: Claim, effort: float) -> Verdict:
    """Cut the worst boxes until all meet the claim, one cannot, or the budget runs out.

    `effort` multiplies the budget. The cuts do not depend on it, so more effort proves more.
    """
    runs, nodes = Runs(network.dtype), walk(claim.targets)
    budget = effort * box_budget(network, claim)
    step = max(1, min(batch_size(network), HELD_NODES // len(nodes)))
    lo, hi = _grid(network, claim.domain, min(step, FEWEST_BOXES))
    unknown = np.full((len(lo), network.outputs, 2), np.inf)
    new = _BoundedBoxes(
        lo, hi, unknown, unknown, unknown, unknown > 0, lo, np.zeros(len(lo)), hi - lo
    )
    waiting, closed, count = new[:0], new[:0], 0
    while True:
        parts = [new[at : at + step] for at in range(0, len(new), step)]
        new, count = _join([_examine(network, claim, runs, p) for p in parts]), count + len(new)
        is_open = np.asarray(new.is_open.any((1, 2)))
        closed = _extremes(_join([closed, new[~is_open]]))
        waiting = _join([new[is_open], waiting])
        if not len(waiting) or (waiting.excess > 0).any() or count >= budget:
            break
        announce(f"branch and bound: {count:,} boxes")
        worst = np.where(waiting.is_open, waiting.ratio - limits(claim), 0).max((1, 2))
        order = np.argsort(-worst, kind="stable")
        # Boxes without any bound are cut a few at a time, newest first, to find a pole soon.
        taken = max(step // 2, 1, 0 if worst.max() == np.inf else len(order) // 2)
        new, waiting = _cut(waiting[order[:taken]]), waiting[order[taken:]]
        while 2 * len(new) <= min(step, FEWEST_BOXES):
            new = _cut(new)
    every = _join([closed, waiting])
    bounds, ratios = every.bound.max(0).tolist(), every.ratio.max((0, 2)).tolist()
    errors = [
        ErrorBound(-under, over, rounding, ratio if claim.rel_eps else None)
        for (over, under), rounding, ratio in zip(
            bounds, every.rounding.max((0, 2)).tolist(), ratios, strict=True
        )
    ]
    verdict = judge(claim, errors, network_ranges(network, claim.domain))
    return verdict.with_suspects(
        waiting.peak[np.argsort(-waiting.excess, kind="stable")[:SUSPECTS]]
    )


def _cut(boxes: _BoundedBoxes) -> _BoundedBoxes:
    axis = boxes.gains.argmax(1)
    lo, hi = halves(boxes.lo, boxes.hi, axis)
    both = _join([boxes, boxes])
    both.gains[np.arange(len(both)), np.r_[axis, axis]] /= 2
    return replace(both, lo=lo, hi=hi)


def _extremes(boxes: _BoundedBoxes) -> _BoundedBoxes:
    """Only the boxes that set some figure of the verdict."""
    if not len(boxes):
        return boxes
    return boxes[np.unique([each.argmax(0) for each in (boxes.bound, boxes.ratio, boxes.rounding)])]


def _examine(network: Network, claim: Claim, runs: Runs, boxes: _BoundedBoxes) -> _BoundedBoxes:
    """The boxes, with their open bounds proved afresh."""
    rows = box, output, side = np.nonzero(boxes.is_open)
    eps = np.array([float(each.eps) for each in claim.outputs])[output]
    runs = replace(runs, box_by_box=not (boxes.rounding[rows] < eps / 128).all())
    found = bound_rows(network, claim, runs, boxes.lo, boxes.hi, rows)
    bound, ratio, rounding = boxes.bound.copy(), boxes.ratio.copy(), boxes.rounding.copy()
    bound[rows], ratio[rows] = np.fmin(bound[rows], found.bound), np.fmin(ratio[rows], found.ratio)
    rounding[rows] = found.rounding
    is_open = ~((ratio <= 1) & ((limits(claim) == 1) | (bound <= 0)))

    middle, radius = middle_and_radius(boxes.lo[box], boxes.hi[box])
    width, place = (2 * radius / np.diff(claim.domain.outer, axis=0)).T, np.nan_to_num(found.place)
    peak = np.clip(middle + radius * place.T, boxes.lo[box], boxes.hi[box])
    outputs = network(peak)[np.arange(len(box)), output]
    # Smaller boxes shrink the rounding bound a little, and the rest of the bound to nothing.
    lasting = runs.box_by_box * np.maximum(1 - 8 * width.max(0), 0.75)
    excess = _ratio_seen(found, place, outputs, SIGNS[side], eps, float(claim.rel_eps), lasting)
    target = found.target
    gains = gains_of_cuts(
        found.looseness, target.bends, pairs(len(width)), target.remainder + found.rounding, width
    )
    chosen = np.arange(len(box)), gains.argmax(0)
    is_stuck = radius[chosen] <= np.spacing(np.abs(middle[chosen]))
    is_stuck |= ~(ratio[rows] < np.inf) & (width.T[chosen] < NARROWEST)
    excess = np.where(is_stuck, np.inf, excess - limits(claim)[side])
    excess[~is_open[rows]] = -np.inf
    # Each box has at least one row, and follows the worst.
    worst = np.lexsort((is_open[rows], excess, box))[np.diff(box, append=-1) != 0]
    return _BoundedBoxes(
        boxes.lo,
        boxes.hi,
        bound,
        ratio,
        rounding,
        is_open,
        peak[worst],
        excess[worst],
        gains.T[worst],
    )


def _ratio_seen(
    found: RowBounds,
    place: Floats,
    outputs: Floats,
    sign: Floats,
    eps: Floats,
    rel: float,
    lasting: Floats,
) -> Floats:
    """About the least that a row's ratio could be cut down to, from the outputs at s = place."""
    target, (i, j) = found.target, pairs(len(place))
    value = (
        target.value + (target.slopes * place).sum(0) + (target.bends * place[i] * place[j]).sum(0)
    )
    error = sign * (outputs - value) - target.remainder
    is_all_rounding = found.bound - error < 1.25 * found.rounding
    error += np.where(is_all_rounding, lasting * found.rounding, 0)
    size = np.abs(value) + target.remainder + is_all_rounding * 2 * np.abs(target.slopes).sum(0)
    return np.nan_to_num(error / (eps + rel * size), nan=-np.inf)
