"""Sequences of fits to the training rows, each started from the one before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from relucli.arrays import Floats
from relucli.learning.frank_wolfe import NEGLIGIBLE, Iterate, Problem, solve
from relucli.learning.rows import rms, unit
from relucli.progress import announce

# Norms and errors are in units of the target's standard deviation.
NORMS = tuple(0.25 * 1.5**stage for stage in range(32))
WORTHWHILE = 2e-4  # a smaller gain in validation does not pay for a larger network
PATIENCE = 3  # stages without a gain; twice as many before the first, or with few rows
ROUNDS = {True: 2, False: 40}  # of a stage, by whether neurons slide; plain rounds are cheap
TOLERANCE = 1e-2


@dataclass(frozen=True)
class Path:
    problem: Problem
    rows: Floats  # for validation
    targets: Floats
    rng: np.random.Generator

    def error(self, fit: Iterate) -> float:
        """The RMS error on the validation rows."""
        return pooled_error([self], [fit])

    @cached_property
    def _trend(self) -> Floats:
        """Linear regression, as a neuron that is on in the whole ball. Each stage is offered it."""
        slope = np.linalg.lstsq(self.problem.rows, self.problem.targets)[0][None]
        trend = unit(slope[np.linalg.norm(slope[:, :-1], axis=1) > NEGLIGIBLE])
        trend[:, -1] = self.problem.radius
        return trend

    def stage(self, start: Iterate, norm: float, neurons: int | None = None) -> Iterate:
        announce(f"fitting with {len(start.weights)} neurons")
        most = neurons or self.problem.max_neurons
        problem = replace(self.problem, max_norm=norm, max_neurons=most)
        offered = replace(start, neurons=np.vstack([self._trend, start.neurons]))
        return solve(problem, offered, ROUNDS[problem.sliding], TOLERANCE, self.rng)

    def constant(self) -> Iterate:
        return self.stage(Iterate.zero(self.problem.rows.shape[1]), 0.0)

    def exhausted(self, current: Iterate) -> bool:
        return current.loss < NEGLIGIBLE or len(current.weights) == self.problem.max_neurons

    def approach(self, limit: float) -> Iterate:
        """The fit at a given norm. Coming from below finds better neurons than a cold start."""
        current = self.constant()
        for norm in NORMS:
            if norm >= limit or self.exhausted(current):
                break
            current = self.stage(current, norm)
        return self.stage(current, limit)

    def thinned(self, start: Iterate, norm: float) -> Iterate:
        """The fit within this norm that does as well in validation with the fewest neurons."""
        best = current = start
        least = self.error(start)
        while len(current.weights) > 1:
            current = self.stage(current, norm, int(len(current.weights) / 1.3))
            error = self.error(current)
            if error <= least + WORTHWHILE:
                best, least = current, min(least, error)
            elif error > 1.25 * least:
                break
        return best


def pooled_error(paths: Sequence[Path], fits: Sequence[Iterate]) -> float:
    """The RMS error of each fit on its own path's validation rows, all taken together."""
    pairs = zip(paths, fits, strict=True)
    return rms(np.concatenate([fit(path.rows) - path.targets for path, fit in pairs]))


def best_norm(paths: Sequence[Path]) -> list[Iterate]:
    """A fit on each path, at the one norm that does best in validation."""
    best = fits = [path.constant() for path in paths]
    least, strikes = pooled_error(paths, best), 0
    for norm in NORMS:
        fits = [path.stage(fit, norm) for path, fit in zip(paths, fits, strict=True)]
        error = pooled_error(paths, fits)
        if error < least - WORTHWHILE:
            best, least, strikes = fits, error, 0
        else:
            # A wiggly target gains nothing until the norm is large: only a changed fit counts.
            strikes += (
                error > 1.05 * least
                or fits[0].loss <= 0.9 * best[0].loss
                or len(fits[0].weights) > len(best[0].weights) + 32
                or paths[0].exhausted(fits[0])
            )
        if strikes >= PATIENCE * (1 if len(best[0].weights) and len(paths) == 1 else 2):
            break
    return best
