"""Move all neurons downhill together, without leaving the ball ‖f‖ <= D.

L-BFGS runs in coordinates that cover the ball and nothing else:

    f = D·Σ ±‖w_j‖·σ(w_j·z + b_j) / (Σ‖w_j‖² + slack²).
"""

import numpy as np

from relucli.arrays import Floats
from relucli.learning.descent import descend, neuron_gradient, step_sizes
from relucli.learning.rows import activations, normalise

STEPS = 100


def slide(
    rows: Floats, targets: Floats, neurons: Floats, weights: Floats, max_norm: float
) -> Floats:
    """Better neurons (w, b), with ‖w‖ = 1, for least squares with a free constant."""
    rows = rows.astype("float32")  # twice as fast, and the caller judges the result in float64
    norm, signs = np.abs(weights).sum(), np.sign(weights)
    radius = min(max_norm, 4 * norm)  # a far boundary would spoil the scaling

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        moved, slack = point[:-1].reshape(neurons.shape), point[-1]
        length = np.linalg.norm(moved[:, :-1], axis=1)
        total = length @ length + slack**2
        outer = radius * signs * length / total
        values = activations(rows, moved.astype(rows.dtype))
        excess = values @ outer.astype(rows.dtype) - targets
        excess -= excess.mean()
        gradient = neuron_gradient(rows, values, excess[:, None], outer[:, None])
        by_weight = (gradient * moved).sum(axis=1)  # ∂F/∂log(outer), as σ is homogeneous
        by_total = -2 * by_weight.sum() / total
        gradient[:, :-1] += (by_weight / length**2 + by_total)[:, None] * moved[:, :-1]
        return float(np.mean(excess**2)) / 2, np.append(gradient, by_total * slack)

    length = np.sqrt(np.abs(weights) / radius)
    start = np.append(neurons * length[:, None], np.sqrt(max(0.0, 1 - norm / radius)))
    sizes = step_sizes(rows, neurons, radius * length)
    sizes = np.append(sizes, sizes.min())
    return normalise(descend(loss_and_gradient, start, sizes, STEPS)[:-1].reshape(neurons.shape))
