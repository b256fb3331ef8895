"""The moves of the search: start, grow, shrink and polish a network, counting the work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.size import Objective
from relucli.compiler.whole import surgery
from relucli.compiler.whole.descent import MOST_MOVED, Descent
from relucli.compiler.whole.forecast import usual_neurons
from relucli.compiler.whole.samples import SamplePoints, Samples
from relucli.compiler.whole.trainable import Singles, Trainable, random_start

POWER = 4.5  # of the norm in which shapes are compared
POLISH_POWERS = 5.0, 60.0  # the first and the last
START_STEPS, POLISH_STEPS = 30, 32
POINTS_PER_WEIGHT = 6
FINE = 28  # pieces, from which the pool of points is larger


@dataclass(frozen=True, eq=False)
class WholeFit:
    """`norm` is the POWER-norm of the error on even points. Both errors are in tolerances."""

    net: Trainable
    norm: float
    error: float = np.inf  # the largest that was found, once the network is polished


class Fitter:
    """A folded network needs a `gentleness` below 1, since softening its ReLUs spoils the folds."""

    def __init__(
        self, samples: Samples, objective: Objective, gentleness: float, seed: int
    ) -> None:
        self.samples, self._objective = samples, objective
        self.rng = np.random.default_rng(seed)
        self.work = 0.0
        self._least_points = 1024 if len(samples.project.weight) < 3 else 2048
        self._pool = samples.spread(16 * self._least_points * (4 if samples.pieces > FINE else 1))
        self.few = self._pool[np.arange(768)]
        self._suspects = self._pool[:0]
        # The pieces of a network are about the square root of the relative tolerance wide.
        self._softness = gentleness * min(float(np.median(self.few.gain) + 1) ** -0.5, 0.3)
        # A step costs the cube of the weights, so a large network is wide in its first layer only.
        neurons = usual_neurons(samples) + 1
        self._most_later_width = max(MOST_MOVED / neurons - len(self.few.inputs) - 2, 4)

    def watch(self, rows: Floats, fit: WholeFit) -> float:
        """Look at these inputs in every polish from now on. Returns the fit's error near them."""
        self._suspects = self.samples.at_inputs(rows) + self._suspects
        return self._climb(fit.net, self._pool[:0], (0.1, 0.02))[1]

    def audit(self, fit: WholeFit) -> float:
        """The largest error that a long search finds. Later polishes look where it was.

        That costs far less than a proof that fails.
        """
        net, count = fit.net, 2 * len(self._even(fit.net))
        cube = self.rng.uniform(-1.1, 1.1, (32 * count, len(self.few.cube)))
        every = self.samples.at(cube.clip(-1, 1))
        peaks, _ = self._climb(net, _worst(every, every.errors(net), count), (0.7, 0.5, 0.4, 0.3))
        peaks = _worst(peaks, peaks.errors(net), count // 3)
        peaks, error = self._climb(net, peaks, (0.3, 0.2, 0.2, 0.1, 0.1, 0.05))
        self._suspects = _worst(peaks, peaks.errors(net), count // 8)
        return error

    def _even(self, net: Trainable) -> SamplePoints:
        """Evenly spread points, enough that the network cannot hide its errors between them."""
        count = min(max(self._least_points, POINTS_PER_WEIGHT * net.params), len(self._pool) // 8)
        return self._pool[np.arange(count)]

    def start(self, widths: Sequence[int], skips: bool) -> WholeFit:
        sizes = [len(self.few.inputs), *widths, len(self.few.gain)]
        net = random_start(sizes, skips, self.few.inputs, self.rng)
        return self._relax(net, START_STEPS, softness=1.0, damping=0.3)

    def relax(self, net: Trainable) -> WholeFit:
        return self._relax(net, _relax_steps(net), self._softness)

    def grow(self, fit: WholeFit, count: int) -> WholeFit:
        """With up to `count` more neurons; or a further layer, if the others are full."""
        net, limits = fit.net.normalise(self.few.inputs), self._objective
        first = limits.max_width or np.inf
        most_widths = [first] + [min(first, self._most_later_width)] * len(net.widths)
        wider = surgery.widen(net, count, most_widths, self.few, self.rng)
        if wider.neurons == net.neurons and len(net.widths) != limits.max_depth:
            wider = net.deepen()
        return self._relax(wider, _relax_steps(wider), 2 * self._softness)

    def shrink(self, fit: WholeFit, neurons: int) -> WholeFit:
        """Down to this many neurons, or one fewer if a layer goes."""
        net = fit.net
        for _ in range(net.neurons - neurons):
            if net.neurons > neurons:
                net = surgery.prune(net, net.neurons - neurons + 1, self.few, self.rng)
                self.work += 150 * len(net.sizes) + 8 * net.neurons
        return self.relax(net)

    def thin(self, fit: WholeFit, count: int) -> WholeFit:
        """With `count` weights fewer."""
        net = fit.net.normalise(self.few.inputs)
        descent = Descent(net, self._even(net), self.rng, 0.01)
        net = surgery.remove_weights(net, count, descent)
        self.work += 2 * descent.work
        return self.relax(net)

    def _relax(
        self, net: Trainable, steps: int, softness: float, damping: float = 0.03
    ) -> WholeFit:
        """Steps on even points, while the ReLUs harden. Soft ones let kinks travel further."""
        descent = Descent(net.normalise(self.few.inputs), self._even(net), self.rng, damping)
        for step in range(steps):
            descent.step(POWER, softness * max(1 - step / (0.8 * steps), 0) ** 2)
        self.work += descent.work + 300
        return WholeFit(descent.net, descent.norm(POWER))

    def polish(self, fit: WholeFit, aim: float) -> WholeFit:
        """Lower the largest error, until it is within `aim` or the steps are used up.

        The power rises while the peaks of the error are exchanged into the points. The last steps
        are ever shorter, since a long one raises new peaks between the points. A network that
        has been polished before gets only the second half of the steps.
        """
        net, even = fit.net.normalise(self.few.inputs), self._even(fit.net)
        count, even = len(even), even[: len(even) // 2]
        peaks, _ = self._new_peaks(net, self._pool[:0], count // 4)
        descent = Descent(net, even + peaks, self.rng)
        first, last = POLISH_POWERS
        for step in range(1 if fit.error == np.inf else POLISH_STEPS // 2, POLISH_STEPS + 1):
            done = step / POLISH_STEPS
            late = max(done - 0.6, 0) / 0.4
            softness = 0.6 * self._softness * max(1 - 2 * done, 0)
            descent.step(
                first * (last / first) ** done, softness, 1e-3 ** (1 - late), 2 * 0.35**late
            )
            if step % (2 if late else 4) and step < POLISH_STEPS:
                continue
            net, peaks = descent.net, _worst(peaks, descent.errors[len(even) :], count)
            found, error = self._new_peaks(net, peaks, count // 4)
            if (error < 0.98 * aim and not softness) or step == POLISH_STEPS:
                found, error = self._highest_peaks(net, found + peaks, count)
                if error <= aim or step == POLISH_STEPS:
                    break
            peaks = found + peaks
            descent.move_to(net, even + peaks)
        self.work += descent.work
        return WholeFit(net, fit.norm, error)

    def _new_peaks(
        self, net: Trainable, peaks: SamplePoints, count: int
    ) -> tuple[SamplePoints, float]:
        """Climb from the worst points in a part of the pool, and from some of the known peaks."""
        scan = min(32 * count, len(self._pool) // 2)
        scanned = self._pool[self.rng.integers(len(self._pool) - scan) :][:scan]
        known = peaks[self.rng.permutation(min(len(peaks), 2 * count))[:count]]
        self.work += scan * len(net.weights) / 2000
        return self._climb(net, _worst(scanned, scanned.errors(net), count) + known, (1, 0.5))

    def _highest_peaks(
        self, net: Trainable, peaks: SamplePoints, count: int
    ) -> tuple[SamplePoints, float]:
        every = self._pool + peaks
        self.work += len(every) * len(net.weights) / 1500
        return self._climb(net, _worst(every, every.errors(net), count), (0.7, 0.4, 0.2))

    def _climb(
        self,
        net: Trainable,
        points: SamplePoints,
        strides: Sequence[float],
    ) -> tuple[SamplePoints, float]:
        piece, points = (
            min(0.5 * len(points.inputs) / max(net.neurons, self.samples.pieces), 0.2),
            points + self._suspects,
        )
        for stride in strides:
            points, errors = self.samples.climb_to_peaks(net, points, stride * piece, self.rng)
            self.work += 200 + len(points) * (len(net.weights) + 100) / 400
        return points, float(np.nan_to_num(errors.max(), nan=1e30, posinf=1e30))


def _relax_steps(net: Trainable) -> int:
    """In a wide layer, many kinks must make way for a new one."""
    return int(np.clip(max(net.widths) / 1.8, 10, 22))


def _worst(points: SamplePoints, errors: Singles, count: int) -> SamplePoints:
    """The worst first."""
    if count < len(errors):
        among = np.argpartition(-errors, count)[:count]
        return points[among[np.argsort(-errors[among])]]
    return points[np.argsort(-errors)]
