"""From a sum of ridges to the smallest network that meets an aim: refit, prune, and polish.

The ridges' errors rarely add at their worst, and a refit lets each hinge leave its ridge. So a sum
that is off by several tolerances ends well within one, and can then spare a quarter of its neurons.
Such a network gains little from further neurons, so where a fit fails we go back to an earlier one.
"""

import math
from contextlib import suppress

from relucli.compiler.draft import FITS, Draft
from relucli.compiler.size import Objective
from relucli.compiler.whole import forecast
from relucli.compiler.whole.contest import CoarserNetwork, Contender, Contest
from relucli.compiler.whole.fitter import WholeFit
from relucli.compiler.whole.samples import Samples
from relucli.errors import Shortfall

GENTLENESS = 0.1
PEAK_RATIO = 2.7  # the usual largest error after a polish, over the norm before it
MOST_CUTS, MOST_STARTS, MOST_POLISHES = 7, 3, 12
LEAST_KEPT = 0.65  # of a start's neurons, after pruning
NEAR_MISS = 1.2  # a fit within this factor of the aim gets a further polish
REFITTED_BLOCKS = 0.8  # of the blocks' size: about what a refit of their network reaches


def share_to_beat(rival: Draft | None, objective: Objective) -> float:
    """Of the rival's size. Once ridges have won, the blocks' network is no longer refitted."""
    is_blocks = rival and rival.method not in FITS
    return REFITTED_BLOCKS if is_blocks and objective.measure != "depth" else 1


class RidgeContest(Contest):
    def run(self, ceiling: float, coarser_network: CoarserNetwork) -> None:
        """`coarser_network` gives a sum of ridges for a multiple of the usual error."""
        if not forecast.is_enclosed_by_boxes(self._samples.claim):
            return
        self._search = self._new_search(Samples(self._samples.claim, in_span=False), GENTLENESS)
        self._start, self._share, self._starts = coarser_network, 1.0, MOST_STARTS
        self._ratio, self._polishes = PEAK_RATIO, MOST_POLISHES
        self._passed: list[WholeFit] = []  # ever smaller, and not yet polished
        if fit := self._smallest_within(self.aim):
            self._keep(self._search.fitter, fit)

    def mend(self, entry: Contender, aim: float) -> Contender | None:
        fit = self._polish(entry.fit, aim)
        mended = fit if fit.error <= aim else self._smallest_within(aim)
        found = mended and Contender.of(mended, entry.fitter)
        rival = self._rival.size if self._rival else None
        return found if found and self._beats(found.draft.size, rival) else None

    def _smallest_within(self, aim: float) -> WholeFit | None:
        while self._polishes > 0:
            self._passed = [fit for fit in self._passed if fit.norm * self._ratio <= aim]
            if not self._passed:
                if not self._restart(aim / self._ratio):
                    return None
            elif (fit := self._polish(self._passed.pop(), aim)).error <= aim:
                return fit
        return None

    def _restart(self, most_norm: float) -> bool:
        """Refit and prune a sum of ridges that is finer than the last. False if none can win."""
        network, self._starts = None, self._starts - 1
        with suppress(Shortfall):
            network = self._start(self._share) if self._starts >= 0 else None
        if not (network and network.neurons):
            return False
        most = self._most_neurons(self._rival.size if self._rival else None, network.depth)
        most *= share_to_beat(self._rival, self._objective)
        if LEAST_KEPT * network.neurons > most:
            return False
        fit, boldness = self._search.refit(network), 0.5
        self._passed = [fit]
        self._share *= min(max(0.7 * most_norm / fit.norm, 0.2), 0.6)
        for _ in range(MOST_CUTS):
            spare = fit.net.neurons * (1 - math.sqrt(min(fit.norm / most_norm, 1)))
            if (count := int(boldness * spare)) < fit.net.neurons / 100:
                break
            fewer = self._search.fitter.shrink(fit, fit.net.neurons - count)
            if fewer.norm <= most_norm:
                self._passed.append(fit := fewer)
            else:
                boldness /= 2
        self._passed = [each for each in self._passed if each.net.neurons <= most]
        return bool(self._passed)

    def _polish(self, fit: WholeFit, aim: float) -> WholeFit:
        """After a failure, only fits that are better by as much as it missed are worth a polish."""
        for _ in range(2):
            fit, self._polishes = self._search.fitter.polish(fit, aim), self._polishes - 1
            if not aim < fit.error < NEAR_MISS * aim:
                break
        if not fit.error <= aim:
            self._ratio = max(self._ratio, min(fit.error / fit.norm, 1.5 * self._ratio))
        return fit
