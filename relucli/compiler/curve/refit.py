"""Refitting all weights of a circuit at once, to lower its largest error.

The error of a piecewise linear function has finitely many peaks: at break points, and inside the
pieces. Levenberg–Marquardt steps lower Σ|peak|^p, and p grows so that the sum tends to the maximum.
A peak at a break point moves with it. Its gradient is that of the two pieces, mixed in the ratio in
which their slopes mix to the target's.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from relucli.arrays import Flags, Floats, Ints
from relucli.compiler.curve import tuning
from relucli.compiler.curve.corridor import GAUSS, GAUSS_WEIGHTS, Corridor
from relucli.compiler.layout.circuit import Circuit


@dataclass(frozen=True, eq=False)
class _Residuals:
    circuit: Circuit
    values: Floats  # the circuit's trace
    t: Floats
    errors: Floats  # each is a difference divided by its unit
    units: Floats
    left: Ints  # the piece on each side
    right: Ints
    mix: Floats  # the left piece's share of the gradient
    size: float  # the error of the circuit, in half-widths

    def norm(self, power: float) -> float:
        return self.size * float(np.sum(np.abs(self.errors / self.size) ** power)) ** (1 / power)


class Refit:
    """A refit in progress. Only the weights that are `free` change."""

    def __init__(
        self,
        circuit: Circuit,
        free: Flags,
        corridor: Corridor,
        schedule: tuning.Schedule = tuning.FROM_SPLINE,
    ) -> None:
        self._schedule, self._near_steps = schedule, 0
        self._corridor, self._free = corridor, np.nonzero(free)
        places = np.linspace(0, len(corridor.grid) - 1, 500 if corridor.rms else 34)[1:-1].astype(
            int
        )
        self._grid = np.union1d(corridor.grid[places], corridor.kinks)
        self._measure = self._quadrature if corridor.rms else self._peaks
        self._now = self._best = self._measure(circuit)
        self._linear: tuple[Floats, Floats] | None = None
        self._damping, self.steps = schedule.damping, 0

    @property
    def circuit(self) -> Circuit:
        return self._best.circuit

    @property
    def error(self) -> float:
        return self._best.size

    @property
    def step_cost(self) -> float:
        """The arithmetic in a step, where 1 is a step on a small circuit."""
        return 0.6 + len(self._now.t) * (len(self._free[0]) + 150) ** 2 / 7e7

    def step(self) -> None:
        now, schedule = self._now, self._schedule
        if self._corridor.rms or now.size > schedule.far_error:
            power, length = 2.0, 1.0
        else:
            power = min(tuning.FIRST_POWER * schedule.power_growth**self._near_steps, 300)
            length = tuning.STEP_LENGTH / (power - 1)
            self._near_steps += 1
        self.steps += 1
        jacobian, metric = self._linear = self._linear or self._linearise(now)
        weights = np.abs(now.errors / now.size) ** (power / 2 - 1)
        heavy = weights > 1e-3
        weighted = jacobian[heavy] * weights[heavy, None]
        normal = weighted.T @ weighted + metric * (self._damping * np.mean(weights**2))
        normal.flat[:: len(normal) + 1] += 1e-13 * normal.diagonal() + (normal.diagonal() == 0)
        try:
            change = np.linalg.solve(normal, weighted.T @ (weights * now.errors)[heavy])
        except np.linalg.LinAlgError:
            change = np.zeros(len(normal))
        for share in schedule.step_shares:
            moved = now.circuit.weights.copy()
            moved[self._free] -= np.nan_to_num(change) * (length * share)
            after = self._measure(now.circuit.with_weights(moved))
            if after.norm(power) < now.norm(power):
                self._now, self._linear = after, None
                self._damping = max(self._damping / 4, 1e-12) if share == 1 else self._damping * 1.5
                self._best = min(self._best, after, key=lambda residuals: residuals.size)
                return
        self._damping = min(self._damping * 6, 1e4)

    def _cells(self, values: Floats) -> tuple[Floats, Ints]:
        """The break points and the grid, and the piece to the right of each."""
        order = np.argsort(t := np.concatenate([values[:, 1], self._grid]), kind="stable")
        return t[order], np.minimum(np.cumsum(order < len(values)) - 1, len(values) - 2)

    def _errors(self, values: Floats, t: Floats) -> tuple[Floats, Floats]:
        centre, half_width = self._corridor.at(t)
        return (np.interp(t, values[:, 1], values[:, -1]) - centre) / half_width, half_width

    def _quadrature(self, circuit: Circuit) -> _Residuals:
        """Residuals whose squares add up to the mean square."""
        edges, piece = self._cells(values := circuit.trace())
        t = (edges[:-1] + GAUSS * np.diff(edges)).ravel()
        weights = np.sqrt(GAUSS_WEIGHTS * np.maximum(np.diff(edges), 1e-200)).ravel()
        errors, half_width = self._errors(values, t)
        errors, piece = errors * weights, np.tile(piece[:-1], len(GAUSS))
        size = float(np.linalg.norm(errors))
        return _Residuals(
            circuit, values, t, errors, half_width / weights, piece, piece, 0 * t, size
        )

    def _peaks(self, circuit: Circuit) -> _Residuals:
        t, piece = self._cells(values := circuit.trace())
        widths, centres = np.diff(t) + 1e-300, (t[1:] + t[:-1]) / 2
        errors, half_width = self._errors(values, np.concatenate([t, centres]))
        ends, middles = errors[: len(t)], errors[len(t) :]
        # On each cell the error is nearly the parabola middle + slope·s + bend·s²/2, |s| <= 1.
        slope, bend = np.diff(ends) / 2, ends[:-1] + ends[1:] - 2 * middles
        inside = np.flatnonzero(np.abs(slope) < np.abs(bend))
        tops = centres[inside] - slope[inside] / bend[inside] * widths[inside] / 2
        top_errors, top_room = self._errors(values, tops)
        into = np.concatenate([[0], (slope + bend) / widths])
        out = np.concatenate([(slope - bend) / widths, [0]])
        corner = np.flatnonzero((into * ends >= 0) & (out * ends <= 0))
        into, out = np.abs(into[corner]), np.abs(out[corner])
        return _Residuals(
            circuit,
            values,
            t=np.concatenate([t[corner], tops]),
            errors=np.concatenate([ends[corner], top_errors]),
            units=np.concatenate([half_width[corner], top_room]),
            left=piece[np.concatenate([np.maximum(corner - 1, 0), inside])],
            right=piece[np.concatenate([corner, inside])],
            mix=np.concatenate([out / (into + out + 1e-300), np.zeros(len(inside))]),
            size=float(np.abs(np.concatenate([errors, top_errors])).max()) + 1e-30,
        )

    def _linearise(self, at: _Residuals) -> tuple[Floats, Floats]:
        """The Jacobian; and a measure of a step, by how much it moves each node's own sum."""
        circuit, values, (rows, columns) = at.circuit, at.values, self._free
        effect = circuit.effects(values)
        mix = at.mix[:, None]
        effect = (mix * effect[at.left] + (1 - mix) * effect[at.right]) / at.units[:, None]
        start, rise = values[at.right], values[at.right + 1] - values[at.right]
        there = start + ((at.t - start[:, 1]) / (rise[:, 1] + 1e-300))[:, None] * rise
        gram = there.T @ there
        gram.flat[:: len(gram) + 1] *= 1 + 1e-6
        same_node = (rows[:, None] == rows) * np.mean(effect**2, axis=0)[rows]
        return effect[:, rows] * there[:, columns], gram[columns][:, columns] * same_node
