"""The search for a small network whose error, at the points that were tried, is within an aim.

A network that is grown from a few neurons, dropping one for every two or so that it gains, has
about half the error of one that is trained at its final size. So a fresh start climbs in size
until it should meet the aim. From there, as from a given network, the search goes down again.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from relucli.compiler.size import Objective
from relucli.compiler.whole.fitter import Fitter, WholeFit
from relucli.compiler.whole.forecast import usual_neurons
from relucli.core.network import Network

FIRST_NEURONS = 10
MOST_SELECTED = 36  # neurons; from here on, a climb goes on with one network
EXCHANGES = 3  # that are tried for each polish, which costs several times as much
EXCHANGED = 0.2  # of the neurons, when the size is to stay
GENERATIONS = 4  # of tiny networks of one size
LEAST_PEAK_RATIO = 1.5  # a polish seldom ends with a largest error below this times the norm
NEAR_MISS = 1.04  # a polish that ends within this factor of the aim is continued
MOST_STALLS = 4  # stages of a climb in a row that gain nothing


class _GrowthPhase(NamedTuple):
    """How a climb goes on, up to some size."""

    most_neurons: float
    growth: float
    surplus: float  # the share of the neurons that is added and dropped besides
    peak_ratio: float  # the usual largest error after a polish, over the norm before it
    best_rate: float  # the error seldom falls faster than this power of the size

    def next_size(self, neurons: int, excess: float) -> int:
        """For a network whose error is `excess` times too large."""
        return max(round(neurons * min(excess**0.6, self.growth)), neurons + 1)


STAGES = (
    _GrowthPhase(20, 1.18, 0.3, 1.85, 2.4),
    _GrowthPhase(36, 1.18, 0.3, 1.85, 2.0),
    _GrowthPhase(70, 1.35, 0.15, 2.0, 1.8),
    _GrowthPhase(math.inf, 1.35, 0.15, 2.15, 1.8),
)


def _stage_at(neurons: int) -> _GrowthPhase:
    return next(stage for stage in STAGES if neurons < stage.most_neurons)


class FitSearch:
    """Every fit that meets the aim is given to `keep`. Limits on work are on the fitter's count."""

    def __init__(
        self, fitter: Fitter, objective: Objective, aim: float, keep: Callable[[WholeFit], None]
    ) -> None:
        self.fitter, self._objective, self._aim, self._keep = fitter, objective, aim, keep
        # Always-on neurons do not count as unstable, so every node may as well be carried on.
        self._skips = objective.measure == "unstable" and objective.max_width is None

    def start(self, depths: Sequence[int], most_neurons: float) -> WholeFit:
        """The best descendant of small random networks, one of each depth.

        Errors at one size differ twofold between starts, and the first stages of a climb are cheap.
        So they are run on all of the networks, and after each the better half replaces the other.
        """
        shapes = [list(self._first_widths(depth, most_neurons)) for depth in depths]
        fits = sorted((self.fitter.start(widths, self._skips) for widths in shapes), key=_merit)
        while (neurons := fits[0].net.neurons) <= MOST_SELECTED:
            stage = _stage_at(neurons)
            excess = fits[0].norm * stage.peak_ratio / self._aim
            if excess <= 1.05 or not self._is_in_reach(neurons, excess, most_neurons):
                break
            goal, parents = stage.next_size(neurons, excess), fits[: max(len(fits) // 2, 1)]
            children = (
                self._exchange(fit, max(goal, fit.net.neurons), stage.surplus)
                for fit in 2 * parents
            )
            fits = sorted(children, key=_merit)
            if fits[0].net.neurons <= neurons:
                break
        return fits[0]

    def at_size(self, neurons: int, depths: Sequence[int]) -> None:
        """Look for a tiny network, by selection among many of just this size.

        A climb forecasts the error from the size, which says little when each neuron counts.
        """
        fitter, most_width = self.fitter, self._objective.max_width or neurons + 2
        shapes = [[min(math.ceil((neurons + 2) / depth), most_width)] * depth for depth in depths]
        fits = [fitter.shrink(fitter.start(widths, self._skips), neurons) for widths in shapes]
        for _ in range(GENERATIONS):
            fits.sort(key=_merit)
            if not fits[0].norm < 1.5 * self._aim:
                return
            parents = fits[: len(fits) // 3]
            fits = parents + [self._exchange(fit, neurons, 2 * EXCHANGED) for fit in 2 * parents]
        best = min(fits, key=_merit)
        if best.norm * LEAST_PEAK_RATIO < self._aim:
            self._polish(best)

    def _first_widths(self, depth: int, most_neurons: float) -> Iterator[int]:
        shares = 0.75 ** np.arange(depth)
        few = self.fitter.few
        count = max(FIRST_NEURONS, 2 * len(few.inputs) + 2 * len(few.gain), 2 * depth)
        count = int(min(count, most_neurons + 1))
        for index, share in enumerate(shares / shares.sum()):
            least = len(few.inputs) + 1 if index == 0 else min(len(few.gain) + 1, 8)
            width = round(count * share) if self._skips else max(round(count * share), least)
            yield max(min(width, self._objective.max_width or width), 1)

    def error_of(self, network: Network) -> float:
        """The largest error of a given network at a few points, wherever it is centred."""
        few, net = self.fitter.few, self.fitter.samples.trainable(network)
        errors = (net.values(few.inputs)[net.outputs] - few.centre) * few.gain
        return float(np.ptp(errors, axis=1).max()) / 2 + 1e-9

    def adopt(self, network: Network) -> WholeFit:
        """A given network, polished."""
        return self._polish(self.refit(network))

    def refit(self, network: Network) -> WholeFit:
        few, net = self.fitter.few, self.fitter.samples.trainable(network)
        if self._skips:
            net = net.with_skips(self.fitter.samples.spread(4096).inputs)
        elif self._objective.measure == "params":
            net = replace(net, free=net.free & ((net.weights != 0) | (net.layer_of < 0)))
        offsets = net.values(few.inputs)[net.outputs] - few.centre
        net.weights[net.outputs, 0] -= np.median(offsets, axis=1)  # into a one-sided band
        return self.fitter.relax(net)

    def climb(self, fit: WholeFit, most_neurons: float, most_work: float) -> WholeFit | None:
        """Grow a network until it meets the aim. None once that looks out of reach."""
        ratio, stalls, least = 0.0, 0, math.inf
        while fit.error > self._aim:
            neurons = fit.net.neurons
            stage = _stage_at(neurons)
            if fit.error < math.inf:
                ratio = max(fit.error, 1.05 * self._aim) / fit.norm
            most_norm = self._aim / (ratio or stage.peak_ratio)
            excess = fit.norm / most_norm
            if excess <= 1.05 and fit.error == math.inf:
                fit = self._polish(fit if stage == STAGES[-1] else self._descend(fit, most_norm))
                continue
            stalls, least = (0 if fit.norm < 0.98 * least else stalls + 1), min(least, fit.norm)
            if (
                not self._is_in_reach(neurons, excess, most_neurons)
                or stalls > MOST_STALLS
                or self.fitter.work > most_work
            ):
                return None
            fit = self._exchange(fit, stage.next_size(neurons, excess), stage.surplus)
        return fit

    def _is_in_reach(self, neurons: int, excess: float, most_neurons: float) -> bool:
        """Whether the error may fall by this factor before the network has `most_neurons`."""
        # Well below the usual size, it may yet fall at a stroke.
        is_early = neurons < usual_neurons(self.fitter.samples) < 0.8 * most_neurons
        return is_early or neurons * excess ** (1 / _stage_at(neurons).best_rate) < most_neurons

    def reduce(
        self, fit: WholeFit, work: float, most_misses: int, exchanged: float = EXCHANGED
    ) -> None:
        """Make a network that meets the aim smaller, for as long as that works."""
        fitter, best, misses = self.fitter, fit, 0
        most_work = fitter.work + work
        while fitter.work < most_work and misses < most_misses:
            if fit.error <= self._aim:
                best = fit
                if fit.net.neurons == 1:
                    break
                fewer = fitter.shrink(fit, fit.net.neurons - 1)
                fit = self._polish(self._descend(fewer, fit.norm * self._aim / fit.error))
                misses = 0
                continue
            tries = EXCHANGES if fit.net.neurons <= MOST_SELECTED else 1
            moved = (self._exchange(fit, fit.net.neurons, exchanged) for _ in range(tries))
            trial = self._polish(min(moved, key=_merit))
            misses = 0 if trial.error < 0.95 * fit.error else misses + 1
            fit = trial if trial.error < 1.02 * fit.error else fit
        if self._objective.measure == "params":
            self._thin(fit if fit.error <= self._aim else best, fitter.work + work)

    def _thin(self, fit: WholeFit, most_work: float) -> None:
        count = fit.net.params // 6
        while count and self.fitter.work < most_work:
            trial = self._polish(self.fitter.thin(fit, count))
            if trial.error <= self._aim and trial.net.params < fit.net.params:
                fit = trial
            else:
                count //= 2

    def _descend(self, fit: WholeFit, most_norm: float) -> WholeFit:
        """Drop neurons, without a polish, while the norm stays within this."""
        while fit.net.neurons > 1 and fit.norm < 0.97 * most_norm:
            spare = fit.net.neurons * (1 - math.sqrt(fit.norm / most_norm))
            fewer = self.fitter.shrink(fit, fit.net.neurons - max(int(spare / 3), 1))
            if not fewer.norm <= most_norm or fewer.net.neurons == fit.net.neurons:
                break
            fit = fewer
        return fit

    def _exchange(self, fit: WholeFit, neurons: int, surplus: float) -> WholeFit:
        """Grow past this size and prune back to it, which moves neurons to where they help."""
        extra = max(round(surplus * fit.net.neurons), 2)
        wider = self.fitter.grow(fit, neurons - fit.net.neurons + extra)
        is_deeper = len(wider.net.widths) > len(fit.net.widths)
        if wider.net.neurons <= neurons or (is_deeper and neurons > fit.net.neurons):
            return wider
        return self.fitter.shrink(wider, neurons)

    def mend(
        self, fits: Sequence[WholeFit], most_neurons: float, most_work: float
    ) -> WholeFit | None:
        """The first of these that a polish brings within the aim; or else the last one, grown."""
        for fit in fits:
            if (polished := self._polish(fit)).error <= self._aim:
                return polished
        return self.climb(polished, most_neurons, most_work)

    def _polish(self, fit: WholeFit) -> WholeFit:
        fit = self.fitter.polish(fit, self._aim)
        if self._aim < fit.error < NEAR_MISS * self._aim:
            fit = min(fit, self.fitter.polish(fit, self._aim), key=lambda each: each.error)
        if fit.error <= self._aim:
            self._keep(fit)
        return fit


def _merit(fit: WholeFit) -> float:
    """The less the better. It compares networks of nearly one size."""
    return float(np.nan_to_num(fit.norm, nan=np.inf)) * fit.net.neurons**1.5
