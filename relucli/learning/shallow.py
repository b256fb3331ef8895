"""Networks of one hidden layer."""

import numpy as np

from relucli.arrays import Floats
from relucli.core.network import Layer, Network
from relucli.learning.rows import batches
from relucli.learning.spline import LinearSpline


def shallow_network(hidden: Layer, output: Layer) -> Network:
    """output(σ(hidden(x))). With no neurons that is a constant, and has no hidden layer."""
    if hidden.size:
        return Network((hidden, output))
    return Network((Layer(np.zeros((output.size, hidden.weight.shape[1])), output.bias),))


def outputs_of(network: Network, rows: Floats) -> Floats:
    """network(rows), in memory that does not grow with rows × neurons."""
    return np.concatenate([network(rows[part]) for part in batches(len(rows), network.width)])


def norm_from_weights(network: Network, radius: float) -> Floats:
    """For each output, an upper bound on its F1 norm on the ball ‖x‖ <= R.

    A neuron with its kink in the ball costs |a|·‖w‖, and one that is off there costs nothing.
    Those that are on throughout add up, with the output bias, to a map v·x + c. That costs
    max(‖v‖, |c|/R), as a mix of σ(R + v·x/‖v‖) and σ(R − v·x/‖v‖).

    >>> hidden = Layer(np.array([[3.0, 4], [1, 0], [0, 1]]), np.array([1.0, 2, -2]))
    >>> norm_from_weights(Network((hidden, Layer(np.ones((1, 3)), np.ones(1)))), 1)
    array([8.])
    """
    output = network.layers[-1]
    kinked, slope, constant = np.zeros(output.size), output.weight, output.bias
    if network.hidden:
        (hidden,) = network.hidden
        length = np.linalg.norm(hidden.weight, axis=1)
        on = hidden.bias >= radius * length
        kinked = np.abs(output.weight) @ (length * (np.abs(hidden.bias) < radius * length))
        slope = output.weight[:, on] @ hidden.weight[on]
        constant = constant + output.weight[:, on] @ hidden.bias[on]
    return kinked + np.maximum(np.linalg.norm(slope, axis=1), np.abs(constant) / radius)


def network_spline(network: Network, radius: float) -> LinearSpline:
    """The function of a network with one input and one output, on [−R, R]."""
    last, value = network.layers[-1], float(network(np.zeros((1, 1)))[0, 0])
    if not network.hidden:
        return LinearSpline(radius, value, float(last.weight[0, 0]), np.zeros(1), np.zeros(1))
    w, b, a = network.hidden[0].weight[:, 0], network.hidden[0].bias, last.weight[0]
    left_of_zero = (b > 0) | ((b == 0) & (w < 0))
    kinked = np.abs(b) < radius * np.abs(w)
    knots, place = np.unique(np.r_[0, -b[kinked] / w[kinked]], return_inverse=True)
    jumps = np.bincount(place, np.r_[0, (a * np.abs(w))[kinked]]).astype(float)
    return LinearSpline(radius, value, float((a * w) @ left_of_zero), knots, jumps)
