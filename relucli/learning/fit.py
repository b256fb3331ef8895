"""Fit a one-hidden-layer network to data, choosing the bound on its norm by validation."""

from dataclasses import dataclass, replace

import numpy as np

from relucli.arrays import Floats
from relucli.core.network import Layer, Network
from relucli.learning.frank_wolfe import BallProblem, Iterate, solve
from relucli.learning.path import LEAST_GAIN, RegularisationPath, best_norm, pooled_error
from relucli.learning.rows import Scaling, rms, splits
from relucli.learning.shallow import shallow_network
from relucli.learning.subspace import (
    alternate,
    lift,
    project,
    promising_bases,
    restrict,
    subspace_problem,
)
from relucli.progress import announce

MOST_INPUTS = 1024
MOST_NEURONS = 1024
PATH_ROWS = 2**15  # choices are made on at most this many training rows; the last fit takes all
FEWEST_VALIDATION_ROWS = 20  # with fewer, further splits are made, as in cross-validation
MOST_SPLITS = 8
LARGEST_NORM = 1e9  # a larger norm, in standard deviations of the target, would only cost digits
# The norm that keeps many neurons from fitting the noise also shrinks the signal. Few neurons, or
# few directions, cannot fit the noise, so they are allowed this multiple of it.
NORM_RELAXATION = 2.5
NEURONS_PER_DIRECTION = 16  # added to a fit as it moves into a subspace
FINAL_EFFORT = {
    True: (6, 2e-3),
    False: (400, 1e-4),
}  # (rounds, tolerance), with and without sliding


@dataclass(frozen=True)
class Fit:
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
) -> Fit:
    """Follow growing norms on the training rows, then finish at the chosen one on every row."""
    rng = np.random.default_rng(seed)
    scaling = Scaling.of(inputs)
    rows = scaling(inputs)
    centre = float(np.median(targets))
    spread = rms(targets - centre - np.mean(targets - centre)) or 1.0
    radius = float(np.linalg.norm(rows[:, :-1], axis=1).max())
    standard = (targets - centre) / spread
    whole = BallProblem(rows, standard, radius, 0.0, max_neurons, sliding=rows.shape[1] > 2)

    paths = _validation_paths(whole, np.column_stack([inputs, targets]), validation, rng)
    basis = None
    if max_norm is None:
        trials = best_norm(paths)
        if len(paths) == 1 and whole.sliding:
            trials[0] = paths[0].with_waves(trials[0])
        if len(paths) == 1 and whole.sliding and len(trials[0].weights):
            trials[0], basis = _simplify(paths[0], trials[0])
            whole = replace(whole, max_neurons=max(1, len(trials[0].weights)))
        limit = max(trial.norm for trial in trials)
        max_norm = limit * spread
    else:
        limit = min(max_norm / spread, LARGEST_NORM)
        trials = [path.approach(limit) for path in paths]
        if len(paths) == 1 and whole.sliding:
            trials[0] = paths[0].with_waves(trials[0], limit)
    best = _fit_all_rows(replace(whole, max_norm=limit), trials[0], basis, rng)

    output = Layer(spread * best.weights[None], np.array([centre + spread * best.constant]))
    return Fit(
        shallow_network(scaling.to_raw_layer(best.neurons), output),
        max_norm=max_norm,
        norm=min(best.norm * spread, max_norm),  # they may differ in the last digit
        radius=radius,
        validation_error=spread * pooled_error(paths, trials) if validation else None,
        validation_rows=sum(len(path.rows) for path in paths),
        least_error=spread * float(np.sqrt(2 * (best.loss - best.gap))),
        certified=not whole.sliding and limit < LARGEST_NORM,
    )


def _validation_paths(
    whole: BallProblem, table: Floats, share: float, rng: np.random.Generator
) -> list[RegularisationPath]:
    """A path for one split of the rows or, if that holds out too few, for each of several."""
    paths: list[RegularisationPath] = []
    everything = [(rng.permutation(len(table)), np.arange(0))]
    for kept, aside in splits(table, share, rng) if share else everything:
        kept = kept[:PATH_ROWS]
        training = replace(whole, rows=whole.rows[kept], targets=whole.targets[kept])
        paths.append(RegularisationPath(training, whole.rows[aside], whole.targets[aside], rng))
        if len(paths[0].rows) >= FEWEST_VALIDATION_ROWS or len(paths) == MOST_SPLITS:
            break
    return paths


def _simplify(path: RegularisationPath, wide: Iterate) -> tuple[Iterate, Floats | None]:
    """A fit with fewer neurons if validation favours one, and the subspace that it is kept in."""
    free = path.reduce_neurons(wide, NORM_RELAXATION * wide.norm)
    best, best_basis = free, None
    for basis in promising_bases(free):
        most = min(len(free.weights) + NEURONS_PER_DIRECTION * len(basis), path.problem.max_neurons)
        problem = replace(path.problem, max_norm=NORM_RELAXATION * wide.norm, max_neurons=most)
        basis, g = alternate(problem, basis, restrict(free, basis), path.rng)
        inner = replace(
            path, problem=subspace_problem(problem, basis), rows=project(path.rows, basis)
        )
        trial = lift(inner.reduce_neurons(g, problem.max_norm), basis)
        if path.error(trial) < path.error(best) - LEAST_GAIN:
            best, best_basis = trial, basis
        elif best_basis is not None:
            break
    return best, best_basis


def _fit_all_rows(
    problem: BallProblem, start: Iterate, basis: Floats | None, rng: np.random.Generator
) -> Iterate:
    announce("fitting every row")
    if basis is None:
        return solve(problem, start, *FINAL_EFFORT[problem.sliding], rng)
    basis, g = alternate(problem, basis, restrict(start, basis), rng)
    return solve(
        problem, lift(g, basis), 0, 0, rng
    )  # no rounds: only to find the gap in the whole ball
