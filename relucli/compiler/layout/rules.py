"""The rules by which networks combine. Υ^{W,L} has L hidden layers of at most W neurons.

Source: Elbrächter, Perekrestenko, Grohs, Bölcskei (2021). They carry a value as σ(v) − σ(−v); on a
bounded domain one shifted neuron is enough, and that is what we use.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.layout.carry import carrier
from relucli.core.network import Layer, Network

Place = list[tuple[int, int]]  # for each hidden layer of a term: (layer, first neuron) in the whole


def fuse(inner: Layer, outer: Layer) -> Layer:
    """The affine map outer ∘ inner."""
    return Layer(outer.weight @ inner.weight, outer.weight @ inner.bias + outer.bias)


def compose(inner: Network, outer: Network) -> Network:
    """outer ∘ inner. Depths add, and the width is the larger one.

    >>> relu = Network((Layer([[1]], [0]), Layer([[1]], [0])))
    >>> less_one = Network((Layer([[1]], [-1]),))
    >>> compose(less_one, relu)(np.array([[0.5], [3.0]])).ravel()
    array([0., 2.])
    """
    return Network((*inner.hidden, fuse(inner.layers[-1], outer.layers[0]), *outer.layers[1:]))


@dataclass(frozen=True, eq=False)
class NetworkTerm:
    """A network whose outputs, which lie in [low, high], are added to the outputs `rows`."""

    network: Network
    rows: slice
    low: Floats
    high: Floats


def add(
    terms: Sequence[NetworkTerm], groups: Sequence[Sequence[int]], box: Floats
) -> tuple[Network, list[Place]]:
    """The sum of the terms on the box (rows lo, hi), and where each term's neurons went.

    The terms of a group run side by side and the groups run in turn, beside d neurons that carry
    the inputs and m that carry the partial sums.

    - One group is the stacked sum: widths add, and the depth is the largest one.
    - Groups of one are the chained sum: width W + d + m, and depths add.
    - Terms with different `rows` are stacked outputs.

    >>> size = Network((Layer([[1], [-1]], [0, 0]), Layer([[1, 1]], [0])))
    >>> terms = [NetworkTerm(size, slice(0, 1), np.zeros(1), np.ones(1))] * 3
    >>> box = np.array([[-1.0], [1.0]])
    >>> stacked, chained = add(terms, [[0, 1, 2]], box)[0], add(terms, [[0], [1], [2]], box)[0]
    >>> (stacked.width, stacked.depth), (chained.width, chained.depth)
    ((6, 1), (4, 3))
    >>> chained(np.array([[-0.5]]))
    array([[1.5]])
    """
    deep = [[k for k in group if terms[k].network.depth] for group in groups]
    deep = [group for group in deep if group]
    builder = _SumBuilder(box, max(term.rows.stop for term in terms))
    for term in terms:
        if not term.network.depth:
            builder.collect(term, builder.over_inputs(term.network.layers[0]))
    places: list[Place] = [[] for _ in terms]
    for group in deep:
        members = [terms[k] for k in group]
        if len(deep) == 1:
            members = _lengthen_short_terms(members)
        for k, place in zip(group, builder.run(members, group is not deep[-1]), strict=True):
            places[k] = place[: terms[k].network.depth]
    return builder.network(), places


def pack(widths: Sequence[int], depths: Sequence[int], capacity: int) -> list[list[int]]:
    """Indices in groups of total width <= capacity. Deepest first, so a group's depths match.

    >>> pack(widths=[3, 2, 3, 1], depths=[1, 5, 4, 1], capacity=5)
    [[1, 2], [0, 3]]
    """
    groups: list[list[int]] = []
    unfilled: dict[int, list[list[int]]] = {}  # the groups by the width that they have left
    for index in sorted(range(len(widths)), key=lambda k: (-depths[k], -widths[k])):
        left = min((free for free in unfilled if free >= widths[index]), default=None)
        if left is None:
            left = capacity
            groups.append([])
            group = groups[-1]
        else:
            group = unfilled[left].pop()
            if not unfilled[left]:
                del unfilled[left]
        group.append(index)
        unfilled.setdefault(left - widths[index], []).append(group)
    return groups


def _lengthen_short_terms(terms: list[NetworkTerm]) -> list[NetworkTerm]:
    """A short term carries its last hidden layer instead of its outputs, if that is narrower."""
    depth = max(term.network.depth for term in terms)

    def lengthen(network: Network) -> Network:
        size = network.hidden[-1].size
        if size >= np.count_nonzero(network.layers[-1].weight.any(1)):
            return network
        copies = [Layer(np.eye(size), np.zeros(size))] * (depth - network.depth)
        return Network((*network.hidden, *copies, network.layers[-1]))

    return [replace(term, network=lengthen(term.network)) for term in terms]


@dataclass(frozen=True, eq=False)
class _LayerMap:
    """An affine map of the neurons from `start` on, in the latest layer."""

    start: int
    map: Layer

    def add_to(self, layer: Layer, rows: slice) -> None:
        layer.weight[rows, self.start : self.start + self.map.weight.shape[1]] += self.map.weight
        layer.bias[rows] += self.map.bias


def _blank(size: int, sources: int) -> Layer:
    return Layer(np.zeros((size, sources)), np.zeros(size))


class _SumBuilder:
    """The layers so far, and how to read the inputs and the partial sums from the latest one."""

    def __init__(self, box: Floats, outputs: int) -> None:
        self.layers: list[Layer] = []
        self.size = box.shape[1]
        self.input_carrier = carrier(*box)
        self.inputs = _LayerMap(0, Layer(np.eye(self.size), np.zeros(self.size)))
        self.sums = _blank(outputs, self.size)
        self.low, self.high = np.zeros(outputs), np.zeros(outputs)

    def network(self) -> Network:
        return Network((*self.layers, self.sums))

    def over_inputs(self, layer: Layer) -> _LayerMap:
        return _LayerMap(self.inputs.start, fuse(self.inputs.map, layer))

    def collect(self, term: NetworkTerm, outputs: _LayerMap) -> None:
        outputs.add_to(self.sums, term.rows)
        self.low[term.rows] += term.low
        self.high[term.rows] += term.high

    def run(self, terms: Sequence[NetworkTerm], keep_inputs: bool) -> list[Place]:
        """Add the layers of one group."""
        places: list[Place] = [[] for _ in terms]
        maps = {k: self.over_inputs(t.network.layers[0]) for k, t in enumerate(terms)}
        while maps:
            starts = self._push(list(maps.values()), keep_inputs)
            for k, start in zip(list(maps), starts, strict=True):
                places[k].append((len(self.layers) - 1, start))
                maps[k] = _LayerMap(start, terms[k].network.layers[len(places[k])])
                if len(places[k]) == terms[k].network.depth:
                    self.collect(terms[k], maps.pop(k))
        return places

    def _push(self, maps: list[_LayerMap], keep_inputs: bool) -> list[int]:
        """Add a layer of these neurons and the carried values. Returns where each part starts."""
        begun = self.sums.weight.any(axis=1)  # a constant sum needs no neuron
        scale, shift = carrier(self.low[begun], self.high[begun])
        partial = Layer(self.sums.weight[begun], self.sums.bias[begun])
        parts = [*maps, _LayerMap(0, fuse(partial, _encoder(scale, shift)))]
        if keep_inputs:
            parts.append(self.over_inputs(_encoder(*self.input_carrier)))
        starts = np.cumsum([0, *(part.map.size for part in parts)]).tolist()
        layer = _blank(starts[-1], self.size)
        for part, start in zip(parts, starts, strict=False):
            part.add_to(layer, slice(start, start + part.map.size))
        self.layers.append(layer)
        self.size = layer.size

        own = len(maps)
        self.sums = Layer(np.zeros((self.sums.size, self.size)), self.sums.bias.copy())
        self.sums.weight[begun, np.arange(starts[own], starts[own + 1])] = 1 / scale
        self.sums.bias[begun] = -shift / scale
        if keep_inputs:
            self.inputs = _LayerMap(starts[own + 1], _decoder(*self.input_carrier))
        return starts[:own]


def _encoder(scale: Floats, shift: Floats) -> Layer:
    return Layer(np.diag(scale), shift)


def _decoder(scale: Floats, shift: Floats) -> Layer:
    return Layer(np.diag(1 / scale), -shift / scale)
