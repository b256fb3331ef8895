"""From a plan to a network: the limits on depth and width of blocks that give the least size."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.compiler.blocks.assemble import assemble
from relucli.compiler.blocks.library import BlockFit
from relucli.compiler.blocks.parts import Margins
from relucli.compiler.blocks.picking import ANY_DEPTH, Picker
from relucli.compiler.blocks.plan import Plan
from relucli.compiler.derivation.hinted import block_node, from_hints
from relucli.compiler.derivation.node import Derivation
from relucli.compiler.size import Objective, Size, require_storable
from relucli.core.claim.hints import Hints
from relucli.core.network import Network, Tapped
from relucli.errors import Shortfall

BLOCK_ROUNDINGS = 4  # no block's rounding bound is less than this many roundings of its value
NEAR_MISS = 1.02


@dataclass(frozen=True, eq=False)
class Layout:
    picker: Picker
    caps: Ints  # the most layers of a fit, for each stage
    summed_stages: frozenset[int]  # the stages whose fits sum their own terms
    fits: list[BlockFit]
    network: Network
    hints: Hints
    errors: Floats  # of the outputs, as the budget counts them
    size: Size

    @property
    def extra_depth(self) -> int:
        """Layers past --max-depth."""
        most = self.picker.plan.options.max_depth
        return 0 if most is None else max(self.network.depth - most, 0)

    @property
    def measure(self) -> float:
        return self._objective.of(self.size)

    @property
    def rank(self) -> tuple[float, ...]:
        return (self.extra_depth, *self._objective.rank(self.size))

    @property
    def _objective(self) -> Objective:
        return Objective.from_options(self.picker.plan.options)

    def derivation(self) -> Derivation:
        """A block contributes its error, as the largest share of a tolerance that it takes."""
        plan = self.picker.plan
        errors, gains = plan.errors_and_gains(self.fits, self.picker.dtype)
        effects = plan.error_graph.sensitivities(gains) / plan.allowed[:, None]
        nodes = []
        for k, (block, fit) in enumerate(zip(self.hints.blocks, self.fits, strict=True)):
            is_summed = plan.stage[k] in self.summed_stages and fit.is_better_summed
            node = block_node(
                block, fit.candidate.roles if is_summed else fit.candidate.tapped_roles
            )
            nodes.append(
                replace(node, error=errors[k], contribution=errors[k] * effects[:, k].max())
            )
        return from_hints(self.network, self.hints, nodes)


def best_layout(plan: Plan, allowed: Floats, dtype: str) -> Layout:
    """The best layout found whose errors are allowed. It may be deeper than --max-depth."""
    if not (excess := np.max(BLOCK_ROUNDINGS * plan.least_rounding(dtype) / allowed)) <= 1:
        raise Shortfall.of_rounding(dtype, float(excess))
    plan.require_work(allowed)
    found: list[Layout] = []
    troubles = []
    for width in _block_widths(plan.options.max_width):
        try:
            latest = _best_depths(Picker(plan, allowed, dtype, width))
        except Shortfall as error:
            troubles.append(error)
            continue
        is_worse = any(not each.extra_depth and each.rank <= latest.rank for each in found)
        found.append(latest)
        if is_worse or (not latest.extra_depth and latest.network.width != plan.options.max_width):
            break
    if not found:
        raise troubles[-1]
    return min(found, key=attrgetter("rank"))


def polish_layout(layout: Layout) -> Layout:
    """The layout after a thorough search, if there are few enough blocks for one."""
    with suppress(Shortfall):
        if layout.picker.polish(layout.fits):
            return min(layout, _best_depths(layout.picker), key=attrgetter("rank"))
    return layout


def _block_widths(width: int | None) -> Iterator[int | None]:
    """Ever narrower blocks, which leave ever more of --max-width to the wires."""
    yield width
    while width and width > 2:
        width = min(width - 1, width * 2 // 3 + 1, 24)
        yield width


def _best_depths(picker: Picker) -> Layout:
    """Each layer costs wires too, so make one stage after another less deep while that pays."""
    picker.search_blocks()
    stages = range(len(picker.plan.stages))
    best = _build_layout(picker, np.full(len(stages), ANY_DEPTH), frozenset())
    for stage, blocks in enumerate(picker.plan.stages):
        if any(best.fits[k].is_better_summed for k in blocks):
            with suppress(Shortfall):
                summed = _build_layout(picker, best.caps, best.summed_stages | {stage})
                best = min(best, summed, key=attrgetter("rank"))
    while best.extra_depth and (
        trials := [trial for s in stages if (trial := _shallower_layout(best, s))]
    ):
        excess = best.extra_depth
        best = min(trials, key=lambda trial: (trial.extra_depth >= excess, trial.rank[1:]))
    for stage in stages:
        latest, misses = best, 0
        while misses < 2 and (trial := _shallower_layout(latest, stage)):
            # Sizes are convex in the depth, but for noise, so only a near miss gets another try.
            latest, misses = trial, misses + 1 + (trial.measure > NEAR_MISS * best.measure + 1)
            if trial.rank < best.rank:
                best, misses = trial, 0
    return best


def _shallower_layout(layout: Layout, stage: int) -> Layout | None:
    """The layout with one stage a layer less deep."""
    picker, caps = layout.picker, layout.caps.copy()
    caps[stage] = max(layout.fits[k].depth for k in picker.plan.stages[stage]) - 1
    if caps[stage] > 0 and (layout.extra_depth or picker.has_fits_within(stage, caps)):
        with suppress(Shortfall):
            return _build_layout(picker, caps, layout.summed_stages)
    return None


def _build_layout(picker: Picker, caps: Ints, summed_stages: frozenset[int]) -> Layout:
    plan, fits = picker.plan, picker.choose(caps)
    margins = plan.margins(fits, picker.dtype)
    key = (*fits, summed_stages, *(margins or ()))
    if key not in plan.assembled:
        plan.assembled[key] = _assemble(plan, fits, summed_stages, margins)
    network, hints = plan.assembled[key]
    errors = plan.error_graph.errors(*plan.errors_and_gains(fits, picker.dtype))[1]
    size = Size.of(network, sum(fit.candidate.unstable for fit in fits))
    return Layout(picker, caps, summed_stages, fits, network, hints, errors, size)


def _assemble(
    plan: Plan, fits: list[BlockFit], summed_stages: frozenset[int], margins: Margins | None
) -> tuple[Network, Hints]:
    blocks = [
        plan.sources[k].rescale(fit, plan.stage[k] in summed_stages) for k, fit in enumerate(fits)
    ]
    options = replace(plan.options, max_depth=None)
    if options.max_width is None:
        _require_storable(plan, blocks)
    return assemble(plan.program, blocks, plan.domain, options, margins)


def _require_storable(plan: Plan, blocks: list[Tapped]) -> None:
    """Layers are dense, so blocks side by side take the square of their width."""
    widths: Counter[tuple[int, int]] = Counter()
    for stage, block in zip(plan.stage.tolist(), blocks, strict=True):
        widths.update({(stage, depth): layer.size for depth, layer in enumerate(block.hidden)})
    require_storable(widths[place] for place in sorted(widths))
