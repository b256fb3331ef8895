"""Recognising a graph that is, operation for operation, a stack of dense layers and ReLUs."""

import numpy as np

from relucli.core.expression.node import call
from relucli.core.network import Layer, Network
from relucli.formats.onnx.foreign.graph import A, Dense, Elementwise, Graph, Stage
from relucli.formats.onnx.foreign.tracer import owner

RELU = call("relu", A)


def is_relu(stage: Stage | None) -> bool:
    return isinstance(stage, Elementwise) and stage.formula == RELU


def other_activations(graph: Graph) -> list[str]:
    """The operators that keep a graph from being a ReLU network."""
    curved = (
        stage.operator
        for stage in graph.stages
        if isinstance(stage, Elementwise) and not is_relu(stage) and stage.affine_terms() is None
    )
    return list(dict.fromkeys([*curved, *(f"{op} of constants" for op in graph.inexact_constants)]))


def plain_network(graph: Graph) -> Network | None:
    """The network with the graph's very weights and arithmetic, if there is one."""
    if len(graph.dtypes) > 1 or graph.inexact_constants:
        return None
    layers: list[Layer] = []
    wanted = graph.output_ids
    while True:
        stage = owner(graph.stages, wanted)
        if isinstance(stage, Dense):
            rows, sources = wanted - stage.start, stage.sources
            whole = np.array_equal(rows, np.arange(stage.size))
            layer = (
                stage.layer if whole else Layer(stage.layer.weight[rows], stage.layer.bias[rows])
            )
        else:  # a ReLU at the input, at the output, or after another
            layer, sources = Layer(np.eye(len(wanted)), np.zeros(len(wanted))), wanted
        if sources.max() < graph.inputs:
            break
        before = owner(graph.stages, sources)
        if not isinstance(before, Elementwise) or not is_relu(before):
            return None
        layers.append(layer)
        wanted = before.args[0][sources - before.start]
    if len(np.unique(sources)) < len(sources):
        return None  # adding up the columns of a repeated input would round
    weight = np.zeros((layer.size, graph.inputs))
    weight[:, sources] = layer.weight
    layers = [Layer(weight, layer.bias), *reversed(layers)]
    network = Network(tuple(layers), graph.dtype)
    is_exact = all(
        np.array_equal(read.weight, stored.weight) and np.array_equal(read.bias, stored.bias)
        for read, stored in zip(layers, network.layers, strict=True)
    )
    return network if is_exact else None
