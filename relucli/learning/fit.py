"""Fit a one-hidden-layer network to data, choosing the bound on its norm by validation."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.learning.frank_wolfe import NEGLIGIBLE, Iterate, Problem, solve
from relucli.learning.rows import Scaling, rms, set_aside, unit
from relucli.learning.shallow import shallow_network
from relucli.network.layers import Layer, Network
from relucli.progress import announce

MOST_INPUTS = 4096
MOST_NEURONS = 1024
PATH_ROWS = 2**15  # the choice of a norm trains on at most this many; the last fit takes all
# Norms and errors are in units of the target's standard deviation.
NORMS = tuple(0.25 * 1.5**stage for stage in range(32))
WORTHWHILE = 2e-4  # a smaller gain in validation does not pay for a larger network
PATIENCE = 3
# (rounds, tolerance) along the path and at its end, by whether steps are exact. Those are cheap.
PATH_EFFORT = {False: (2, 1e-2), True: (40, 1e-2)}
FINAL_EFFORT = {False: (6, 2e-3), True: (400, 1e-4)}

Judge = Callable[[Iterate], float]  # the RMS error on the validation rows


@dataclass(frozen=True)
class Fitted:
    """Errors and norms are in the target's units; norm and radius are for standardised inputs."""

    network: Network
    max_norm: float
    norm: float
    radius: float
    validation_error: float | None  # of the fit to the other rows
    validation_rows: int
    least_error: float  # no function in the ball has a smaller training RMS, if `certified`
    certified: bool


def fit_network(
    inputs: Floats,
    targets: Floats,
    max_norm: float | None,
    max_neurons: int,
    validation: float,
    seed: int,
) -> Fitted:
    """Follow growing norms on the training rows, then finish at the chosen one on every row."""
    rng = np.random.default_rng(seed)
    scaling = Scaling.of(inputs)
    rows = scaling(inputs)
    centre = float(np.median(targets))
    spread = rms(targets - centre - np.mean(targets - centre)) or 1.0
    radius = float(np.linalg.norm(rows[:, :-1], axis=1).max())
    whole = Problem(rows, (targets - centre) / spread, radius, 0.0, max_neurons)

    kept, aside = rng.permutation(len(rows)), np.arange(0)
    if validation:
        kept, aside = set_aside(np.column_stack([inputs, targets]), validation, rng)
    path = _Path(whole, kept[:PATH_ROWS], rng)
    judge = _judge(rows[aside], whole.targets[aside])
    if max_norm is not None:
        start = path.approach(max_norm / spread)
    else:
        start = path.best_norm(judge)
        if not whole.exact_steps:
            start = path.thinned(start, judge)
            whole = replace(whole, max_neurons=max(1, len(start.weights)))
        max_norm = start.norm * spread

    announce("fitting every row")
    whole = replace(whole, max_norm=min(max_norm / spread, NORMS[-1] ** 2))
    best = solve(whole, start, *FINAL_EFFORT[whole.exact_steps], rng)
    output = Layer(spread * best.weights[None], np.array([centre + spread * best.constant]))
    return Fitted(
        shallow_network(scaling.folded(best.neurons), output),
        max_norm=max_norm,
        norm=min(best.norm * spread, max_norm),  # they may differ in the last digit
        radius=radius,
        validation_error=spread * judge(start) if validation else None,
        validation_rows=len(aside),
        least_error=spread * float(np.sqrt(2 * (best.loss - best.gap))),
        certified=whole.exact_steps,
    )


def _judge(rows: Floats, targets: Floats) -> Judge:
    return lambda iterate: rms(iterate(rows) - targets)


class _Path:
    """Fits to the training rows, each started from the one before."""

    def __init__(self, whole: Problem, kept: Ints, rng: np.random.Generator) -> None:
        self.problem = replace(whole, rows=whole.rows[kept], targets=whole.targets[kept])
        self.rng = rng
        # Linear regression, as a neuron that is on in the whole ball. Every stage is offered it.
        slope = np.linalg.lstsq(self.problem.rows, self.problem.targets)[0][None]
        self.trend = unit(slope[slope[:, :-1].any(axis=1)])
        self.trend[:, -1] = whole.radius
        self.constant = self._stage(Iterate.zero(whole.rows.shape[1]), 0.0)

    def _stage(self, start: Iterate, norm: float, neurons: int | None = None) -> Iterate:
        announce(f"fitting with {len(start.weights)} neurons")
        problem = self.problem
        problem = replace(problem, max_norm=norm, max_neurons=neurons or problem.max_neurons)
        offered = replace(start, neurons=np.vstack([self.trend, start.neurons]))
        return solve(problem, offered, *PATH_EFFORT[problem.exact_steps], self.rng)

    def approach(self, limit: float) -> Iterate:
        """The fit at a given norm. Coming from below finds better neurons than a cold start."""
        current = self.constant
        for norm in NORMS:
            if norm >= limit or self._exhausted(current):
                break
            current = self._stage(current, norm)
        return self._stage(current, min(limit, NORMS[-1] ** 2))

    def _exhausted(self, current: Iterate) -> bool:
        return current.loss < NEGLIGIBLE or len(current.weights) == self.problem.max_neurons

    def best_norm(self, judge: Judge) -> Iterate:
        """The fit that does best in validation, as the norm grows."""
        best = current = self.constant
        least, strikes = judge(best), 0
        for norm in NORMS:
            current = self._stage(current, norm)
            error = judge(current)
            if error < least - WORTHWHILE:
                best, least, strikes = current, error, 0
            else:
                # A wiggly target gains nothing until the norm is large: only a changed fit counts.
                strikes += (
                    error > 1.05 * least
                    or not 0.9 * best.loss < current.loss
                    or len(current.weights) > len(best.weights) + 32
                    or self._exhausted(current)
                )
            if strikes == PATIENCE:
                break
        return best

    def thinned(self, start: Iterate, judge: Judge) -> Iterate:
        """The fit with the fewest neurons that does as well in validation.

        The norm that keeps many neurons from fitting the noise also shrinks the signal. A few
        neurons cannot fit the noise, so they are allowed twice that norm.
        """
        best = current = start
        least = judge(start)
        while len(current.weights) > 1:
            current = self._stage(current, 2 * start.norm, int(len(current.weights) / 1.3))
            error = judge(current)
            if error <= least + WORTHWHILE:
                best, least = current, min(least, error)
            elif error > 1.25 * least:
                break
        return best
