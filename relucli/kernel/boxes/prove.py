"""Branch and bound over boxes, for networks of a few inputs that come without hints."""

from contextlib import suppress
from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from relucli.arrays import Flags, Floats, Ints
from relucli.core.arithmetic.lines import box_lines
from relucli.core.claim.claim import Claim
from relucli.core.claim.domain import Domain
from relucli.core.network import Network
from relucli.errors import Undecided
from relucli.kernel.boxes.zonotopes import batch_size, bound_boxes, halves, middle_and_radius
from relucli.kernel.one_input.trace import trace
from relucli.kernel.rounding import UNIT_ROUNDOFF, above, below, up
from relucli.kernel.signs import sharpened
from relucli.kernel.verdict import ErrorBound, Ranges, Verdict, band_excess, judged, least_allowed
from relucli.progress import announce

MOST_BOXES = 2**20
WORK = 2 * 10**11  # multiplications, about
RANGE_BOXES = 2**10


def _affordable(network: Network, most: int, work: int) -> int:
    terms, cost = network.inputs, 0
    for layer in network.layers:
        cost += layer.weight.size * (terms + 20)
        terms += layer.size
    return max(1, min(most, work // max(cost, 1)))


def network_ranges(network: Network, domain: Domain) -> Ranges:
    """Proved ranges of every neuron, from the pieces of one input or from a grid of boxes."""
    if network.inputs == 1:
        with suppress(Undecided):
            return trace(network, *domain.spans[0].outer, "float64").ranges
    lo, hi = domain.outer[:, None]
    influence = np.abs(network.layers[0].weight).sum(0)
    while 2 * len(lo) <= _affordable(network, RANGE_BOXES, WORK // 100):
        lo, hi = halves(lo, hi, np.argmax((hi - lo) * influence, axis=1))
    step = batch_size(network)
    lows, highs = [], []
    for at in range(0, len(lo), step):
        found = bound_boxes(network, lo[at : at + step], hi[at : at + step], with_rounding=False)
        lows.append([each.min(0) for each in found.low])
        highs.append([each.max(0) for each in found.high])
    low = tuple(np.min(layer, axis=0) for layer in zip(*lows, strict=True))
    high = tuple(np.max(layer, axis=0) for layer in zip(*highs, strict=True))
    return sharpened(Ranges(low, high), network.hidden, domain.outer)


@dataclass(frozen=True, eq=False)
class _Boxes:
    """Boxes (rows) with what is known of each: low <= output − target <= high in every run."""

    lo: Floats
    hi: Floats
    low: Floats  # [box, output]
    high: Floats
    rounding: Floats
    allowed: Floats  # at most eps + rel·|target|
    excess: Floats  # by how many tolerances the worst bound leaves the band
    hopeless: Flags  # the error, or rounding alone, leaves it too
    peak: Floats  # the corner at which the error looks worst
    axis: Ints  # where to cut

    def __getitem__(self, rows: Ints | Flags) -> "_Boxes":
        return _Boxes(*(getattr(self, each.name)[rows] for each in fields(self)))

    def __add__(self, other: "_Boxes") -> "_Boxes":
        names = (each.name for each in fields(self))
        return _Boxes(*(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names))


@np.errstate(all="ignore")
def prove_boxes(network: Network, claim: Claim) -> Verdict:
    """Cut the worst boxes until all are within the tolerance, one cannot be, or work runs out."""
    budget, step = _affordable(network, MOST_BOXES, WORK), batch_size(network)
    open_ = _examine(network, claim, *claim.domain.outer[:, None])
    closed, count = open_[np.zeros(1, bool)], 1
    while True:
        done = open_.excess <= 0
        closed, open_ = _extremes(closed + open_[done]), open_[~done]
        if not len(open_.lo) or open_.hopeless.any() or count >= budget:
            break
        announce(f"branch and bound: {count:,} boxes")
        order = np.argsort(-open_.excess, kind="stable")
        taken = max(step // 2, len(order) // 4, 1)
        worst, open_ = open_[order[:taken]], open_[order[taken:]]
        lo, hi = halves(worst.lo, worst.hi, worst.axis)
        for at in range(0, len(lo), 4096):
            open_ += _examine(network, claim, lo[at : at + 4096], hi[at : at + 4096])
        count += len(lo)
    every = closed + open_
    ratios = up(np.maximum(-every.low, every.high) / every.allowed).max(0)
    errors = [
        ErrorBound(
            float(low), float(high), float(rounding), float(ratio) if claim.rel_eps else None
        )
        for low, high, rounding, ratio in zip(
            every.low.min(0), every.high.max(0), every.rounding.max(0), ratios, strict=True
        )
    ]
    worst = open_[np.lexsort((-open_.excess, ~open_.hopeless))[:32]]
    verdict = judged(claim, errors, network_ranges(network, claim.domain))
    return verdict.suspecting(np.r_[worst.peak, worst.lo / 2 + worst.hi / 2])


def _extremes(boxes: _Boxes) -> _Boxes:
    """Only the boxes that set some figure of the verdict."""
    if not len(boxes.lo):
        return boxes
    ratio = np.maximum(-boxes.low, boxes.high) / boxes.allowed
    return boxes[np.unique(np.c_[-boxes.low, boxes.high, boxes.rounding, ratio].argmax(0))]


def _examine(network: Network, claim: Claim, lo: Floats, hi: Floats) -> _Boxes:
    step = batch_size(network)
    parts = [
        bound_boxes(network, lo[i : i + step], hi[i : i + step]) for i in range(0, len(lo), step)
    ]
    centre, slopes, rest, rounding = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("centre", "slopes", "rest", "rounding")
    )
    middle, radius = middle_and_radius(lo, hi)
    value, rises, remainder = _target_lines(claim, lo, hi, radius)
    tilt, offset = slopes - rises, centre - value
    slip = 4 * UNIT_ROUNDOFF["float64"] * (np.abs(rises).sum(2) + np.abs(offset))
    spread = up(np.abs(tilt).sum(2) + rest + remainder + slip)
    low, high = below(offset, up(spread + rounding)), above(offset, up(spread + rounding))

    least = np.maximum(below(np.abs(value), up(np.abs(rises).sum(2) + remainder)), 0)
    eps, rel = np.array([float(output.eps) for output in claim.outputs]), float(claim.rel_eps)
    allowed, excess = least_allowed(eps, rel, np.nan_to_num(least)), partial(band_excess, claim)
    by_output = np.nan_to_num(excess(low, high, allowed * (1 - 2.0**-28)), nan=np.inf)
    # Smaller boxes shrink the rounding bound a little, and the rest of the bound to nothing.
    firm = np.where(rest + remainder < rounding / 8, rounding * 0.75, 0) - rest - remainder
    hopeless = excess(offset - firm, offset + firm, eps + rel * (np.abs(value) + remainder)) > 0
    boxes, output = np.arange(len(lo)), by_output.argmax(1)
    lean = tilt[boxes, output]
    peak = middle + radius * np.sign(np.nan_to_num(lean * offset[boxes, output, None]))
    axis = _axis(network, claim.domain, radius, lean, (rest + remainder)[boxes, output])
    too_thin = ~((lo < middle) & (middle < hi))[boxes, axis]
    stuck = hopeless.any(1) | too_thin
    return _Boxes(lo, hi, low, high, rounding, allowed, by_output.max(1), stuck, peak, axis)


def _axis(network: Network, domain: Domain, radius: Floats, lean: Floats, bent: Floats) -> Ints:
    """The input that adds most to the bound: by its slope, and by its share of what bends."""
    reach = radius * np.abs(network.layers[0].weight).sum(0)
    width = radius / np.diff(domain.outer, axis=0)
    share = reach / up(reach.sum(1, keepdims=True)) + width / up(width.sum(1, keepdims=True)) / 4
    score = np.abs(lean) + bent[:, None] * share
    return np.where(np.isfinite(score).all(1), score.argmax(1), width.argmax(1))


def _target_lines(
    claim: Claim, lo: Floats, hi: Floats, radius: Floats
) -> tuple[Floats, Floats, Floats]:
    """At middle + radius·s the targets are value + rises·s ± remainder."""
    box = dict(zip(claim.domain.names, zip(lo.T, hi.T, strict=True), strict=True))
    lines = zip(*box_lines(claim.targets, box), strict=True)
    value, gradient, remainder = (np.stack(part, axis=1) for part in lines)
    return value, gradient * radius[:, None, :], remainder
