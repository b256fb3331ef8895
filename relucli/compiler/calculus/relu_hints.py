"""Hints for a copied ReLU model, so that it can join a proof by blocks."""

import numpy as np

from relucli.arrays import Floats
from relucli.core.claim.claim import Claim
from relucli.core.claim.hints import Block, Hints, Step, T, block_value
from relucli.core.expression.node import call, substitute, walk
from relucli.core.network import Network
from relucli.guess.floats import evaluate

SAMPLES = 16


def block_for_each_relu(network: Network, claim: Claim) -> Hints:
    """Each ReLU of the targets gets the neuron that has its argument at a few sampled inputs.

    One that is never on may have been dropped from the network, and then has no neuron.
    """
    relus = [node for node in walk(claim.targets) if node.op == "relu" and node.variables]
    arguments, rows = [node.args[0] for node in relus], claim.domain.sample(SAMPLES)
    wanted = evaluate(arguments, claim.domain.columns(rows))
    sums, places = list[Floats](), list[tuple[int, int]]()
    for depth, layer in enumerate(network.hidden):
        sums.append(layer(np.maximum(sums[-1], 0) if sums else rows))
        places += [(depth, neuron) for neuron in range(layer.size)]
    found = np.hstack(sums).T
    values = {node: block_value(index) for index, node in enumerate(relus)}
    blocks = []
    for argument, samples in zip(substitute(arguments, values), wanted, strict=True):
        step, gaps = Step(call("relu", T), argument), np.abs(found - samples).max(axis=1)
        nearest = int(gaps.argmin())
        if gaps[nearest] <= 1e-3 * np.abs(samples).max():
            depth, neuron = places[nearest]
            blocks.append(Block(step, depth, ((neuron,),), ((1.0,),), 0.0))
            found[nearest] = np.inf
        else:
            blocks.append(Block(step, 0, (), (), 0.0))
    return Hints(tuple(blocks), tuple(substitute(claim.targets, values)))
