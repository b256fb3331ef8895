"""From a circuit to layers: each holds its own nodes, and a basis of what later ones read."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import chain, compress

import numpy as np

from relucli.arrays import Flags, Floats
from relucli.compiler.derivation.roles import Role
from relucli.compiler.layout.circuit import Circuit, tidy_product, tidy_sum

MOST_THINNED = 400  # weights, in the layers on both sides of a basis


@dataclass(frozen=True, eq=False)
class LayerStack:
    """Layers of neurons; those that are not `rectified` pass their value on whatever its sign.

    Each matrix has a row for each neuron, and columns for 1 and for the layer before. The output is
    offset + Σ taps[l]·(layer l), where layer 0 is the input.
    """

    matrices: list[Floats]
    rectified: list[Flags]
    taps: list[Floats]
    offset: float
    roles: list[list[Role | None]]  # in the derivation

    def circuit(self) -> Circuit:
        sizes = [2, *(len(matrix) for matrix in self.matrices), 1]
        ends = np.cumsum([1, 1, *sizes[1:]])
        weights = np.zeros((ends[-1], ends[-1]))
        for before, start, stop, matrix in zip(ends, ends[1:], ends[2:], self.matrices):  # noqa: B905
            weights[start:stop, [0, *range(before, start)]] = matrix
        weights[-1, :-1] = np.concatenate([[self.offset], *self.taps])
        rectified = np.concatenate([[False, False], *self.rectified, [False]])
        roles = (None, None, *chain.from_iterable(self.roles), None)
        return Circuit(weights, np.repeat(np.arange(len(sizes)), sizes), rectified, roles)


def lay_out(circuit: Circuit, tapped: bool = False) -> LayerStack:
    """Only the last layer is tapped, unless `tapped`: then nothing is carried for the output."""
    weights = circuit.weights
    reads = weights[2:, :2].copy()  # of the nodes still to place, from 1 and the latest layer
    matrices: list[Floats] = []
    rectified, taps, roles = [], [], []
    for nodes in circuit.levels[:-1]:
        own, later = np.split(reads, [nodes.stop - nodes.start])
        taps.append(later[-1, 1:] * (tapped and bool(matrices)))
        later[-1, 1:] -= taps[-1]
        flags, onward = circuit.rectified[nodes], weights[nodes.stop :, nodes]
        mix, carried = factor(later[:, 1:])
        own_roles = circuit.roles[nodes]
        if len(carried) and not flags.all():  # the level's own linear nodes may do for both
            merged = tidy_sum(later, tidy_product(onward[:, ~flags], own[~flags]))
            shared = factor(merged[:, 1:])
            # Nearly parallel rows can make the elimination take a real term for rounding.
            lost = np.abs(shared[0] @ shared[1] - merged[:, 1:]).max(axis=1)
            is_exact = np.all(lost <= 1e-9 * np.abs(merged[:, 1:]).max(axis=1))
            if is_exact and len(shared[1]) < len(carried) + np.sum(~flags):
                later, (mix, carried) = merged, shared
                own_roles = tuple(compress(own_roles, flags))
                own, onward, flags = own[flags], onward[:, flags], flags[flags]
        matrices.append(np.vstack([own, np.hstack([0 * carried[:, :1], carried])]))
        rectified.append(np.concatenate([flags, np.zeros(len(carried), bool)]))
        roles.append([*own_roles, *[None] * len(carried)])
        reads = np.hstack([later[:, :1], onward, mix])
    return LayerStack(matrices, rectified, [*taps, reads[0, 1:]], float(reads[0, 0]), roles)


def lay_out_within(circuit: Circuit, width: int | None, tapped: bool) -> Circuit:
    """The circuit with its nodes spread over more levels, if that brings it within the width."""
    if width is None:
        return circuit
    for own in (len(circuit.level), *range(width - 1, max(width - 9, 0), -1)):
        level = circuit.level.copy()
        for nodes in circuit.levels:
            count = nodes.stop - nodes.start
            level[nodes] = level[nodes.start - 1] + 1 + np.arange(count) // own
        spread = replace(circuit, level=level)
        if all(len(matrix) <= width for matrix in lay_out(spread, tapped).matrices):
            return spread
    return circuit


def factor(reads: Floats) -> tuple[Floats, Floats]:
    """(mix, basis) with reads = mix @ basis, the fewest rows in `basis`, and few nonzeros."""
    rest, basis, columns = reads, np.zeros((0, reads.shape[1])), []
    terms = np.abs(reads)  # the sizes of what has been added up in each entry of the rest
    while rest.any():
        first = np.flatnonzero(rest.any(axis=1))[0]
        columns.append(column := int(np.argmax(np.abs(rest[first]))))
        row, sizes = (each[first] / rest[first, column] for each in (rest, terms))
        terms = (
            terms + np.abs(np.outer(rest[:, column], sizes)) + np.outer(terms[:, column], abs(row))
        )
        rest = rest - np.outer(rest[:, column], row)
        rest[np.abs(rest) <= 1e-14 * terms] = 0
        basis = np.vstack([tidy_sum(basis, -np.outer(basis[:, column], row)), row])
    return _sparser(reads[:, columns], basis)


def _sparser(mix: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """Adds multiples of one row of the basis to another, while that saves nonzero weights."""
    rank = len(basis)
    while rank > 1 and rank * (basis.shape[1] + len(mix)) <= MOST_THINNED:
        # Row i gains λ·row j, and column j of the mix loses λ·column i. Each λ cancels one entry.
        gaining = np.hstack([np.repeat(basis, rank, axis=0), np.tile(mix.T, (rank, 1))])
        given = np.hstack([np.tile(basis, (rank, 1)), -np.repeat(mix.T, rank, axis=0)])
        given[:: rank + 1] = 0
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.where(gaining * given != 0, -gaining / given, np.nan)
        same = np.abs(ratios[:, :, None] - ratios[:, None]) <= 1e-13 * np.abs(ratios[:, None])
        saved = same.sum(axis=2) - ((gaining == 0) & (given != 0)).sum(axis=1)[:, None]
        pair, entry = np.unravel_index(np.argmax(saved), saved.shape)
        if saved[pair, entry] <= 0:
            break
        i, j = divmod(int(pair), rank)
        changed = tidy_sum(gaining[pair], ratios[pair, entry] * given[pair])
        basis[i], mix[:, j] = np.split(changed, [basis.shape[1]])
    return mix, basis
