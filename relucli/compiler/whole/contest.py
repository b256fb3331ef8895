"""Which searches are worth running for a request, and the best networks that they find."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from relucli.compiler.draft import Draft
from relucli.compiler.size import Objective, Size
from relucli.compiler.whole import forecast
from relucli.compiler.whole.export import as_network
from relucli.compiler.whole.fitter import Fitter, WholeFit
from relucli.compiler.whole.samples import Samples
from relucli.compiler.whole.search import EXCHANGED, FitSearch
from relucli.core.network import Network, weights_between
from relucli.errors import Shortfall
from relucli.progress import announce

NAME = "whole"
MOST_NEURONS = 400
FEW_NEURONS = 16  # among so few, a further layer often costs more than it gains
TINY = 14  # neurons, of a network that is cheap to fit many times
LONG_PROOF = 8  # times the budget's boxes, that a clear win is worth
CLEAR_WIN = 0.6  # after a fresh start this much smaller, the blocks' network is not refitted
LOOSE = 0.8  # a network that uses less of the tolerance than this could have been built smaller
REFIT_GAIN = 1.5  # by which a refit usually lowers the error of the blocks' network
FOLD_GENTLENESS = 0.15
FOLD_EXCHANGED = 0.08  # of the neurons; moving more at once spoils the folds
ALL_MENDS = 20  # times the work of one reduction; mending a large fit could take minutes

CoarserNetwork = Callable[
    [float], Network | None
]  # the blocks' network for a multiple of the tolerance


@dataclass(frozen=True)
class Budget:
    """Work is counted as in `Descent`."""

    starts: tuple[tuple[int, ...], ...]  # for each climb, the depths of the networks that compete
    climb_work: float  # for each neuron of the network to beat, from 60 to 1,000
    reduce_work: float
    misses: int  # exchanges in a row that gain little
    overshoot: float  # a climb may pass the size to beat by this factor, and then come down
    refitted_weights: int  # the most of a network that is refitted, zeros included
    boxes: float  # the most that the proof may be forecast to take
    tiny_starts: int  # of each depth, at each size
    seed: int


BUDGETS = {
    "normal": Budget(
        ((2, 3, 2, 3, 3, 3),), 2e4, 3e5, 3, 1.0, 1500, boxes=1e6, tiny_starts=6, seed=0
    ),
    "thorough": Budget(
        ((3, 3, 4, 4) * 3, (2, 2, 2, 2) * 2, (2, 3, 3, 5) * 2),
        6e4,
        12e5,
        12,
        1.25,
        5000,
        boxes=2e6,
        tiny_starts=24,
        seed=100,
    ),
}


@dataclass(frozen=True, eq=False)
class Contender:
    fit: WholeFit
    fitter: Fitter
    draft: Draft

    @classmethod
    def of(cls, fit: WholeFit, fitter: Fitter) -> Contender:
        network = as_network(fit.net, fitter.samples, fitter.few.inputs)
        used = np.full(network.outputs, fit.error)
        draft = Draft(network, NAME, used=used, unstable=fit.net.neurons, is_in_band=True)
        return cls(fit, fitter, draft)


class Contest:
    """`entries` are ever smaller, and all beat the rival."""

    def __init__(
        self, samples: Samples, objective: Objective, budget: Budget, rival: Draft | None
    ) -> None:
        self._samples, self._objective, self._budget = samples, objective, budget
        self._rival, self._to_beat = rival, rival.size if rival else None
        self._seed, self.aim = budget.seed, forecast.provable_share(samples)
        self.entries: list[Contender] = []
        self._mend_work = ALL_MENDS * budget.reduce_work

    def run(self, ceiling: float, coarser_network: CoarserNetwork) -> None:
        most_boxes = self._budget.boxes * (LONG_PROOF if self._is_clear_win() else 1)
        if not forecast.proof_boxes(self._samples) <= most_boxes:
            return
        if not forecast.is_enclosed_by_boxes(self._samples.claim):
            return
        # The likelier winner goes first, since its size lets the other give up early.
        searches = [partial(self._from_scratch, depths, ceiling) for depths in self._depths()]
        refit = partial(self._from_rival, coarser_network)
        for search in [*searches, refit] if self._is_clear_win() else [refit, *searches]:
            search()
        if self._objective.measure == "neurons":
            self._below_tiny()

    def _is_clear_win(self) -> bool:
        """Whether a fresh start is forecast to be far smaller than the rival."""
        usual = forecast.usual_neurons(self._samples)
        return not self._rival or usual < CLEAR_WIN * self._rival.network.neurons

    def mend(self, entry: Contender, aim: float) -> Contender | None:
        """A fit like this one that meets a smaller aim, or meets it at further points."""
        fitter, neurons = entry.fitter, entry.fit.net.neurons
        # The search has passed networks with a neuron or two more, which may need only a polish.
        passed = [each.fit for each in self.entries[::-1] if each.fitter is fitter]
        larger = [fit for fit in passed if neurons < fit.net.neurons <= 1.1 * neurons + 1]
        rival = self._rival.size if self._rival else None
        most = min(2 * neurons + 2, self._most_neurons(rival, len(entry.fit.net.widths)))
        search = FitSearch(fitter, self._objective, aim, keep=lambda fit: None)
        if self._mend_work <= 0:
            return None
        start, work = fitter.work, max(2 * self._budget.reduce_work, 300 * neurons**2)
        fit = search.mend([entry.fit, *larger[:2]], most, start + min(work, self._mend_work))
        self._mend_work -= fitter.work - start
        mended = Contender.of(fit, fitter) if fit else None
        return mended if mended and self._beats(mended.draft.size, rival) else None

    def _depths(self) -> Iterator[tuple[int, ...]]:
        """For each climb. Where depth is what counts, they stop at the least that has worked."""
        most = self._objective.max_depth or math.inf
        for depths in self._budget.starts:
            if self._objective.measure == "depth":
                for depth in 1, 2, 3:
                    if depth <= min(most, self._to_beat.depth if self._to_beat else most):
                        yield (depth,) * 2
            else:
                extra = 2 * (self._objective.measure == "unstable")
                yield tuple(int(min(depth + extra, most)) for depth in depths)

    def _most_neurons(self, to_beat: Size | None, depth: int) -> float:
        """Of a fit of this depth that could still win."""
        measure = self._objective.measure
        if to_beat is None or (measure == "depth" and depth < to_beat.depth):
            return MOST_NEURONS
        return min(to_beat.unstable if measure == "unstable" else to_beat.neurons, MOST_NEURONS)

    def _from_scratch(self, depths: tuple[int, ...], ceiling: float) -> None:
        budget, measure = self._budget, self._objective.measure
        most = self._most_neurons(self._to_beat, depths[0])
        most = budget.overshoot * (most if measure == "depth" else min(most, ceiling))
        if not forecast.fewest_neurons(self._samples) < most:
            return
        if most <= FEW_NEURONS and measure not in ("depth", "unstable"):
            depths = tuple(max(depth - 1, 1) for depth in depths)
        search = self._new_search(self._samples, gentleness=1.0)
        at_stake = self._rival.network.neurons if self._rival else 0
        work = budget.climb_work * min(max(at_stake, 60), 1000)
        # Some starts are unlucky. Where a win is likely, one that fails early gets a successor.
        is_likely = not self.entries and 2 * forecast.usual_neurons(self._samples) < most
        for _ in range(2 if is_likely else 1):
            start, spent = search.start(depths, most), search.fitter.work
            if fit := search.climb(start, most, spent + work):
                return search.reduce(fit, budget.reduce_work, budget.misses)
            if search.fitter.work > work / 3:
                return

    def _below_tiny(self) -> None:
        """Try for one neuron fewer than the best, for as long as that works."""
        while (best := self._to_beat) and 2 < best.neurons <= TINY:
            is_shallow = best.neurons <= TINY // 2 or self._objective.max_depth == 1
            depths = (1, 1 if is_shallow else 2) * self._budget.tiny_starts
            self._new_search(self._samples, gentleness=1.0).at_size(int(best.neurons) - 1, depths)
            if self._to_beat.neurons >= best.neurons:
                return

    def _is_worth_refitting(self, rival: Draft) -> bool:
        assert self._to_beat
        network, measure = rival.network, self._objective.of
        if measure(self._to_beat) < CLEAR_WIN * measure(rival.size):
            return False
        if self._objective.measure == "depth" and self._to_beat.depth < network.depth:
            return False
        widths = [network.inputs, *(layer.size for layer in network.layers)]
        return weights_between(widths) <= self._budget.refitted_weights

    def _from_rival(self, coarser_network: CoarserNetwork) -> None:
        if not (rival := self._rival) or not self._is_worth_refitting(rival):
            return
        samples = Samples(self._samples.claim, in_span=False)
        if rival.method == NAME:
            search = self._new_search(samples, gentleness=1.0)
            fit, exchanged = search.adopt(rival.network), EXCHANGED
        else:
            search, exchanged = self._new_search(samples, FOLD_GENTLENESS), FOLD_EXCHANGED
            error = search.error_of(rival.network)
            if error > LOOSE and self._budget.overshoot == 1:
                return
            fit = self._loosest_fit(search, error, coarser_network) or search.adopt(rival.network)
        if fit.error <= 1.1 * self.aim:
            search.reduce(fit, 3 * self._budget.reduce_work, self._budget.misses, exchanged)

    def _loosest_fit(
        self, search: FitSearch, error: float, coarser_network: CoarserNetwork
    ) -> WholeFit | None:
        """Blocks add up their errors at the worst, so a refit can do with looser blocks."""
        share, best, error = 1.0, None, error / REFIT_GAIN
        for _ in range(3):
            if LOOSE < error / self.aim <= 1 or (best and error > self.aim):
                break
            share *= min(0.96 * self.aim / error, 8)
            network = None
            with suppress(Shortfall):
                network = coarser_network(share) if share > 1.2 else None
            if not (network and network.neurons):
                break
            fit = search.adopt(network)
            best, error = fit if fit.error <= self.aim else best, fit.error
        return best

    def _new_search(self, samples: Samples, gentleness: float) -> FitSearch:
        self._announce()
        self._seed += 1
        fitter = Fitter(samples, self._objective, gentleness, self._seed)
        return FitSearch(fitter, self._objective, self.aim, partial(self._keep, fitter))

    def _keep(self, fitter: Fitter, fit: WholeFit) -> None:
        entry = Contender.of(fit, fitter)
        if self._beats(entry.draft.size, self._to_beat):
            self.entries.append(entry)
            self._to_beat = entry.draft.size
            self._announce()

    def _beats(self, size: Size, other: Size | None) -> bool:
        """A tie in what is minimised, and in neurons, is not worth a proof."""
        rank = self._objective.rank
        return self._objective.admits(size) and (other is None or rank(size)[:2] < rank(other)[:2])

    def _announce(self) -> None:
        size, objective = self._to_beat, self._objective
        best = f"; best so far: {objective.measure} {objective.of(size):,.0f}" if size else ""
        announce(f"fitting the whole network{best}")
