"""A network in the form in which it is fitted, and the edits that change its shape."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from relucli.arrays import Flags, Floats, Ints
from relucli.core.network import Network

Singles = NDArray[np.float32]
SPLIT = 0.03  # how far the two halves of a neuron start apart, where its sum has a spread of 1


@dataclass(frozen=True, eq=False)
class Trainable:
    """Nodes in order: the constant 1, the inputs, the neurons layer by layer, and the outputs.

    Values have a row for each node and a column for each point. With `skips` a layer may read
    all earlier nodes, and not only the layer before it.
    """

    weights: Singles  # [node, node that it reads]
    free: Flags  # the weights that may be other than 0
    sizes: tuple[int, ...]  # inputs, the width of each layer, outputs
    skips: bool = False

    @classmethod
    def fully_connected(cls, sizes: Sequence[int], skips: bool = False) -> Trainable:
        """With every weight free, and 0."""
        nodes = 1 + sum(sizes)
        weights, free = np.zeros((nodes, nodes), np.float32), np.zeros((nodes, nodes), bool)
        net = cls(weights, free, tuple(sizes), skips)
        for layer, sources in net.layers:
            free[layer, sources] = free[layer, 0] = True
        return net

    @classmethod
    def of(cls, network: Network) -> Trainable:
        net = cls.fully_connected([network.inputs, *(layer.size for layer in network.layers)])
        for (nodes, sources), layer in zip(net.layers, network.layers, strict=True):
            net.weights[nodes, sources], net.weights[nodes, 0] = layer.weight, layer.bias
        return net

    @cached_property
    def layers(self) -> list[tuple[slice, slice]]:
        """The nodes of each layer and those that it reads. The outputs come last."""
        spans = [slice(*ends) for ends in pairwise(np.cumsum([1, *self.sizes]).tolist())]
        return [
            (nodes, slice(1, nodes.start) if self.skips else before)
            for before, nodes in pairwise(spans)
        ]

    @cached_property
    def layer_of(self) -> Ints:
        """For each node its place in `sizes`; −1 for the constant."""
        return np.repeat(np.arange(-1, len(self.sizes)), [1, *self.sizes])

    @property
    def widths(self) -> tuple[int, ...]:
        return self.sizes[1:-1]

    @property
    def neurons(self) -> int:
        return sum(self.widths)

    @property
    def params(self) -> int:
        return int(np.count_nonzero(self.free))

    @property
    def hidden(self) -> slice:
        return slice(1 + self.sizes[0], 1 + self.sizes[0] + self.neurons)

    @property
    def outputs(self) -> slice:
        return self.layers[-1][0]

    def with_weights(self, weights: Singles) -> Trainable:
        net = replace(self, weights=weights)
        net.__dict__["layers"] = self.layers  # a step of the descent must not pay for them again
        return net

    def run(self, values: Singles, softness: float = 0.0, slopes: Singles | None = None) -> None:
        """Fill in the rows of `values` after the inputs; and, if softened, the `slopes`.

        A softened ReLU is the parabola (z + softness)² / (4·softness) where |z| < softness.
        """
        for nodes, sources in self.layers:
            sums = np.matmul(self.weights[nodes, sources], values[sources], out=values[nodes])
            sums += self.weights[nodes, :1]
            if nodes.stop == len(values):
                break
            if softness and slopes is not None:
                slope = np.multiply(sums, 0.5 / softness, out=slopes[nodes])
                slope += 0.5
                parabola = np.square(slope.clip(0, 1, out=slope))
                parabola *= softness
                np.maximum(sums, parabola, out=sums)
            else:
                sums.clip(0, np.inf, out=sums)

    def values(self, inputs: Singles) -> Singles:
        values = np.empty((len(self.weights), inputs.shape[1]), np.float32)
        values[0], values[1 : 1 + len(inputs)] = 1, inputs
        self.run(values)
        return values

    def pull_back(self, effects: Singles, slopes: Singles | Flags) -> None:
        """Given the outputs' rows of `effects`, fill in the derivative by each neuron's sum."""
        readers = self.outputs
        for nodes, _ in self.layers[-2::-1]:
            np.matmul(self.weights[readers, nodes].T, effects[readers], out=effects[nodes])
            effects[nodes] *= slopes[nodes]
            readers = slice(nodes.start, None) if self.skips else nodes

    def normalise(self, inputs: Singles) -> Trainable:
        """The same function, with a standard deviation of 1 in the sum of each neuron."""
        scales = np.ones(len(self.weights), np.float32)
        spread = (self.weights[self.hidden] @ self.values(inputs)).std(1)
        scales[self.hidden] = np.where(spread > 1e-6, spread, 1)
        return self.with_weights(self.weights * scales / scales[:, None])

    def select(self, nodes: Ints) -> Trainable:
        """Only these nodes, in order. One that is named twice is copied."""
        sizes = np.bincount(self.layer_of[nodes[1:]])
        pairs = np.ix_(nodes, nodes)
        return Trainable(
            self.weights[pairs], self.free[pairs], tuple(sizes[sizes > 0].tolist()), self.skips
        )

    def substitute(self, neurons: Ints, mixtures: Floats) -> Trainable:
        """Without these neurons. Their readers get a mixture of the other nodes for each."""
        weights = self.weights + self.weights[:, neurons] @ mixtures.astype(np.float32)
        free = self.free | (self.free[:, neurons] @ (mixtures != 0))
        kept = np.delete(np.arange(len(weights)), neurons)
        return replace(self, weights=weights, free=free).select(kept)

    def split(self, neurons: Ints, rng: np.random.Generator) -> Trainable:
        """Each of these neurons as two, whose kinks lie close on either side of the old one."""
        nodes = np.sort(np.r_[np.arange(len(self.weights)), neurons])
        net = self.select(nodes)
        net.weights[:] /= np.bincount(nodes)[nodes].astype(np.float32)
        for second in np.flatnonzero(np.diff(nodes) == 0) + 1:
            row = net.weights[second]
            change = rng.normal(size=len(row)) * net.free[second] * (np.abs(row) + 0.1) / 2
            change[0] = 1
            net.weights[second - 1] -= SPLIT * change
            net.weights[second] += SPLIT * change
        return net

    def deepen(self) -> Trainable:
        """The same function, with a further last layer that passes on the one before it."""
        width, stop = self.widths[-1], self.hidden.stop
        net = Trainable.fully_connected([*self.sizes[:-1], width, self.sizes[-1]])
        net.weights[:stop, :stop] = self.weights[:stop, :stop]
        net.weights[net.layers[-2]] = np.eye(width)
        net.weights[net.layers[-1]] = self.weights[self.layers[-1]]
        net.weights[net.outputs, 0] = self.weights[self.outputs, 0]
        return net

    def with_skips(self, inputs: Singles) -> Trainable:
        """The same function at these points, without the neurons that keep to one side of 0."""
        sums = self.weights @ self.values(inputs)
        net = replace(Trainable.fully_connected(self.sizes, skips=True), weights=self.weights)
        for neuron in range(self.hidden.stop - 1, self.hidden.start - 1, -1):
            is_on = sums[neuron].min() >= -1e-6
            if (is_on or sums[neuron].max() <= 1e-6) and net.neurons > 1:
                net = net.substitute(np.array([neuron]), net.weights[[neuron]] * float(is_on))
        return net


def random_start(
    sizes: Sequence[int], skips: bool, inputs: Singles, rng: np.random.Generator
) -> Trainable:
    """Each neuron has its kink among the points, and mostly follows one of the layer before."""
    net = Trainable.fully_connected(sizes, skips)
    for index, (nodes, sources) in enumerate(net.layers[:-1]):
        weight = rng.normal(size=net.weights[nodes, sources].shape)
        if index:
            follows = np.eye(len(weight), weight.shape[1], weight.shape[1] - sizes[index])
            weight = follows + weight * 0.5 / np.sqrt(weight.shape[1])
        sums = weight @ net.values(inputs)[sources]
        spread = sums.std(1) + 1e-9
        net.weights[nodes, sources] = weight / spread[:, None]
        net.weights[nodes, 0] = rng.uniform(-0.8, 1.2, len(sums)) - sums.mean(1) / spread
    nodes, sources = net.layers[-1]
    net.weights[nodes, sources] = 0.05 * rng.normal(size=net.weights[nodes, sources].shape)
    return net
