"""Circuits: DAGs of ReLUs of affine forms, with one input in [0, 1] and one output.

A *form* is a vector of weights over the nodes. Node 0 is the constant 1 and node 1 the input.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from relucli.arrays import Flags, Floats, Ints
from relucli.compiler.derivation.roles import Role, polyline_role

NOISE = 1e-12  # a sum this much smaller than its terms is 0, but for rounding


def tidy_product(left: Floats, right: Floats) -> Floats:
    """left @ right, with exact zeros where the terms cancel."""
    product = left @ right
    return np.where(np.abs(product) > NOISE * (np.abs(left) @ np.abs(right)), product, 0.0)


def tidy_sum(*terms: Floats) -> Floats:
    """The sum, with exact zeros where the terms cancel."""
    total = sum(terms)
    return np.where(np.abs(total) > NOISE * sum(np.abs(term) for term in terms), total, 0.0)


@dataclass(frozen=True, eq=False)
class Circuit:
    """Node i is weights[i] · nodes, through a ReLU if `rectified`. The last node is the output.

    Nodes are sorted by `level`, and each reads only lower levels.
    """

    weights: Floats
    level: Ints
    rectified: Flags
    roles: tuple[Role | None, ...]  # in the derivation

    @cached_property
    def levels(self) -> list[slice]:
        """The nodes of each hidden level, and then the output."""
        starts = [*(np.flatnonzero(np.diff(self.level)) + 1).tolist(), len(self.level)]
        return [slice(start, stop) for start, stop in pairwise(starts)]

    @property
    def relus(self) -> int:
        return int(self.rectified.sum())

    def with_weights(self, weights: Floats) -> Circuit:
        return replace(self, weights=weights)

    def trace(self) -> Floats:
        """The value of each node (a column) at each break point (a row), from t = 0 to 1."""
        values: Floats = np.zeros((2, len(self.level)))
        values[:, 0], values[1, 1] = 1, 1
        for nodes in self.levels:
            values[:, nodes] = values[:, : nodes.start] @ self.weights[nodes, : nodes.start].T
            rectified = nodes.start + np.flatnonzero(self.rectified[nodes])
            if len(rectified):
                values = with_crossings(values, rectified)
                values[:, rectified] = np.maximum(values[:, rectified], 0)
        return values

    def effects(self, values: Floats) -> Floats:
        """The output's derivative by each node's sum (a column), in each piece of the trace."""
        passing = (values[:-1] + values[1:] > 0) | ~self.rectified
        effects = np.zeros(passing.shape)
        effects[:, -1] = 1
        for nodes in self.levels[-2::-1]:
            later = slice(nodes.stop, None)
            effects[:, nodes] = effects[:, later] @ self.weights[later, nodes] * passing[:, nodes]
        return effects


def with_crossings(values: Floats, columns: Ints) -> Floats:
    """Rows of a polyline, with a row added wherever one of the columns passes through 0."""
    watched = values[:, columns]
    cell, column = np.nonzero(watched[:-1] * watched[1:] < 0)
    before, after = watched[cell, column], watched[cell + 1, column]
    share = before / (before - after)
    inside = (share > NOISE) & (share < 1 - NOISE)
    cell, column, share = cell[inside], column[inside], share[inside]
    added = values[cell] + share[:, None] * (values[cell + 1] - values[cell])
    added[np.arange(len(cell)), columns[column]] = 0
    order = np.argsort(np.concatenate([np.arange(len(values)), cell + share]), kind="stable")
    return np.concatenate([values, added])[order]


class Builder:
    """Collects at most `capacity` nodes."""

    def __init__(self, capacity: int) -> None:
        self._atoms = np.eye(capacity + 3)
        self.one, self.t = self._atoms[0], self._atoms[1]
        self._forms = [0 * self.one, 0 * self.one]
        self._rectified = [False, False]
        self._roles: list[Role | None] = [None, None]

    @property
    def spare(self) -> int:
        """How many more nodes it can take."""
        return len(self._atoms) - 1 - len(self._forms)

    def relu(self, form: Floats, role: Role | None = None) -> Floats:
        return self._add(form, True, role)

    def wire(self, form: Floats) -> Floats:
        """A node without a ReLU, so that later nodes read the form as one value."""
        return self._add(form, False, None)

    def _add(self, form: Floats, rectified: bool, role: Role | None) -> Floats:
        self._roles.append(role)
        self._forms.append(form)
        self._rectified.append(rectified)
        return self._atoms[len(self._forms) - 1]

    def embed(self, circuit: Circuit, t: Floats) -> Floats:
        """Adds a whole circuit that reads `t`; returns the form of its output."""
        forms = np.zeros((len(circuit.level), len(t)))
        forms[0], forms[1] = self.one, t
        for node in range(2, len(forms) - 1):
            form = tidy_product(circuit.weights[node], forms)
            forms[node] = self._add(form, bool(circuit.rectified[node]), circuit.roles[node])
        return tidy_product(circuit.weights[-1], forms)

    def finish(self, output: Floats) -> Circuit:
        """The nodes that the output depends on, each at the lowest level it can have."""
        count = len(self._forms) + 1
        weights = np.array([*self._forms, output])[:, :count]
        reads = weights != 0
        level, used = np.zeros(count, int), np.zeros(count, bool)
        for node in range(2, count):
            level[node] = 1 + level[reads[node]].max(initial=0)
        used[[0, 1, -1]] = True
        for node in range(count - 1, 1, -1):
            if used[node]:
                used |= reads[node]
        kept = np.flatnonzero(used)
        kept = kept[np.argsort(level[kept], kind="stable")]
        rectified = np.array([*self._rectified, False])
        roles = (*(self._roles[node] for node in kept[:-1]), None)
        return Circuit(weights[np.ix_(kept, kept)], level[kept], rectified[kept], roles)


class Hinges:
    """ReLUs at the inner knots, from which any polyline on those knots is an affine form.

    They face away from the cell `base`, where all are off. With a form `unit` in place of 1 they
    are homogeneous: the polyline y becomes unit·y(t / unit).
    """

    def __init__(
        self,
        builder: Builder,
        t: Floats,
        knots: Floats,
        base: int,
        unit: Floats,
        role: Role | None = None,
    ) -> None:
        self._knots, self._base = knots, base
        role = role or polyline_role(len(knots) - 1)
        hinges = [
            builder.relu((t - knot * unit) * (1 if index >= base else -1), role)
            for index, knot in enumerate(knots[1:-1])
        ]
        self._basis = np.array([unit, t, *hinges])

    def polyline(self, values: Floats) -> Floats:
        """The form for the values at the knots; a row for each row of them."""
        slopes = np.diff(values) / np.diff(self._knots)
        slope, value = slopes[..., [self._base]], values[..., [self._base]]
        constant = tidy_sum(value, -slope * self._knots[self._base])
        bends = tidy_sum(slopes[..., 1:], -slopes[..., :-1])
        return tidy_product(np.concatenate([constant, slope, bends], axis=-1), self._basis)
