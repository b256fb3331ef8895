"""The method that fits all weights at once: from fresh starts, and from the blocks' network."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from relucli.compiler.draft import Draft
from relucli.compiler.method import Attempt, Method
from relucli.compiler.request import Request
from relucli.compiler.size import Size
from relucli.compiler.whole import forecast
from relucli.compiler.whole.export import as_network
from relucli.compiler.whole.fitter import Fit, Fitter
from relucli.compiler.whole.samples import Samples
from relucli.compiler.whole.search import Search
from relucli.core.network import Network, weights_between
from relucli.errors import Shortfall
from relucli.progress import announce

NAME = "whole"
AIMS = (
    0.97,
    0.97,
    0.95,
    0.92,
)  # of the tolerance, for 1, 2, 3, and more inputs; the proof needs the rest
MOST_NEURONS = 400
FEW_NEURONS = 16
MOST_MENDS = 4  # failed proofs that are answered with a further fit
MUCH_ROUNDING, LITTLE_ROUNDING = 0.3, 0.02  # of the tolerance, in float32
CLEAR_WIN = 0.55  # after a fresh start this much smaller, the blocks' network is not refitted
LOOSE = 0.8  # a network that uses less of the aim than this could have been built smaller


@dataclass(frozen=True)
class Budget:
    """Work is counted as in `Descent`."""

    starts: tuple[tuple[int, ...], ...]  # for each climb, the depths of the networks that compete
    climb_work: float  # for each neuron of the network to beat
    reduce_work: float
    misses: int  # exchanges in a row that gain little
    refitted_weights: int  # the most of a network that is refitted, zeros included
    boxes: float  # the most that the proof is forecast to take


BUDGETS = {
    "normal": Budget(((2, 3, 2, 3),), 2e4, 3e5, 3, 1500, 3e5),
    "thorough": Budget(((3, 3, 4, 4), (2, 2, 2, 2), (2, 3, 3, 5)), 6e4, 15e5, 12, 5000, 2e6),
}


@dataclass(frozen=True, eq=False)
class _Found:
    fit: Fit
    fitter: Fitter
    draft: Draft


class WholeMethod(Method):
    """`loosened(share)` is the blocks' network for a multiple of the tolerance, if there is one."""

    reads_suspects = True
    gains_from_effort = True

    def __init__(
        self, request: Request, loosened: Callable[[float], Network | None] = lambda share: None
    ) -> None:
        super().__init__(request)
        self._loosened, self._budget = loosened, BUDGETS.get(request.options.effort)
        self._aim = AIMS[min(len(self.claim.domain.names), len(AIMS)) - 1]
        self._has_searched = False
        self._searches = 0
        self._found: list[_Found] = []  # ever smaller
        self._offered: _Found | None = None
        self._to_beat: Size | None = None

    def forecast(self) -> float:
        """Both dtypes get the same fit, so float32 is tried first, and taken if it is proved."""
        return math.inf

    @cached_property
    def _samples(self) -> Samples:
        return Samples(self.claim)

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        with np.errstate(all="ignore"):
            found = self._after_failure(attempt) if attempt.failures else self._first(attempt)
        self._offered = found
        if found:
            # The blocks' report stays true of the target, whichever network is written.
            facts = attempt.rival.facts if attempt.rival else {}
            effort = forecast.proof_effort(self._samples)
            yield replace(found.draft, facts=facts, proof_effort=effort)

    def _first(self, attempt: Attempt) -> _Found | None:
        """The best fit, made finer if the rounding of this dtype needs the room."""
        is_repeat, self._has_searched = self._has_searched, True
        if self._budget and not is_repeat:
            self._search(attempt, self._budget)
        if not self._found:
            return None
        best = self._found[-1]
        rounding = forecast.float32_rounding(best.draft.network, self._samples)
        if attempt.dtype == "float64":  # a repeat would fail as it did in float32
            return None if is_repeat and rounding < LITTLE_ROUNDING else best
        if rounding > (MUCH_ROUNDING if self.options.dtype == "auto" else 0.8):
            return None
        aim = self._aim + LITTLE_ROUNDING - rounding
        return best if best.fit.error <= aim else self._mend(best, aim, attempt)

    def _after_failure(self, attempt: Attempt) -> _Found | None:
        """The proof found a peak between the samples, or else it needs more of the tolerance."""
        if not (last := self._offered) or attempt.failures > MOST_MENDS:
            return None
        fit, share = last.fit, attempt.share.min()
        error = last.fitter.watch(attempt.suspects, fit) if attempt.suspects.size else 0
        if error > max(0.99, fit.error):
            return self._mend(last, self._aim * 0.99**attempt.failures, attempt)
        # A share that has not fallen means that the bound was far off, as at a 0/0 of the target.
        if share < self._aim and attempt.failures < MOST_MENDS:
            return self._mend(last, min(share, 0.93 * fit.error), attempt)
        return None

    def _search(self, attempt: Attempt, budget: Budget) -> None:
        if len(self.claim.domain.names) > forecast.MOST_INPUTS or self.options.max_depth == 0:
            return
        rival = attempt.rival
        self._to_beat = rival.size if rival else None
        if rival and rival.network.neurons <= 2:
            return
        if not forecast.proof_boxes(self._samples) <= budget.boxes:
            return
        if not forecast.is_enclosed_by_boxes(self.claim):
            return
        for depths in self._depths(budget):
            self._from_scratch(depths, attempt.ceiling, budget)
        if rival and self._is_worth_refitting(rival, budget):
            self._from_rival(rival, budget)

    def _depths(self, budget: Budget) -> Iterator[tuple[int, ...]]:
        """For each climb. Where depth is what counts, they stop at the least that has worked."""
        most = self.options.max_depth or math.inf
        for depths in budget.starts:
            if self.objective.measure == "depth":
                for depth in 1, 2, 3:
                    if depth <= min(most, self._to_beat.depth if self._to_beat else most):
                        yield (depth,) * 2
            else:
                extra = 2 * (self.objective.measure == "unstable")
                yield tuple(int(min(depth + extra, most)) for depth in depths)

    def _most_neurons(self, depth: int, ceiling: float) -> float:
        """Of a fit that could still win."""
        size, measure = self._to_beat, self.objective.measure
        if size is None:
            return min(ceiling, MOST_NEURONS) if measure != "depth" else MOST_NEURONS
        if measure == "depth" and depth < size.depth:
            return MOST_NEURONS
        return min(size.unstable if measure == "unstable" else size.neurons, MOST_NEURONS)

    def _from_scratch(self, depths: tuple[int, ...], ceiling: float, budget: Budget) -> None:
        most = self._most_neurons(depths[0], ceiling)
        if self._found or self.options.effort == "thorough":
            most *= 1.2  # the climb overshoots, and the way down makes up for it
        if not forecast.fewest_neurons(self._samples) - 2 < most:
            return
        if most <= FEW_NEURONS:  # among so few, a further layer costs more than it gains
            depths = tuple(max(depth - 1, 1) for depth in depths)
        self._announce()
        search = self._new_search(self._samples, gentleness=1.0)
        work = search.fitter.work + budget.climb_work * max(most, 50)
        if fit := search.climb(search.start(depths, most), most, work):
            search.reduce(fit, search.fitter.work + budget.reduce_work, budget.misses)

    def _is_worth_refitting(self, rival: Draft, budget: Budget) -> bool:
        assert self._to_beat
        network, measure = rival.network, self.objective.of
        if measure(self._to_beat) < CLEAR_WIN * measure(rival.size):
            return False
        if self.objective.measure == "depth" and self._to_beat.depth < network.depth:
            return False
        widths = [network.inputs, *(layer.size for layer in network.layers)]
        return weights_between(widths) <= budget.refitted_weights

    def _from_rival(self, rival: Draft, budget: Budget) -> None:
        """Blocks add up their errors at the worst, so a refit can do with looser blocks."""
        self._announce()
        is_fitted = rival.method == NAME
        search = self._new_search(Samples(self.claim, in_span=False), 1.0 if is_fitted else 0.3)
        share, fit = 1.0, None
        error = search.error_of(rival.network)
        if error > LOOSE and not is_fitted and self.options.effort == "normal":
            return
        error /= 1.5  # what a refit usually gains
        for _ in range(0 if is_fitted else 3):
            if LOOSE < error / self._aim <= 1 or (fit and error > self._aim):
                break
            share *= min(0.93 / error, 8)
            network = None
            with suppress(Shortfall):
                network = self._loosened(share) if share > 1.2 else None
            if not (network and network.neurons):
                break
            trial = search.adopt(network)
            error = trial.error
            fit = trial if error <= self._aim else fit
        fit = fit or search.adopt(rival.network)
        if fit.error <= 1.1 * self._aim:
            search.reduce(fit, search.fitter.work + budget.reduce_work, budget.misses)

    def _new_search(self, samples: Samples, gentleness: float) -> Search:
        self._searches += 1
        seed = self._searches + 100 * (self.options.effort == "thorough")
        fitter = Fitter(samples, self.objective, gentleness, seed)
        return Search(fitter, self.objective, self._aim, partial(self._keep, fitter))

    def _keep(self, fitter: Fitter, fit: Fit) -> None:
        found = _exported(fit, fitter)
        if self._beats(found.draft.size, self._to_beat):
            self._found.append(found)
            self._to_beat = found.draft.size
            self._announce()

    def _beats(self, size: Size, other: Size | None) -> bool:
        """A tie in what is minimised, and in neurons, is not worth a proof."""
        rank = self.objective.rank
        return self.objective.admits(size) and (other is None or rank(size)[:2] < rank(other)[:2])

    def _mend(self, found: _Found, aim: float, attempt: Attempt) -> _Found | None:
        """The fit again, for a smaller aim and with the proofs' worst inputs among its points."""
        assert self._budget
        fitter = found.fitter
        search = Search(fitter, self.objective, aim, lambda fit: None)
        neurons = found.fit.net.neurons
        work = fitter.work + 2 * self._budget.reduce_work
        # The search has passed networks with a neuron or two more, which may need only a polish.
        larger = [each.fit for each in self._found[::-1] if each.fitter is fitter]
        larger = [fit for fit in larger if neurons < fit.net.neurons <= 1.1 * neurons + 1]
        most = min(2 * neurons + 2, attempt.rival.size.neurons if attempt.rival else math.inf)
        most = 2 * neurons + 2 if self.objective.measure == "depth" else most
        fit = search.mend([found.fit, *larger[:2]], most, work)
        mended = _exported(fit, fitter) if fit else None
        rival = attempt.rival.size if attempt.rival else None
        return mended if mended and self._beats(mended.draft.size, rival) else None

    def _announce(self) -> None:
        size, measure = self._to_beat, self.objective.measure
        best = f", best so far: {measure} {self.objective.of(size):,.0f}" if size else ""
        announce(f"fitting the whole network{best}")


def _exported(fit: Fit, fitter: Fitter) -> _Found:
    network = as_network(fit.net, fitter.samples, fitter.few.inputs)
    used = np.full(network.outputs, fit.error)
    draft = Draft(network, NAME, used=used, unstable=fit.net.neurons, is_in_band=True)
    return _Found(fit, fitter, draft)
