"""Fits of the form g(Vz), where V has a few orthonormal rows.

Such a function has g's norm, so it lies in the same ball as any other fit. But its neurons share
their directions, and the noise that they can absorb no longer grows with neurons × inputs.
"""

from dataclasses import replace

import numpy as np

from relucli.arrays import Floats
from relucli.learning.frank_wolfe import BallProblem, Iterate, solve
from relucli.learning.rows import activations, batches, normalise, principal_directions

RANKS = (1, 2, 3, 4)
LEAST_CONCENTRATION = 0.6  # the least share of a fit's norm that a promising subspace holds
ALTERNATIONS = 4


def promising_bases(fit: Iterate) -> list[Floats]:
    """Subspaces, smallest first, along which most of the fit's neurons lie."""
    shares, directions = principal_directions(fit.neurons, fit.weights)
    ranks = (r for r in RANKS if r < len(fit.weights) and 2 * r <= directions.shape[1])
    return [directions[:r] for r in ranks if shares[:r].sum() >= LEAST_CONCENTRATION]


def project(points: Floats, basis: Floats) -> Floats:
    """Rows (z, 1) as (Vz, 1), or neurons (w, b) as (Vw, b)."""
    return np.column_stack([points[:, :-1] @ basis.T, points[:, -1]])


def restrict(fit: Iterate, basis: Floats) -> Iterate:
    """A start for g: the neurons within 60° of the subspace, projected onto it."""
    neurons = project(fit.neurons, basis)
    leaning = np.linalg.norm(neurons[:, :-1], axis=1) > 0.5
    return Iterate(normalise(neurons[leaning]), fit.weights[leaning])


def lift(g: Iterate, basis: Floats) -> Iterate:
    """g(Vz), as a function of z."""
    return replace(g, neurons=project(g.neurons, basis.T))


def subspace_problem(problem: BallProblem, basis: Floats) -> BallProblem:
    return replace(problem, rows=project(problem.rows, basis))


def alternate(
    problem: BallProblem, basis: Floats, g: Iterate, rng: np.random.Generator
) -> tuple[Floats, Iterate]:
    """Improve g by Frank–Wolfe and V by Gauss–Newton, in turns."""
    g = solve(subspace_problem(problem, basis), g, 1, 0, rng)
    for _ in range(ALTERNATIONS):
        rotated = _rotate_basis(problem, basis, g)
        trial = solve(subspace_problem(problem, rotated), g, 1, 0, rng)
        if not trial.loss < g.loss:
            break
        basis, g = rotated, trial
    return basis, g


def _rotate_basis(problem: BallProblem, basis: Floats, g: Iterate) -> Floats:
    """V + δV made orthonormal, where δV ⟂ V best explains the residual as ∇g(Vz)·δV·z."""
    normal, right = np.zeros((basis.size, basis.size)), np.zeros(basis.size)
    for part in batches(len(problem.rows), max(basis.size // 16, len(g.weights))):
        low = project(problem.rows[part], basis)
        slope = (activations(low, g.neurons) > 0) @ (g.weights[:, None] * g.neurons[:, :-1])
        across = problem.rows[part, :-1] - low[:, :-1] @ basis
        change = (slope[:, :, None] * across[:, None, :]).reshape(len(low), -1)
        normal += change.T @ change
        right += (problem.targets[part] - g(low)) @ change
    damping = 1e-6 * np.trace(normal) / len(normal) + np.finfo(float).tiny
    step = np.linalg.solve(normal + damping * np.eye(len(normal)), right)
    left, _, rows = np.linalg.svd(basis + step.reshape(basis.shape), full_matrices=False)
    return left @ rows
