"""Gradient descent on the hidden neurons' weights, for both fitting and pruning."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from relucli.arrays import Floats
from relucli.learning.rows import activations


def descend(
    loss_and_gradient: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    sizes: Floats,
    steps: int,
) -> Floats:
    """About `steps` evaluations of L-BFGS. `sizes` says how freely each coordinate moves."""
    first = loss_and_gradient(start)[0]
    if not first > 0:
        return start
    units = sizes * np.sqrt(first)

    def scaled_loss(shift: Floats) -> tuple[float, Floats]:
        loss, gradient = loss_and_gradient(start + shift * units)
        return loss / first, gradient * units / first

    found = minimize(scaled_loss, 0 * start, jac=True, method="L-BFGS-B", options={"maxfun": steps})
    return start + found.x * units


def step_sizes(rows: Floats, neurons: Floats, strength: Floats) -> Floats:
    """For each entry of the neurons, about 1/√curvature of the loss.

    Weak or seldom active neurons must move further than the rest to make the same difference.
    """
    active = (activations(rows, neurons.astype(rows.dtype)) > 0).mean(axis=0) + 0.01
    curvature = active * (strength**2 + 0.1 * np.mean(strength**2))
    return np.repeat(curvature**-0.5, neurons.shape[1])


def neuron_gradient(rows: Floats, values: Floats, excess: Floats, outer: Floats) -> Floats:
    """The gradient of Σ excess²/2n in the neurons, with excess = values·outer − targets.

    `values` are the activations, and are overwritten.
    """
    on = np.greater(values, 0, out=values)
    excess = excess.astype(rows.dtype)
    if outer.shape[1] == 1:
        return outer * (on.T @ (excess * rows)) / len(rows)
    on *= excess @ outer.T.astype(rows.dtype)
    return (on.T @ rows).astype(float) / len(rows)
