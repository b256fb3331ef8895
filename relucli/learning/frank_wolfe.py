"""Least squares under ‖f‖ <= D by fully corrective Frank–Wolfe (Bach 2017).

Minimise F = (1/2n)·Σ(y − c − f(z))² over a free constant c and f = Σ a_j·σ(w_j·z + b_j) with
‖w_j‖ = 1 and Σ|a_j| <= D. Each round

1. finds the neurons that correlate most with the residual e, and with them the duality gap
   D·max|⟨e, φ⟩| − ⟨e, f⟩, which bounds F − F* if the maximum is the true one;
2. solves exactly for all output weights in the ℓ¹ ball, which drops neurons too;
3. with several inputs, slides all neurons downhill together (Denoyelle, Duval, Peyré and Soubies
   2019). This is our departure from Bach's method; it needs far fewer rounds and neurons.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from relucli.arrays import Floats
from relucli.learning.oracle import best_neurons, tail_neurons
from relucli.learning.rows import covariance, predict
from relucli.learning.selection import drop_greedily
from relucli.learning.slide import slide

SLIDE_ROWS = 2**14  # step 3 uses at most this many rows; its result is judged on all
NEGLIGIBLE = 1e-10  # a loss this small counts as zero; the targets have variance 1


@dataclass(frozen=True)
class Iterate:
    """c + Σ weights[j]·σ(neurons[j]·(z, 1)), with its training loss and duality gap."""

    neurons: Floats
    weights: Floats
    constant: float = 0.0
    loss: float = np.inf
    gap: float = np.inf

    @classmethod
    def zero(cls, columns: int) -> "Iterate":
        return cls(np.zeros((0, columns)), np.zeros(0))

    @property
    def norm(self) -> float:
        return float(np.abs(self.weights).sum())

    def __call__(self, rows: Floats) -> Floats:
        return self.constant + predict(rows, self.neurons, self.weights)


@dataclass(frozen=True)
class BallProblem:
    rows: Floats  # (z, 1)
    targets: Floats  # of variance about 1
    radius: float  # of a ball that holds every z
    max_norm: float
    max_neurons: int
    sliding: bool  # whether to take step 3


def solve(
    problem: BallProblem, start: Iterate, rounds: int, tolerance: float, rng: np.random.Generator
) -> Iterate:
    """Improve on `start` until the gap, or with sliding the gain, is <= tolerance·loss."""
    current = refit(problem, start.neurons)
    if problem.rows.shape[1] == 1:
        return replace(current, gap=0.0)
    done = 0
    stalled = False
    while True:
        values = current(problem.rows)
        residual = problem.targets - values
        found, height = best_neurons(problem.rows, residual, current.neurons, rng)
        gap = max(0.0, problem.max_norm * height - float(np.mean(residual * values)))
        enough = tolerance * current.loss + NEGLIGIBLE
        if min(gap, current.loss) <= enough or stalled or done == rounds:
            return replace(current, gap=min(gap, current.loss))  # as F* >= 0
        better = _advance(problem, current, found, rng)
        stalled = current.loss - better.loss <= (enough if problem.sliding else 0)
        current = better if better.loss < current.loss else current
        done += 1


def _advance(
    problem: BallProblem, current: Iterate, found: Floats, rng: np.random.Generator
) -> Iterate:
    """Steps 2 and 3."""
    offered = [current.neurons, found]
    if not problem.sliding:
        return refit(problem, np.vstack(offered))
    if len(current.weights):
        offered.append(tail_neurons(problem.rows, current.neurons, current.weights, rng))
    better = refit(problem, np.vstack(offered))
    if not len(better.weights):
        return better
    some = rng.permutation(len(problem.rows))[:SLIDE_ROWS]
    moved = slide(
        problem.rows[some], problem.targets[some], better.neurons, better.weights, problem.max_norm
    )
    # Moving a kink from beyond every row to the ball's edge only changes the constant.
    moved[:, -1] = np.clip(moved[:, -1], -problem.radius, problem.radius)
    return min(better, refit(problem, moved), key=lambda iterate: iterate.loss)


def refit(problem: BallProblem, neurons: Floats) -> Iterate:
    """The best output weights for these neurons, of which at most `max_neurons` stay."""
    moments = covariance(problem.rows, neurons, problem.targets[:, None])
    weights = least_squares_in_ball(moments, problem.max_norm)
    if len(used := np.flatnonzero(weights)) > problem.max_neurons:
        among = moments[np.ix_([*used, -1], [*used, -1])]
        kept = used[drop_greedily(among, len(used), problem.max_neurons)]
        neurons, moments = neurons[kept], moments[np.ix_([*kept, -1], [*kept, -1])]
        weights = least_squares_in_ball(moments, problem.max_norm)
    neurons, weights = neurons[weights != 0], weights[weights != 0]
    residual = problem.targets - predict(problem.rows, neurons, weights)
    return Iterate(neurons, weights, float(residual.mean()), float(residual.var()) / 2)


def least_squares_in_ball(moments: Floats, radius: float) -> Floats:
    """The a with ‖a‖₁ <= radius that minimises ‖Φa − y‖, given the Gram matrix of [Φ, y].

    That is the point nearest to 0 in the hull of the p_i = ±radius·φ_j − y and −y. If u >= 0
    minimises ‖Σ u_i·p_i‖² + (Σ u_i − 1)², then u/Σu are its coordinates (Lawson and Hanson 1974).

    >>> least_squares_in_ball(np.array([[1.0, 0, 3], [0, 1, -2], [3, -2, 13]]), 2).round(12)
    array([ 1.5, -0.5])
    """
    values, vectors = np.linalg.eigh(moments)
    root = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T
    features, target = root[:, :-1], root[:, -1:]
    corners = np.hstack([radius * features, -radius * features, 0 * target]) - target
    system = np.vstack([corners, np.ones(corners.shape[1])])
    size = np.abs(system).max(axis=0)
    shares = nnls(system / size, np.eye(len(system))[-1], maxiter=50 * len(size))[0] / size
    plus, minus = np.split(shares[:-1] / shares.sum(), 2)
    return radius * (plus - minus)
