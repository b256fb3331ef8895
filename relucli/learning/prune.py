"""Shrink a one-hidden-layer network: choose neurons greedily, refit, and move them.

The output layer is always the least-squares one for the neurons in hand, so the descent runs over
the neurons alone (variable projection; Golub and Pereyra 1973). We select more neurons than are
wanted and drop the surplus in stages, which lets their neighbours take over. The given network is
called the teacher and each smaller one a student, as in distillation.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from relucli.arrays import Floats
from relucli.core.network import Layer, Network
from relucli.learning.descent import descend, neuron_gradient, step_sizes
from relucli.learning.points import Points, rms_with_margin
from relucli.learning.rows import Scaling, activations, batches, covariance, normalise, rms
from relucli.learning.selection import DEPENDENT, add_greedily, drop_greedily
from relucli.learning.shallow import outputs_of, shallow_network
from relucli.progress import announce

MOST_KEPT = 2048
CANDIDATES = 2048  # the greedy choice is among this many of the strongest neurons, or twice m
SHRINK = 0.75  # the share of neurons that survives a stage
STEPS = 100  # of descent, in a stage
FINAL_STAGES = 5  # further descents at the final size, while each gains 0.5%
CLOSE_ENOUGH = 0.02  # the search for the fewest neurons ends within this share of them
TOLERANCE_SHARES = (1, 0.7, 0.4)
STAGE_WORK = 2**35  # the most multiplications in a stage; wide networks get fewer steps


@dataclass(frozen=True)
class _Student:
    neurons: Floats  # (w, b) on standardised rows
    network: Network
    error: float  # RMS on the validation points, plus three standard errors


class _Pruner:
    def __init__(self, teacher: Network, points: Points, dtype: str) -> None:
        self.teacher, self.points, self.dtype = teacher, points, dtype
        self.scaling = Scaling.of(points.training)
        self.rows = self.scaling(points.training)
        self.rows32 = self.rows.astype("float32")  # faster; results are judged in float64
        values = outputs_of(teacher, points.training)
        self.mean = values.mean(axis=0)
        self.spread = rms(values - self.mean) or 1.0
        self.targets = (values - self.mean) / self.spread
        self.expected = outputs_of(teacher, points.validation)

    def select(self, count: int) -> Floats:
        """At most `count` of the teacher's neurons, in the order of greedy selection."""
        announce("selecting neurons")
        hidden, output = self.teacher.layers
        neurons = self.scaling.to_standard_neurons(hidden, self.points.training[0])
        low, high = np.full(len(neurons), np.inf), np.zeros(len(neurons))
        for part in batches(len(self.rows), len(neurons)):
            values = activations(self.rows[part], neurons)
            low, high = np.minimum(low, values.min(axis=0)), np.maximum(high, values.max(axis=0))
        strength = (high - low) * np.abs(output.weight).sum(axis=0)
        order = np.argsort(-strength, kind="stable")[: max(CANDIDATES, count)]
        neurons = normalise(neurons[order[strength[order] > 0]])
        if not len(neurons):
            return neurons
        moments = covariance(self.rows, neurons, self.targets)
        return neurons[add_greedily(moments, len(neurons), count)]

    def _regress(self, values: Floats) -> tuple[Floats, Floats]:
        """The least-squares output weights, and the mean activations."""
        mean = values.mean(axis=0, dtype=float)
        centred = values - mean
        gram = centred.T @ centred
        gram[np.diag_indices_from(gram)] *= 1 + DEPENDENT
        gram[np.diag_indices_from(gram)] += DEPENDENT
        return np.linalg.solve(gram, centred.T @ self.targets), mean

    def refit(self, neurons: Floats) -> _Student:
        outer, mean = self._regress(activations(self.rows, neurons))
        output = Layer(self.spread * outer.T, self.mean - self.spread * mean @ outer)
        network = shallow_network(self.scaling.to_raw_layer(neurons), output).astype(self.dtype)
        misses = outputs_of(network, self.points.validation) - self.expected
        return _Student(neurons, network, rms_with_margin(misses))

    def move(self, neurons: Floats) -> _Student:
        """The neurons refitted, after a descent if validation favours that."""
        announce(f"moving {len(neurons)} neurons")
        before = self.refit(neurons)
        steps = min(STEPS, STAGE_WORK // (len(self.rows) * sum(neurons.shape) * len(neurons) + 1))
        if not len(neurons) or not steps:
            return before

        def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
            values = activations(self.rows32, point.reshape(neurons.shape).astype("float32"))
            outer, mean = self._regress(values)
            excess = values @ outer - mean @ outer - self.targets
            loss = float((excess**2).sum()) / (2 * len(excess))
            return loss, neuron_gradient(self.rows32, values, excess, outer).ravel()

        strength = np.linalg.norm(before.network.layers[-1].weight / self.spread, axis=0)
        sizes = step_sizes(self.rows32, neurons, strength)
        point = descend(loss_and_gradient, neurons.ravel(), sizes, steps)
        return _better(before, self.refit(normalise(point.reshape(neurons.shape))))

    def shrink(self, student: _Student, count: int) -> _Student:
        """The student with at most `count` neurons."""
        while (held := len(student.neurons)) > count:
            moments = covariance(self.rows, student.neurons, self.targets)
            kept = drop_greedily(moments, held, max(count, int(SHRINK * held)))
            student = self.move(student.neurons[kept])
        return student


def _better(one: _Student, other: _Student) -> _Student:
    return other if other.error < one.error else one


def prune_network(
    teacher: Network,
    points: Points,
    neurons: int | None,
    eps: Fraction | None,
    dtype: str,
    test_error: Callable[[Network], float],
) -> Network:
    """A network of at most `neurons`, or else a small one within `eps`.

    `test_error` measures a network as it will be run. Few validation points may show a smaller
    error than the test points do, so a search that misses eps is repeated for a share of it.
    """
    if teacher.neurons <= (neurons or 0):
        return teacher
    if eps is None:
        return _prune_to_count(teacher, points, neurons or 0, dtype)
    for share in TOLERANCE_SHARES:
        small = _prune_to_error(teacher, points, share * float(eps), dtype)
        if small is teacher or test_error(small.astype(dtype)) <= eps:
            break
    return small


def _prune_to_count(teacher: Network, points: Points, count: int, dtype: str) -> Network:
    """The closest network that we find with at most `count` neurons."""
    pruner = _Pruner(teacher, points, dtype)
    ranked = pruner.select(2 * count)
    best = _better(pruner.refit(ranked[:count]), pruner.shrink(pruner.move(ranked), count))
    for _ in range(FINAL_STAGES):
        before, best = best, pruner.move(best.neurons)
        if not best.error < 0.995 * before.error:
            break
    return best.network


def _prune_to_error(teacher: Network, points: Points, eps: float, dtype: str) -> Network:
    """The smallest network that we find within eps in validation; at worst, the teacher."""
    pruner = _Pruner(teacher, points, dtype)
    ranked = pruner.select(MOST_KEPT)
    count = 0
    while (best := pruner.refit(ranked[:count])).error > eps:
        if count >= len(ranked):
            return teacher
        count = math.ceil((count + 1) / SHRINK)
    too_few = -1
    while (held := len(best.neurons)) > too_few + 1 + int(CLOSE_ENOUGH * held):
        count = max(int(SHRINK * held), (held + too_few + 1) // 2 if too_few >= 0 else 0)
        trial = pruner.shrink(best, min(count, held - 1))
        if eps < trial.error < 1.25 * eps:
            trial = pruner.move(trial.neurons)
        if trial.error <= eps:
            best = trial
        else:
            too_few = len(trial.neurons)
    return best.network
