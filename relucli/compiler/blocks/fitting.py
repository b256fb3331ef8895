"""From a plan to a network: the depths and widths of parts that lay out smallest."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.compiler.blocks.assemble import assemble
from relucli.compiler.blocks.picking import ANY_DEPTH, Picker, TooCoarse
from relucli.compiler.blocks.plan import Plan
from relucli.compiler.blocks.shelf import Part
from relucli.core.claim.hints import Hints
from relucli.core.network import MOST_DENSE_WEIGHTS, Network, Tapped, weights_between
from relucli.errors import Unmet
from relucli.options import Options

LEAST_ROUNDINGS = 4  # no block's rounding bound is less than this many roundings of its value


@dataclass(frozen=True, eq=False)
class Layout:
    picker: Picker
    caps: Ints  # the most layers of a part, for each stage
    whole: frozenset[int]  # the stages whose parts sum their own terms
    parts: list[Part]
    network: Network
    hints: Hints
    errors: Floats  # of the outputs, as the budget counts them
    rank: tuple[int, ...]  # layers past --max-depth, then sizes: the least is best


def best_layout(plan: Plan, allowed: Floats, dtype: str) -> Layout:
    """The best layout found whose errors are allowed. It may be deeper than --max-depth."""
    if np.any(LEAST_ROUNDINGS * plan.least_rounding(dtype) > allowed):
        raise TooCoarse(float(np.max(plan.usual_rounding(dtype) / allowed)))
    found: list[Layout] = []
    troubles = []
    for width in _block_widths(plan.options.max_width):
        try:
            latest = _trimmed(Picker(plan, allowed, dtype, width))
        except Unmet as error:
            troubles.append(error)
            continue
        is_worse = any(not each.rank[0] and each.rank <= latest.rank for each in found)
        found.append(latest)
        if is_worse or (not latest.rank[0] and latest.network.width != plan.options.max_width):
            break
    if not found:
        raise troubles[-1]
    return min(found, key=attrgetter("rank"))


def polished(layout: Layout) -> Layout:
    """The layout after a thorough search, if there are few enough blocks for one."""
    if not layout.picker.polish(layout.parts):
        return layout
    return min(layout, _trimmed(layout.picker), key=attrgetter("rank"))


def _block_widths(width: int | None) -> Iterator[int | None]:
    """Ever narrower blocks, which leave ever more of --max-width to the wires."""
    yield width
    while width and width > 2:
        width = min(width - 1, width * 2 // 3 + 1, 24)
        yield width


def _trimmed(picker: Picker) -> Layout:
    """Each layer costs wires too, so make one stage after another less deep while that pays."""
    picker.stock()
    stages = range(len(picker.plan.stages))
    best = _laid(picker, np.full(len(stages), ANY_DEPTH), frozenset())
    for stage, blocks in enumerate(picker.plan.stages):
        if any(best.parts[k].is_better_whole for k in blocks):
            with suppress(Unmet):
                summed = _laid(picker, best.caps, best.whole | {stage})
                best = min(best, summed, key=attrgetter("rank"))
    while best.rank[0] and (trials := [trial for s in stages if (trial := _cut(best, s))]):
        excess = best.rank[0]
        best = min(trials, key=lambda trial: (trial.rank[0] >= excess, trial.rank[1:]))
    for stage in stages:
        latest, misses = best, 0
        while misses < 2 and (trial := _cut(latest, stage)):
            latest, misses = trial, misses + 1 + (trial.rank[1] > 1.1 * best.rank[1])
            if trial.rank < best.rank:
                best, misses = trial, 0
    return best


def _cut(layout: Layout, stage: int) -> Layout | None:
    """The layout with one stage a layer less deep."""
    picker, caps = layout.picker, layout.caps.copy()
    caps[stage] = max(layout.parts[k].depth for k in picker.plan.stages[stage]) - 1
    if caps[stage] > 0 and (layout.rank[0] or picker.can_offer(stage, caps)):
        with suppress(Unmet):
            return _laid(picker, caps, layout.whole)
    return None


def _laid(picker: Picker, caps: Ints, whole: frozenset[int]) -> Layout:
    plan, parts = picker.plan, picker.chosen(caps)
    blocks = [plan.supplies[k].tapped(part, plan.stage[k] in whole) for k, part in enumerate(parts)]
    options = replace(plan.options, max_depth=None)
    if options.max_width is None:
        _require_storable(plan, blocks)
    steps, outputs = plan.program.steps, plan.program.outputs
    network, hints = assemble(steps, blocks, outputs, plan.domain, options)
    errors = plan.wiring.errors(*plan.figures(parts, picker.dtype))[1]
    rank = rank_of(network, sum(part.candidate.unstable for part in parts), plan.options)
    return Layout(picker, caps, whole, parts, network, hints, errors, rank)


def _require_storable(plan: Plan, blocks: list[Tapped]) -> None:
    """Layers are dense, so blocks side by side take the square of their width."""
    widths: Counter[tuple[int, int]] = Counter()
    for stage, block in zip(plan.stage.tolist(), blocks, strict=True):
        widths.update({(stage, depth): layer.size for depth, layer in enumerate(block.hidden)})
    sizes = [widths[place] for place in sorted(widths)]
    if weights_between(sizes) > MOST_DENSE_WEIGHTS:
        raise Unmet(
            f"layers of {max(sizes):,} neurons would take more than {MOST_DENSE_WEIGHTS:,} "
            "weights; try --max-width 1024, or a larger --eps"
        )


def rank_of(network: Network, unstable: int, options: Options) -> tuple[int, ...]:
    size = unstable if options.minimize == "unstable" else getattr(network, options.minimize)
    excess = 0 if options.max_depth is None else max(network.depth - options.max_depth, 0)
    return excess, size, network.neurons, unstable, network.params
