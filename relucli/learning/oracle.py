"""The linear step of Frank–Wolfe: the neuron φ = σ(w·z + b), ‖w‖ = 1, with the largest |⟨e, φ⟩|.

Along one direction the best bias is found exactly, so with one input the step is exact. With more
it is NP-hard (Bach 2017), and the directions come from an ascent with many starts.

Throughout, rows are (z, 1) and the residual e has mean zero.
"""

import numpy as np

from relucli.arrays import Floats
from relucli.learning.rows import batches, normalise, principal_directions

STARTS = 24
ASCENT_STEPS = 16
ASCENT_ROWS = 8192  # the ascent uses at most this many rows; the bias is chosen on all
DIRECTIONS = 4  # how many of the best distinct local maxima are tried, each with both signs
TAIL_NEURONS = 12
SAME_DIRECTION = 0.99  # the cosine above which two directions count as one


def best_neurons(
    rows: Floats, residual: Floats, current: Floats, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Promising neurons (w, b), and the largest |⟨e, φ⟩| among them."""
    directions: Floats = np.ones((1, 1))
    if rows.shape[1] > 2:
        some = rng.permutation(len(rows))[:ASCENT_ROWS]
        directions = _ascend_to_directions(
            rows[some], residual[some] - residual[some].mean(), current, rng
        )
    neurons, scores = zip(*(best_kinks(rows, residual, w) for w in directions), strict=True)
    return np.vstack(neurons), max(scores)


def tail_neurons(
    rows: Floats, current: Floats, weights: Floats, rng: np.random.Generator
) -> Floats:
    """Hinges spread along the principal direction of the current neurons, each facing outwards.

    A ridge needs kinks in its tails too. Few rows lie there, so no ascent would find them.
    """
    direction = principal_directions(current, weights)[1][0]
    along = rows[:, :-1] @ direction
    shares = (np.arange(TAIL_NEURONS) + rng.random()) / TAIL_NEURONS
    kinks = along.min() + shares * np.ptp(along)
    facing = np.where(kinks < 0, -1.0, 1.0)[:, None]
    return facing * np.column_stack([np.tile(direction, (TAIL_NEURONS, 1)), -kinks])


def best_kinks(rows: Floats, residual: Floats, direction: Floats) -> tuple[Floats, float]:
    """The best neuron with w = direction, the best with w = −direction, and the larger |⟨e, φ⟩|.

    ⟨e, σ(s − t)⟩ is piecewise linear in t, and constant beyond the rows as e has mean zero, so its
    extremes have the kink on a row.

    >>> rows = np.array([[0.0, 1], [1, 1], [3, 1]])
    >>> neurons, height = best_kinks(rows, np.array([2.0, -3, 1]), np.ones(1))
    >>> neurons.tolist(), 3 * height
    ([[1.0, -1.0], [-1.0, 1.0]], 2.0)
    """
    along = rows[:, :-1] @ direction
    order = np.argsort(along)
    along, residual = along[order], residual[order]
    falling = along * np.cumsum(residual) - np.cumsum(residual * along)  # Σ e·σ(t − s)
    rising = falling + residual @ along  # as σ(s − t) = σ(t − s) + s − t
    up, down = np.abs(rising).argmax(), np.abs(falling).argmax()
    neurons = np.array([[*direction, -along[up]], [*-direction, along[down]]])
    return neurons, float(max(abs(rising[up]), abs(falling[down]))) / len(rows)


def _ascend_to_directions(
    rows: Floats, residual: Floats, current: Floats, rng: np.random.Generator
) -> Floats:
    """Climb |⟨e, φ⟩| from every start at once, each with a step length of its own."""
    neurons = _starts(rows, residual, current, rng)
    # The ascent only proposes directions, so float32 will do.
    rows, weighted = rows.astype("float32"), (residual[:, None] * rows).astype("float32")
    height, slope = _correlation(rows, weighted, neurons)
    step = np.full(len(neurons), 0.5)
    for _ in range(ASCENT_STEPS):
        # The gradient of |⟨e, φ⟩|/‖w‖ where ‖w‖ = 1.
        slope_on_sphere = slope.copy()
        slope_on_sphere[:, :-1] -= height[:, None] * neurons[:, :-1]
        length = np.maximum(np.linalg.norm(slope_on_sphere, axis=1), np.finfo(float).tiny)
        trial = normalise(neurons + step[:, None] * (slope_on_sphere / length[:, None]))
        new_height, new_slope = _correlation(rows, weighted, trial)
        up = new_height > height
        neurons[up], height[up], slope[up] = trial[up], new_height[up], new_slope[up]
        step *= np.where(up, 1.2, 0.4)
    directions = neurons[np.argsort(-height, kind="stable"), :-1]
    repeated = np.tril(np.abs(directions @ directions.T) > SAME_DIRECTION, -1).any(axis=1)
    return directions[~repeated][:DIRECTIONS]


def _starts(rows: Floats, residual: Floats, current: Floats, rng: np.random.Generator) -> Floats:
    """Starts along the residual's slope and main curvatures, near current neurons, and random."""
    inputs = rows[:, :-1]
    directions = rng.normal(size=(STARTS, inputs.shape[1])) / np.sqrt(inputs.shape[1])
    curvature = directions[:4].T
    for _ in range(8):  # subspace iteration on Σ e·z·zᵀ
        curvature = np.linalg.qr(inputs.T @ (residual[:, None] * (inputs @ curvature)))[0]
    guesses = [curvature.T, -curvature.T, (residual @ inputs)[None]]
    near = current[rng.permutation(len(current))[: STARTS // 3], :-1]
    guided = _unit_rows(np.vstack([*guesses, near]))
    directions[: len(guided)] = guided + 0.05 * directions[: len(guided)]
    through = inputs[rng.integers(len(rows), size=STARTS)]
    return normalise(np.column_stack([directions, -(directions * through).sum(axis=1)]))


def _correlation(rows: Floats, weighted: Floats, neurons: Floats) -> tuple[Floats, Floats]:
    """|⟨e, φ⟩| for each neuron, and its gradient in (w, b). `weighted` has the rows times e."""
    slope = np.zeros_like(neurons)
    for part in batches(len(rows), len(neurons)):
        values = neurons.astype(rows.dtype) @ rows[part].T
        slope += np.greater(values, 0, out=values) @ weighted[part]
    value = (slope * neurons).sum(axis=1)  # σ is homogeneous
    return np.abs(value) / len(rows), np.sign(value)[:, None] * slope / len(rows)


def _unit_rows(vectors: Floats) -> Floats:
    length = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(length > 0, length, 1)
