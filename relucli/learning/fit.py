"""Fit a one-hidden-layer network to data, choosing the bound on its norm by validation."""

from dataclasses import dataclass, replace

import numpy as np

from relucli.arrays import Floats
from relucli.core.network import Layer, Network
from relucli.learning.frank_wolfe import Iterate, Problem, solve
from relucli.learning.path import WORTHWHILE, Path, best_norm, pooled_error
from relucli.learning.rows import Scaling, rms, splits
from relucli.learning.shallow import shallow_network
from relucli.learning.subspace import (
    alternate,
    lifted,
    lowered,
    projected,
    promising_bases,
    within,
)
from relucli.progress import announce

MOST_INPUTS = 1024
MOST_NEURONS = 1024
PATH_ROWS = 2**15  # choices are made on at most this many training rows; the last fit takes all
FEWEST_TO_JUDGE = 20
MOST_FOLDS = 8
LOOSEST = 1e9  # a larger norm, in standard deviations of the target, would only cost digits
# The norm that keeps many neurons from fitting the noise also shrinks the signal. Few neurons, or
# few directions, cannot fit the noise, so they are allowed this multiple of it.
RELAXED = 2.5
NEURONS_PER_DIRECTION = 16  # added to a fit as it moves into a subspace
FINAL_EFFORT = {True: (6, 2e-3), False: (400, 1e-4)}  # rounds and tolerance, by `sliding`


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
    standard = (targets - centre) / spread
    whole = Problem(rows, standard, radius, 0.0, max_neurons, sliding=rows.shape[1] > 2)

    paths = _paths(whole, np.column_stack([inputs, targets]), validation, rng)
    basis = None
    if max_norm is None:
        trials = best_norm(paths)
        if len(paths) == 1 and whole.sliding and len(trials[0].weights):
            trials[0], basis = _simplest(paths[0], trials[0])
            whole = replace(whole, max_neurons=max(1, len(trials[0].weights)))
        limit = max(trial.norm for trial in trials)
        max_norm = limit * spread
    else:
        limit = min(max_norm / spread, LOOSEST)
        trials = [path.approach(limit) for path in paths]
    best = _final(replace(whole, max_norm=limit), trials[0], basis, rng)

    output = Layer(spread * best.weights[None], np.array([centre + spread * best.constant]))
    return Fitted(
        shallow_network(scaling.folded(best.neurons), output),
        max_norm=max_norm,
        norm=min(best.norm * spread, max_norm),  # they may differ in the last digit
        radius=radius,
        validation_error=spread * pooled_error(paths, trials) if validation else None,
        validation_rows=sum(len(path.rows) for path in paths),
        least_error=spread * float(np.sqrt(2 * (best.loss - best.gap))),
        certified=not whole.sliding and limit < LOOSEST,
    )


def _paths(whole: Problem, table: Floats, share: float, rng: np.random.Generator) -> list[Path]:
    """One split of the rows; or, if that would leave too few to judge by, folds that take turns."""
    paths: list[Path] = []
    everything = [(rng.permutation(len(table)), np.arange(0))]
    for kept, aside in splits(table, share, rng) if share else everything:
        kept = kept[:PATH_ROWS]
        training = replace(whole, rows=whole.rows[kept], targets=whole.targets[kept])
        paths.append(Path(training, whole.rows[aside], whole.targets[aside], rng))
        if len(paths[0].rows) >= FEWEST_TO_JUDGE or len(paths) == MOST_FOLDS:
            break
    return paths


def _simplest(path: Path, wide: Iterate) -> tuple[Iterate, Floats | None]:
    """A fit with fewer neurons if validation favours one, and the subspace that it is kept in."""
    free = path.thinned(wide, RELAXED * wide.norm)
    best, best_basis = free, None
    for basis in promising_bases(free):
        most = min(len(free.weights) + NEURONS_PER_DIRECTION * len(basis), path.problem.max_neurons)
        problem = replace(path.problem, max_norm=RELAXED * wide.norm, max_neurons=most)
        basis, g = alternate(problem, basis, lowered(free, basis), path.rng)
        inner = replace(path, problem=within(problem, basis), rows=projected(path.rows, basis))
        trial = lifted(inner.thinned(g, problem.max_norm), basis)
        if path.error(trial) < path.error(best) - WORTHWHILE:
            best, best_basis = trial, basis
        elif best_basis is not None:
            break
    return best, best_basis


def _final(
    problem: Problem, start: Iterate, basis: Floats | None, rng: np.random.Generator
) -> Iterate:
    announce("fitting every row")
    if basis is None:
        return solve(problem, start, *FINAL_EFFORT[problem.sliding], rng)
    basis, g = alternate(problem, basis, lowered(start, basis), rng)
    return solve(problem, lifted(g, basis), 0, 0, rng)  # only for the gap, in the whole ball
