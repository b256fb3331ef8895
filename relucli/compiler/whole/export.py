"""From a fitted network to the layers of a file."""

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.layout.carry import carrier, power_of_two
from relucli.compiler.layout.rules import fuse
from relucli.compiler.whole.samples import Samples
from relucli.compiler.whole.trainable import Singles, Trainable
from relucli.core.network import Layer, Network


def as_network(net: Trainable, samples: Samples, inputs: Singles) -> Network:
    """On the claim's inputs and outputs, with each neuron's range near 1 at these points."""
    values = net.values(inputs).astype(float)
    scales = np.ones(len(values))
    scales[net.hidden] = power_of_two(values[net.hidden].max(1))
    weights = net.weights * scales / scales[:, None]
    if net.skips:
        lo, hi = samples.claim.domain.outer
        reach = np.abs(samples.project.weight) @ (hi / 2 - lo / 2)
        layers = _with_wires(net, weights, reach)
    else:
        layers = [
            Layer(weights[nodes, sources], weights[nodes, 0]) for nodes, sources in net.layers
        ]
    layers[0] = fuse(samples.project, layers[0])
    layers[-1] = fuse(layers[-1], samples.restore)
    return Network(tuple(layers))


def _with_wires(net: Trainable, weights: Floats, reach: Floats) -> list[Layer]:
    """Each layer carries all earlier nodes in always-on neurons. The inputs are within ±reach."""
    count = net.neurons
    scale, shift = carrier(np.r_[-reach, np.zeros(count)], np.r_[reach, np.ones(count)])
    layers, carried = [], 0  # how many of the previous layer's values are scaled and shifted
    for nodes, sources in net.layers:
        known = sources.stop - 1
        is_carried = np.arange(known) < carried
        gain, offset = np.where(is_carried, scale[:known], 1), shift[:known] * is_carried
        decode = Layer(np.diag(1 / gain), -offset / gain)
        weight, bias = weights[nodes, sources], weights[nodes, 0]
        if nodes != net.outputs:
            weight, bias = np.r_[np.diag(scale[:known]), weight], np.r_[shift[:known], bias]
        layers.append(fuse(decode, Layer(weight, bias)))
        carried = known
    return layers
