"""Layered ReLU networks and their sizes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from relucli.arrays import Floats


@dataclass(frozen=True, eq=False)
class Layer:
    """The affine map a ↦ weight·a + bias, held in float64. `weight` has a row for each neuron."""

    weight: Floats
    bias: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "weight", np.asarray(self.weight, dtype=np.float64))
        object.__setattr__(self, "bias", np.asarray(self.bias, dtype=np.float64))
        if self.weight.ndim != 2 or self.bias.shape != self.weight.shape[:1]:
            raise ValueError(f"weight {self.weight.shape} does not go with bias {self.bias.shape}")

    @property
    def size(self) -> int:
        return len(self.bias)

    def __call__(self, rows: Floats) -> Floats:
        return rows @ self.weight.T + self.bias

    def rounded(self, dtype: str) -> Layer:
        with np.errstate(over="ignore"):
            return Layer(self.weight.astype(dtype), self.bias.astype(dtype))


@dataclass(frozen=True, eq=False)
class Network:
    """Affine maps with a ReLU between each two: a member of Υ^{width, depth}.

    The weights are exactly those of the file: creation rounds them to `dtype`. A weight that is
    too large for it becomes infinite, which no proof accepts.
    """

    layers: tuple[Layer, ...]
    dtype: str = "float64"

    def __post_init__(self) -> None:
        if any(after.weight.shape[1] != before.size for before, after in pairwise(self.layers)):
            raise ValueError(f"layers do not chain: {[each.weight.shape for each in self.layers]}")
        exact = self.dtype == "float64"
        stored = (layer if exact else layer.rounded(self.dtype) for layer in self.layers)
        object.__setattr__(self, "layers", tuple(stored))

    def astype(self, dtype: str) -> Network:
        return self if dtype == self.dtype else Network(self.layers, dtype)

    @property
    def hidden(self) -> tuple[Layer, ...]:
        return self.layers[:-1]

    @property
    def inputs(self) -> int:
        return self.layers[0].weight.shape[1]

    @property
    def outputs(self) -> int:
        return self.layers[-1].size

    @property
    def depth(self) -> int:
        return len(self.hidden)

    @property
    def width(self) -> int:
        return max((layer.size for layer in self.hidden), default=0)

    @property
    def neurons(self) -> int:
        return sum(layer.size for layer in self.hidden)

    @property
    def params(self) -> int:
        return sum(int(np.count_nonzero(numbers)) for numbers in self._arrays())

    @property
    def dense_weights(self) -> int:
        """Zeros included: what a file stores, and the multiplications in one run."""
        return sum(layer.weight.size for layer in self.layers)

    @property
    def max_weight(self) -> float:
        return float(np.max([np.abs(numbers).max(initial=0) for numbers in self._arrays()]))

    def _arrays(self) -> list[Floats]:
        return [numbers for layer in self.layers for numbers in (layer.weight, layer.bias)]

    def __call__(self, rows: Floats) -> Floats:
        """Outputs [N, outputs] for inputs [N, inputs], computed in float64."""
        for layer in self.hidden:
            rows = np.maximum(layer(rows), 0)
        return self.layers[-1](rows)


@dataclass(frozen=True, eq=False)
class Tapped:
    """Hidden layers of one input whose value is offset + Σ taps[l]·(activations of layer l).

    This is a block inside a larger network: its partial sums travel in neurons that it shares
    with other blocks, so they are not among its own.
    """

    hidden: tuple[Layer, ...]
    taps: tuple[Floats, ...]
    offset: float

    @classmethod
    def of(cls, network: Network) -> Tapped:
        """A network of one input and one output, with at least one hidden layer."""
        last = network.layers[-1]
        unread = [np.zeros(layer.size) for layer in network.hidden[:-1]]
        return cls(network.hidden, (*unread, last.weight[0]), float(last.bias[0]))

    @property
    def arrays(self) -> list[Floats]:
        """Every number but the offset."""
        return [*self.taps, *(a for layer in self.hidden for a in (layer.weight, layer.bias))]


def weights_between(sizes: Iterable[int]) -> int:
    """How many weights, zeros included, join layers of these sizes."""
    return sum(before * after for before, after in pairwise(sizes))
