"""Rows of data: standardising them, setting some aside, and passing over them in batches."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from relucli.arrays import Flags, Floats, Ints
from relucli.core.network import Layer

BATCH_NUMBERS = 2**17  # activations held at once: few enough to stay in the processor's cache
# With fewer distinct rows than this, repeats are how the data is meant (a truth table, say).
FEWEST_GROUPS = 50


@dataclass(frozen=True)
class Scaling:
    """z = (x − centre)/spread on the columns that vary. The others are not read."""

    varies: Flags
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, rows: Floats) -> Scaling:
        varies = rows.min(axis=0) < rows.max(axis=0)
        size = np.abs(rows[:, varies]).max(axis=0)  # so that no square overflows or vanishes
        shrunk = rows[:, varies] / size
        return cls(varies, shrunk.mean(axis=0) * size, shrunk.std(axis=0) * size)

    def __call__(self, rows: Floats) -> Floats:
        """The standardised rows, each followed by a 1 for the bias to multiply."""
        standard = (rows[:, self.varies] - self.centre) / self.spread
        return np.column_stack([standard, np.ones(len(rows))])

    def to_raw_layer(self, neurons: Floats) -> Layer:
        """The layer on raw rows that equals these neurons (w, b) on standardised ones."""
        weight = np.zeros((len(neurons), len(self.varies)))
        weight[:, self.varies] = neurons[:, :-1] / self.spread
        return Layer(weight, neurons[:, -1] - weight[:, self.varies] @ self.centre)

    def to_standard_neurons(self, layer: Layer, row: Floats) -> Floats:
        """The inverse of `to_raw_layer`; `row` gives the values of the constant columns."""
        middle = row.copy()
        middle[self.varies] = self.centre
        return np.column_stack([layer.weight[:, self.varies] * self.spread, layer(middle)])


def splits(rows: Floats, share: float, rng: np.random.Generator) -> Iterator[tuple[Ints, Ints]]:
    """Shuffled indices of rows to keep, and of a `share` to set aside; no row is set aside twice.

    Copies of a row stay together: an error measured on a copy of a training row would flatter.
    """
    group = np.unique(rows, axis=0, return_inverse=True)[1].ravel()
    if group.max() + 1 < FEWEST_GROUPS:
        group = np.arange(len(rows))
    groups = int(group.max()) + 1
    size = min(max(1, round(share * groups)), groups - 1)
    turn = rng.permutation(groups)[group] // size
    for each in range(math.ceil(groups / size)):
        kept, aside = np.flatnonzero(turn != each), np.flatnonzero(turn == each)
        yield rng.permutation(kept), rng.permutation(aside)


def batches(count: int, width: int) -> Iterator[slice]:
    """Slices of range(count), sized for arrays of `width` columns."""
    size = max(16, BATCH_NUMBERS // max(width, 1))
    return (slice(start, start + size) for start in range(0, count, size))


def activations(rows: Floats, neurons: Floats) -> Floats:
    """σ(w·z + b) for standardised rows (z, 1) and neurons (w, b)."""
    values = rows @ neurons.T
    return values.clip(0, np.inf, out=values)  # three times as fast as np.maximum


def predict(rows: Floats, neurons: Floats, weights: Floats) -> Floats:
    """Σ weights[j]·σ(w_j·z + b_j), without holding every activation at once."""
    parts = batches(len(rows), len(neurons))
    return np.concatenate([activations(rows[part], neurons) @ weights for part in parts])


def covariance(rows: Floats, neurons: Floats, targets: Floats) -> Floats:
    """The covariance matrix of the neurons' activations and, after them, the target columns."""
    size = len(neurons) + targets.shape[1]
    # Moments about a rough centre lose no digits when the true mean is taken out.
    rough = np.hstack([activations(rows[:64], neurons), targets[:64]]).mean(axis=0)
    first, second = np.zeros(size), np.zeros((size, size))
    for part in batches(len(rows), min(size, 256)):
        columns = np.hstack([activations(rows[part], neurons), targets[part]]) - rough
        first += columns.sum(axis=0)
        second += columns.T @ columns
    return second / len(rows) - np.outer(first, first) / len(rows) ** 2


def rms(values: Floats) -> float:
    """The root mean square of all entries, safe from overflow."""
    size = float(np.abs(values).max(initial=0))
    return size * float(np.sqrt(np.mean((values / size) ** 2))) if size else 0.0


def normalise(neurons: Floats) -> Floats:
    """The neurons (w, b) rescaled to ‖w‖ = 1."""
    return neurons / np.linalg.norm(neurons[:, :-1], axis=1, keepdims=True)


def principal_directions(neurons: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues, as shares of their sum, and the eigenvectors of Σ|a|·w·wᵀ; largest first."""
    weighted = np.sqrt(np.abs(weights))[:, None] * neurons[:, :-1]
    _, singular, directions = np.linalg.svd(weighted, full_matrices=False)
    return singular**2 / np.sum(singular**2), directions
