"""Bounded weights: shrink the neurons until the weights fit, then amplify the outputs.

σ(s·t) = s·σ(t) for s > 0, so any neuron may be scaled if its readers undo that. Every factor here
is a power of two, so the function stays exactly the same.

Source: Elbrächter, Perekrestenko, Grohs, Bölcskei (2021). They divide each layer by its largest
weight; we scale each neuron by itself, which leaves far less to amplify. They amplify σ(y) and
σ(−y); on a bounded domain y + c is often enough.
"""

import math
from collections.abc import Iterator

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.layout.rules import compose
from relucli.core.network import Layer, Network

MOST_GROWTH = 16  # bits by which a neuron may grow, so that its readers need smaller weights
MOST_COPIES = 256  # of one output in an amplifier


def shrink(network: Network, bound: float, capped: int = 0) -> tuple[Network, list[Floats], int]:
    """(network·2⁻ᴷ with no weight or bias above the bound, each hidden neuron's factor, K).

    K is the least that scaling allows, and then each factor is as near to 1 as it can be.
    No neuron of the first `capped` layers grows.

    >>> hat = Network((Layer([[1], [1]], [0, -0.5]), Layer([[2, -4]], [0])))
    >>> small, factors, lost = shrink(hat, 1)
    >>> small.layers[-1].weight, lost
    (array([[ 0.5, -1. ]]), 2)
    """
    spare_bits = [_spare_bits(layer.weight, bound) for layer in network.layers]
    most = [np.zeros(network.inputs)]
    for depth, (layer, spare) in enumerate(zip(network.layers, spare_bits, strict=True)):
        by_weights = (spare + most[-1]).min(axis=1, initial=0 if depth < capped else MOST_GROWTH)
        most.append(np.minimum(by_weights, _spare_bits(layer.bias, bound)))
    lost = -int(most[-1].min(initial=0))
    bits = [np.full(network.outputs, -float(lost))]
    for spare, limit in zip(spare_bits[:0:-1], most[-2:0:-1], strict=True):
        needed = (bits[-1][:, None] - spare).max(axis=0, initial=0)
        bits.append(np.minimum(needed, limit))
    factors = [np.exp2(each) for each in (most[0], *reversed(bits))]
    layers = (
        Layer(layer.weight * (own[:, None] / read), layer.bias * own)
        for layer, read, own in zip(network.layers, factors, factors[1:], strict=False)
    )
    return Network(tuple(layers)), factors[1:-1], lost


def _spare_bits(numbers: Floats, bound: float) -> Floats:
    """The largest k with |number|·2ᵏ <= bound."""
    fraction, exponent = np.frexp(np.abs(numbers))
    top_fraction, top_exponent = math.frexp(bound)
    return np.where(numbers == 0, np.inf, top_exponent - exponent - (fraction > top_fraction))


def amplifiers(bits: int, bound: float) -> Iterator[Network]:
    """Networks, deep or wide, for y ↦ 2^bits·y on y >= 0, with no weight above the bound.

    A layer adds up copies of y, and gains what the size of its weights allows besides.

    >>> narrow = next(amplifiers(5, 1))
    >>> narrow.width, narrow.depth, narrow(np.array([[3.0]]))
    (2, 5, array([[96.]]))
    """
    free = math.frexp(bound)[1] - 1
    for own in range(0 if free else 1, MOST_COPIES.bit_length()):
        copies = np.ones((2**own, 1))
        middle = [(copies @ copies.T, own)] * (math.ceil(bits / (own + free)) - 1)
        yield _amplifier([(copies, 0), *middle, (copies.T, own)], bits, free)


def difference_amplifiers(bits: int, bound: float) -> Iterator[Network]:
    """The same for (p, q) ↦ 2^bits·(p − q) on p, q >= 0.

    >>> narrow = next(difference_amplifiers(5, 1))
    >>> narrow.width, narrow.depth, narrow.max_weight, narrow(np.array([[1.0, 4.0]]))
    (3, 7, 1.0, array([[-96.]]))
    """
    # (p, p + q, q) doubles with three neurons, since p + (p + q) − q = 2p.
    free = math.frexp(bound)[1] - 1
    enter, leave = np.array([[1.0, 0], [1, 1], [0, 1]]), np.array([[1.0, 0, -1]])
    double = np.array([[1.0, 1, -1], [1, 1, 1], [-1, 1, 1]])
    middle = [(double, 1)] * math.ceil((bits - 2 * free) / (1 + free))
    yield _amplifier([(np.eye(2), 0), (enter, 0), *middle, (leave, 0)], bits, free)
    difference = Network((Layer(np.array([[1.0, -1]]), np.zeros(1)),))
    for single in amplifiers(bits, bound):
        yield compose(on_each_output(single, 2), difference)


def _amplifier(maps: list[tuple[Floats, int]], bits: int, free: int) -> Network:
    """Maps that each gain some bits as they are, scaled by at most 2^free to gain `bits` in all."""
    missing = bits - sum(gain for _, gain in maps)
    layers = [Layer(maps[0][0], np.zeros(len(maps[0][0])))]  # the map before may be at the bound
    for weight, _ in maps[1:]:
        extra = min(free, missing)
        layers.append(Layer(weight * 2.0**extra, np.zeros(len(weight))))
        missing -= extra
    return Network(tuple(layers))


def on_each_output(network: Network, outputs: int) -> Network:
    """Copies of a network side by side, each on an input of its own."""
    copies = np.eye(outputs)
    return Network(
        tuple(Layer(np.kron(copies, a.weight), np.tile(a.bias, outputs)) for a in network.layers)
    )
