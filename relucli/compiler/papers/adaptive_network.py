"""The adaptive network for a 1-Lipschitz f on [0, 1]: interpolate coarsely, and cache the rest.

f₁ interpolates f on T equal cells. On cell t the scaled residual is g_t(y) = T(f − f₁)((t+y)/T).
It is rounded to a shape γ with values 2q_r/m at r/m, where q_r = ⌊m·g_t(r/m)/2 + ½⌋. There are
fewer than 3ᵐ shapes, and each of the K that occur is stored once:

    f₁ + (1/T)·Σ_γ [σ(γ(u) + G_γ) − σ(γ(u) − G_γ) − G_γ]

Here u is the triangle wave over the cells, and the gate G_γ has a hat on each cell that uses γ. The
bracket clips γ(u) to ±G_γ, which leaves γ(u) in those cells and 0 in the others.

Depth 4, error <= 1.5/(Tm), and at most 9T + K(2m + 6) + 2m + 5 parameters.

Source: Yarotsky (2017). We gate exactly, without the thin transition strips of the original.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.compiler.derivation.node import Derivation
from relucli.compiler.derivation.roles import Role, from_roles, number_of
from relucli.compiler.layout.carry import carrier
from relucli.compiler.layout.folds import HAT_SLOPE_CHANGES
from relucli.core.network import Layer, Network

DEPTH = 4
ERROR_TIMES_NODES = 1.5  # the error is at most this over T·m
NODES_PER_CELL = range(2, 25)  # the m that we try; the theorem's ½·log₃(1/ε) is among them


@dataclass(frozen=True, eq=False)
class Cache:
    """All that the network stores. Its size can be counted without laying out the weights."""

    coarse: Floats  # f at t/T, for t = 0..T
    shapes: Ints  # a row q_0..q_m for each distinct shape
    uses: Ints  # for each cell, its shape

    @classmethod
    def of(cls, values: Floats, m: int) -> "Cache":
        """From the values of f at j/(Tm), for j = 0..Tm.

        >>> x = np.linspace(0, 1, 4 * 4 + 1)
        >>> cache = Cache.of(np.abs(x % 0.25 - 0.125), m=4)
        >>> cache.shapes, cache.uses
        (array([[ 0,  0, -1,  0,  0]], dtype=int8), array([0, 0, 0, 0]))
        """
        coarse = values[::m]
        cells = len(coarse) - 1
        chords = coarse[:-1, None] + np.diff(coarse)[:, None] * (np.arange(m) / m)
        levels = np.zeros((cells, m + 1), dtype=np.int8)
        levels[:, :m] = np.floor(m * cells * (values[:-1].reshape(cells, m) - chords) / 2 + 0.5)
        levels[1::2] = levels[1::2, ::-1]  # u runs backwards in odd cells
        keys = levels.view(f"V{m + 1}").ravel()
        _, first, uses = np.unique(keys, return_index=True, return_inverse=True)
        return cls(coarse, levels[first], uses)

    @property
    def cells(self) -> int:
        return len(self.uses)

    @property
    def m(self) -> int:
        return self.shapes.shape[1] - 1

    @property
    def widths(self) -> tuple[int, ...]:
        count = len(self.shapes)
        return 2 * self.cells, count + 2, self.m + count + 1, 2 * count + 1

    @property
    def params_bound(self) -> int:
        return 9 * self.cells + len(self.shapes) * (2 * self.m + 6) + 2 * self.m + 5

    @property
    def weight_bound(self) -> float:
        """For the hidden layers. A gate's weight of 4 undoes a hinge's scale, which is under 2T."""
        return 8.0 * self.cells

    @property
    def params(self) -> int:
        """The nonzero weights and biases of `network`."""
        hinges, count = 2 * self.cells, len(self.shapes)
        gates = 3 * self.cells - 1 - int(np.sum(self.uses[1:] == self.uses[:-1]))
        first = 2 * hinges - 1
        second = self.cells + gates + np.count_nonzero(self._coarse_bends()) + 1
        third = 2 * self.m - 1 + count + 1
        fourth = 2 * np.count_nonzero(self._shape_bends()) + 3 * count + 1
        return int(first + second + third + fourth + 2 * count + 2)

    def _coarse_bends(self) -> Floats:
        """The change of slope of f₁ at each t/T, t < T."""
        return np.diff(np.diff(self.coarse) * self.cells, prepend=0)

    def _shape_bends(self) -> Floats:
        return 2.0 * np.diff(np.diff(self.shapes), prepend=0)

    def derivation(self) -> Derivation:
        count = len(self.shapes)
        cells, shapes = number_of(self.cells, "cell"), number_of(count, "shape")
        hinges = Role("hinges", "relu(T*x - j/2)", f"T = {cells}")
        wave, coarse = Role("fold", "u, a triangle wave", cells), Role("hinges", "f1", cells)
        gates = Role("gate", "G, a hat on each cell that has the shape", shapes)
        nodes = Role("hinges", "g(u), from relu(u - r/m)", f"m = {self.m}, for {shapes}")
        clips = Role("gate", "min(max(g(u), -G), G)", shapes)
        return from_roles(
            [
                [hinges] * (2 * self.cells),
                [wave, *[gates] * count, coarse],
                [nodes] * self.m + [None] * (count + 1),
                [clips] * (2 * count) + [None],
            ]
        )

    def network(self) -> Network:
        """The network on [0, 1].

        >>> x = np.linspace(0, 1, 4 * 4 + 1)
        >>> cache = Cache.of(np.abs(x % 0.25 - 0.125), m=4)
        >>> cache.network()(np.array([[0.25], [0.375]])).ravel(), cache.params
        (array([0.125, 0.   ]), 51)
        """
        cells, count = self.cells, len(self.shapes)
        unit = 2.0 ** np.ceil(np.log2(cells))  # keeps the hinges' ranges near 1
        hinges = Layer(np.full((2 * cells, 1), cells / unit), -np.arange(2 * cells) / (2 * unit))
        low, high = self.coarse.min(keepdims=True) - 1 / cells, self.coarse.max(keepdims=True)
        scale, shift = (float(each[0]) for each in carrier(low, high))

        second = Layer(np.zeros((count + 2, 2 * cells)), np.zeros(count + 2))  # u, gates, f₁
        second.weight[0, ::2] = unit * np.where(np.arange(cells) % 2, -2.0, 2.0)
        second.weight[0, 0] = unit
        for offset, change in enumerate(HAT_SLOPE_CHANGES):
            hinge = 2 * np.arange(cells) + offset
            inside = hinge < 2 * cells
            second.weight[1 + self.uses[inside], hinge[inside]] += unit * change
        second.weight[-1, ::2] = scale * unit / cells * self._coarse_bends()
        second.bias[-1] = scale * self.coarse[0] + shift

        third = Layer(np.zeros((self.m + count + 1, count + 2)), np.zeros(self.m + count + 1))
        third.weight[: self.m, 0] = 1
        third.bias[: self.m] = -np.arange(self.m) / self.m
        third.weight[self.m :, 1:] = np.eye(count + 1)

        bends, gates, none = self._shape_bends(), np.eye(count), np.zeros((count, 1))
        rest = [np.zeros((1, self.m)), np.full((1, count), -scale / cells), np.ones((1, 1))]
        clips = np.block([[bends, gates, none], [bends, -gates, none], rest])
        output = np.append(np.repeat([1 / cells, -1 / cells], count), 1 / scale)
        fourth, last = (
            Layer(clips, np.zeros(len(clips))),
            Layer(output[None], np.array([-shift / scale])),
        )
        return Network((hinges, second, third, fourth, last))


def best_cache(f: Callable[[Floats], Floats], eps: float) -> Cache:
    """The cache with the fewest parameters that is within eps of a 1-Lipschitz f on [0, 1]."""

    def cache(m: int) -> Cache:
        cells = math.ceil(ERROR_TIMES_NODES / (m * eps))
        return Cache.of(f(np.linspace(0, 1, cells * m + 1)), m)

    return min(map(cache, NODES_PER_CELL), key=lambda each: each.params)
