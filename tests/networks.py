"""Random networks, and ways to run them that share nothing with the product."""

from fractions import Fraction
from itertools import pairwise

import numpy as np

from relucli.core.network import Layer, Network
from relucli.formats.onnx.runtime import onnxruntime  # with its telemetry off


def random_network(rng, sizes, dtype="float64", scale=1.0):
    layers = (
        Layer(scale * rng.normal(size=(out, in_)) / np.sqrt(in_), rng.normal(size=out) / 2)
        for in_, out in pairwise(sizes)
    )
    return Network(tuple(layers), dtype)


def onnx_session(model):
    """On one thread, since idle ones spin on the cores that other tests need."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def onnx_run(model, rows):
    """The outputs of a file of one input tensor, straight from onnxruntime."""
    session = onnx_session(model)
    [port] = session.get_inputs()
    dtype = "float32" if port.type == "tensor(float)" else "float64"
    return session.run(None, {port.name: rows.astype(dtype)})[0]


def exact_run(network, point):
    """The pre-activations of every layer, as fractions."""
    values, layers = [Fraction(v) for v in point], []
    for layer in network.layers:
        sums = [
            sum((Fraction(w) * v for w, v in zip(row, values, strict=True)), Fraction(bias))
            for row, bias in zip(layer.weight.tolist(), layer.bias.tolist(), strict=True)
        ]
        layers.append(sums)
        values = [max(value, 0) for value in sums]
    return layers


def shuffled_sum(rng, terms):
    """A float sum along a random tree."""
    terms = list(terms)
    while len(terms) > 1:
        terms.append(terms.pop(rng.integers(len(terms))) + terms.pop(rng.integers(len(terms))))
    return terms[0]


def shuffled_run(rng, network, point):
    """The outputs of an IEEE run in the network's dtype, each sum in an order of its own."""
    values = np.array(point, network.dtype)
    for layer in network.layers:
        terms = np.c_[layer.weight.astype(network.dtype) * values, layer.bias.astype(network.dtype)]
        sums = np.array([shuffled_sum(rng, row) for row in terms])
        values = np.maximum(sums, 0)
    return [Fraction(float(value)) for value in sums]


def nudged(network, depth, change):
    """The network with `change` added to the first bias of one layer."""
    layers = list(network.layers)
    bias = layers[depth].bias.copy()
    bias[0] += change
    layers[depth] = Layer(layers[depth].weight, bias)
    return Network(tuple(layers), network.dtype)
