"""Levenberg–Marquardt steps on the mean of |error|^p over a set of points.

The gradient is exact. The normal matrix costs the most, so it is only estimated: in float32, from
a few residuals drawn in proportion to their weights, and as an average over the recent steps.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg.blas import ssyrk
from scipy.linalg.lapack import sposv, spotrf, spotri

from relucli.arrays import Floats, Ints
from relucli.compiler.whole.samples import SamplePoints
from relucli.compiler.whole.trainable import Singles, Trainable

MOST_MOVED = 1200  # weights in one descent; of a larger network, the others rest until the next
ROWS_PER_WEIGHT = 0.7  # residuals drawn in a step
MEMORY = 0.6  # the share of the last step's normal matrix in this one's
EVEN_SHARE = 0.1  # of the draw, that ignores the weights: a step must not spoil the small errors
LENIENCE = 1.03  # a step may raise the norm by this factor, which gets it past small kinks


class _Evaluation:
    """A network at the points. The arrays are reused, since new ones cost page faults."""

    def __init__(self, nodes: int, points: SamplePoints) -> None:
        self.values = np.empty((nodes, len(points)), np.float32)
        self.slopes = np.empty_like(self.values)
        self.values[0], self.values[1 : 1 + len(points.inputs)] = 1, points.inputs
        self.points = points

    def load(self, net: Trainable, softness: float) -> None:
        net.run(self.values, softness, self.slopes)
        self.net, self.softness = net, softness
        self.errors = (self.values[net.outputs] - self.points.centre) * self.points.gain
        self.largest = float(np.abs(self.errors).max()) + 1e-20

    def powers(self, power: float) -> Singles:
        """Of the errors over the largest. The floor avoids subnormal numbers, which are slow."""
        return (np.abs(self.errors) / self.largest).clip(1e-12 ** (1 / max(power, 1)), 1) ** power

    def norm(self, power: float) -> float:
        return self.largest * float(self.powers(power).mean()) ** (1 / power)


class Descent:
    """`work` counts the arithmetic so far, in units of about a microsecond on one core."""

    def __init__(
        self, net: Trainable, points: SamplePoints, rng: np.random.Generator, damping: float = 0.03
    ) -> None:
        self.work, self._damping, self._rng = 0.0, damping, rng
        self.to, self.source = _moved_weights(net, rng)
        self._same_node = np.nonzero(self.to[:, None] == self.to)
        self._rows = int(ROWS_PER_WEIGHT * len(self.to)) + 50
        self._normal: Singles | None = None
        self.move_to(net, points)

    def move_to(self, net: Trainable, points: SamplePoints) -> None:
        self._now, self._trial = (_Evaluation(len(net.weights), points) for _ in range(2))
        self._effects = np.empty_like(self._now.values)
        self._load(self._now, net, 0.0)
        # The damping measures a step by how far it moves the sum of each node.
        head = self._now.values[:, :512]
        gram = head @ head.T / head.shape[1] + 0.03 * np.eye(len(head), dtype=np.float32)
        self._metric = gram[self.source[self._same_node[0]], self.source[self._same_node[1]]]

    @property
    def net(self) -> Trainable:
        return self._now.net

    @property
    def errors(self) -> Singles:
        return np.abs(self._now.errors).max(0)

    def norm(self, power: float) -> float:
        return self._now.norm(power)

    def step(
        self, power: float, softness: float, least_damping: float = 1e-4, overshoot: float = 1.5
    ) -> None:
        """Newton's step on a high power is too short, so it is lengthened by `overshoot`."""
        now, trial = self._now, self._trial
        if softness != now.softness:
            self._load(now, now.net, softness)
        self._damping = max(self._damping, least_damping)
        downhill = self._linearise(power) * -min(overshoot / (power - 1), 1)
        limit = LENIENCE * now.norm(power)
        for _ in range(3):
            _, change, failed = sposv(self._damped_matrix(), downhill, lower=1, overwrite_a=1)
            self.work += 20 + len(change) ** 2 * (len(change) + 500) / 4e5
            for length in () if failed else (1, 0.4):
                weights = now.net.weights.copy()
                weights[self.to, self.source] += length * change
                self._load(trial, now.net.with_weights(weights), softness)
                if trial.norm(power) < limit:
                    self._now, self._trial = trial, now
                    self._damping *= 1 / 3 if length == 1 else 2
                    return
            self._damping = min(self._damping * 4, 1e4)

    def inverse_curvature(self) -> Floats | None:
        """The inverse of the damped normal matrix for p = 2, unless rounding leaves it singular."""
        for _ in range(3):
            self._linearise(2)
        factor, failed = spotrf(self._damped_matrix(), lower=1)
        lower = np.tril(spotri(factor, lower=1)[0]).astype(float)
        return None if failed else lower + np.tril(lower, -1).T

    def _load(self, evaluation: _Evaluation, net: Trainable, softness: float) -> None:
        evaluation.load(net, softness)
        self.work += 20 + 10 * len(net.sizes) + evaluation.values.size / 1500

    def _damped_matrix(self) -> Singles:
        """Only the lower triangle is meant."""
        assert self._normal is not None
        matrix = self._normal.copy("F")
        matrix.T.flat[:: len(matrix) + 1] *= 1 + 1e-5
        matrix[self._same_node] += self._damping * self._scale * self._metric
        return matrix

    def _linearise(self, power: float) -> Singles:
        """Update the normal matrix, and return the gradient."""
        now, net, gain = self._now, self._now.net, self._now.points.gain
        weights = now.powers(power - 2)
        weights /= weights.sum()
        slopes = now.slopes if now.softness else now.values > 0
        effects = self._effects
        effects[net.outputs] = weights * now.errors * gain
        net.pull_back(effects, slopes)
        gradient = np.empty_like(net.weights)
        for nodes, sources in net.layers:
            gradient[nodes, sources] = effects[nodes] @ now.values[sources].T
            gradient[nodes, 0] = effects[nodes] @ now.values[0]

        drawn, shares = self._draw(weights.ravel() + EVEN_SHARE / weights.size)
        outputs, columns = np.divmod(drawn, gain.shape[1])
        effects = np.zeros((len(effects), len(drawn)), np.float32)
        gains = gain[outputs, columns]
        effects[net.outputs.start + outputs, np.arange(len(drawn))] = np.sqrt(shares) * gains
        net.pull_back(effects, slopes.take(columns, 1))
        jacobian = effects[self.to]
        jacobian *= now.values.take(columns, 1)[self.source]
        memory = 0 if self._normal is None else MEMORY
        self._normal = ssyrk(
            1 - memory, jacobian.T, memory, self._normal, trans=1, lower=1, overwrite_c=1
        )
        self._scale = now.largest * float(np.sqrt(shares @ gains**2))
        self.work += 150 + now.values.size / 1500 + jacobian.size * (len(jacobian) + 70) / 1.2e5
        return gradient[self.to, self.source]

    def _draw(self, weights: Singles) -> tuple[Ints, Singles]:
        """Some residuals, and weights for them whose expectations are the given ones."""
        chances = np.minimum(weights * self._rows, 1)
        chances = np.minimum(chances * (self._rows / chances.sum()), 1)
        is_drawn = self._rng.random(len(chances), np.float32) < chances
        is_drawn[0] = True  # BLAS refuses an empty matrix
        return np.flatnonzero(is_drawn), weights[is_drawn] / np.nan_to_num(chances[is_drawn], nan=1)


def _moved_weights(net: Trainable, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """If there are too many, those between two hidden layers are the first to rest."""
    to, source = np.nonzero(net.free)
    if len(to) <= MOST_MOVED:
        return to, source
    is_inner = (source >= net.hidden.start) & (to < net.hidden.stop)
    moved = np.sort(np.argsort(rng.random(len(to)) * np.where(is_inner, 10, 1))[:MOST_MOVED])
    return to[moved], source[moved]
