"""Regularisation paths: fits under a growing bound on the norm, each started from the last.

One fit of a path is a stage.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from relucli.arrays import Floats
from relucli.learning.frank_wolfe import NEGLIGIBLE, BallProblem, Iterate, refit, solve
from relucli.learning.rows import normalise, rms
from relucli.learning.spectrum import wave_neurons
from relucli.progress import announce

# Norms and errors are in units of the target's standard deviation.
NORMS = tuple(0.25 * 1.5**stage for stage in range(32))
LEAST_GAIN = 2e-4  # a smaller gain in validation does not pay for a larger network
PATIENCE = 3  # failed stages before the search ends; doubled before any gain, or with few rows
ROUNDS = {True: 2, False: 40}  # of Frank–Wolfe in a stage, with and without sliding
TOLERANCE = 1e-2  # a stage ends at a duality gap of this share of its loss


@dataclass(frozen=True)
class RegularisationPath:
    problem: BallProblem
    rows: Floats  # for validation
    targets: Floats
    rng: np.random.Generator

    def error(self, fit: Iterate) -> float:
        """The RMS error on the validation rows."""
        return pooled_error([self], [fit])

    @cached_property
    def _linear_neuron(self) -> Floats:
        """Linear regression, as a neuron that is on in the whole ball. Every stage may use it."""
        slope = np.linalg.lstsq(self.problem.rows, self.problem.targets)[0][None]
        neuron = normalise(slope[np.linalg.norm(slope[:, :-1], axis=1) > NEGLIGIBLE])
        neuron[:, -1] = self.problem.radius
        return neuron

    def stage(self, start: Iterate, norm: float, neurons: int | None = None) -> Iterate:
        announce(f"fitting with {len(start.weights)} neurons")
        most = neurons or self.problem.max_neurons
        problem = replace(self.problem, max_norm=norm, max_neurons=most)
        offered = replace(start, neurons=np.vstack([self._linear_neuron, start.neurons]))
        return solve(problem, offered, ROUNDS[problem.sliding], TOLERANCE, self.rng)

    def constant(self) -> Iterate:
        return self.stage(Iterate.zero(self.problem.rows.shape[1]), 0.0)

    def is_finished(self, current: Iterate) -> bool:
        return current.loss < NEGLIGIBLE or len(current.weights) == self.problem.max_neurons

    def approach(self, limit: float) -> Iterate:
        """The fit at a given norm. Coming from below finds better neurons than a cold start."""
        current = self.constant()
        for norm in NORMS:
            if norm >= limit or self.is_finished(current):
                break
            current = self.stage(current, norm)
        return self.stage(current, limit)

    def with_waves(self, start: Iterate, limit: float | None = None) -> Iterate:
        """A better fit with the oscillating ridges that `start` has missed, or else `start`.

        It is judged by validation or, under a given limit on the norm, by its loss.
        """
        announce("looking for oscillating ridges")
        rows, best = self.problem.rows, start
        hinges = wave_neurons(rows, self.problem.targets - start(rows), self.rng.spawn(1)[0])
        if not len(hinges):
            return start
        offered = replace(start, neurons=np.vstack([self._linear_neuron, start.neurons, hinges]))
        if limit is not None:
            return min(start, self.stage(offered, limit), key=lambda fit: fit.loss)
        for norm in (norm for norm in NORMS if norm > start.norm):
            trial = refit(replace(self.problem, max_norm=norm), offered.neurons)
            if self.error(trial) < self.error(best) - LEAST_GAIN:
                best = trial
            if trial.norm < 0.99 * norm:  # the bound no longer binds
                break
        if best is start:
            return start
        return min(best, self.stage(best, best.norm), key=self.error)

    def reduce_neurons(self, start: Iterate, norm: float) -> Iterate:
        """The fit within this norm that does as well in validation with the fewest neurons."""
        best = current = start
        least = self.error(start)
        while len(current.weights) > 1:
            current = self.stage(current, norm, int(len(current.weights) / 1.3))
            error = self.error(current)
            if error <= least + LEAST_GAIN:
                best, least = current, min(least, error)
            elif error > 1.25 * least:
                break
        return best


def pooled_error(paths: Sequence[RegularisationPath], fits: Sequence[Iterate]) -> float:
    """The RMS error of each fit on its own path's validation rows, all taken together."""
    pairs = zip(paths, fits, strict=True)
    return rms(np.concatenate([fit(path.rows) - path.targets for path, fit in pairs]))


def best_norm(paths: Sequence[RegularisationPath]) -> list[Iterate]:
    """A fit on each path, at the one norm that does best in validation."""
    best = fits = [path.constant() for path in paths]
    least, failures = pooled_error(paths, best), 0
    for norm in NORMS:
        fits = [path.stage(fit, norm) for path, fit in zip(paths, fits, strict=True)]
        error = pooled_error(paths, fits)
        if error < least - LEAST_GAIN:
            best, least, failures = fits, error, 0
        else:
            # An oscillating target gains nothing until the norm is large, so a stage fails only if
            # its fit has changed markedly, or can change no more.
            failures += (
                error > 1.05 * least
                or fits[0].loss <= 0.9 * best[0].loss
                or len(fits[0].weights) > len(best[0].weights) + 32
                or paths[0].is_finished(fits[0])
            )
        if failures >= PATIENCE * (1 if len(best[0].weights) and len(paths) == 1 else 2):
            break
    return best
