"""A corridor over [0, 1], and how finely it must be sampled."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relucli.arrays import Floats

PROBES = np.array([0.1127, 0.5, 0.8873])[:, None]  # uneven, so that no period hides between them
FINEST = 2.0**-50  # cells are not split below this share of their position
MOST_SURVEYED = 1 << 17


@dataclass(frozen=True, eq=False)
class Curve:
    """`corridor(t)` gives the centre and the half-width. `kinks` and `lively` lie inside (0, 1)."""

    corridor: Callable[[Floats], tuple[Floats, Floats]]
    kinks: Floats
    lively: Floats

    def __call__(self, t: Floats) -> Floats:
        return self.corridor(t)[0]

    def scaled(self, factor: float) -> Curve:
        """The same centre, with `factor` times the room."""

        def corridor(t: Floats) -> tuple[Floats, Floats]:
            centre, room = self.corridor(t)
            return centre, room * factor

        return Curve(corridor, self.kinks, self.lively)

    def bulges(self, left: Floats, right: Floats) -> Floats:
        """Centre minus chord, in units of the least room: a row for each probe of the cells."""
        centre, room = self.corridor(np.vstack([left, left + PROBES * (right - left), right]))
        chord = centre[0] + PROBES * (centre[-1] - centre[0])
        return (centre[1:-1] - chord) / room.min(axis=0)

    @cached_property
    def survey(self) -> Floats:
        """Edges of cells on each of which the centre is a parabola, or as good as straight."""
        edges = [np.unique(np.concatenate([np.linspace(0, 1, 98), self.kinks, self.lively]))]
        left, right, count = edges[0][:-1], edges[0][1:], 0
        while len(left) and count < MOST_SURVEYED:
            heights = self.bulges(left, right) / (4 * PROBES * (1 - PROBES))
            uneven = np.ptp(heights, axis=0) > 0.1 * np.abs(heights[1]) + 1e-3
            split = uneven & (right - left > FINEST * right + 1e-200)
            cuts = left[split] + np.linspace(0, 1, 5)[:, None] * (right - left)[split]
            edges.append(cuts[1:-1].ravel())
            left, right = cuts[:-1].ravel(), cuts[1:].ravel()
            count += len(left)
        return np.unique(np.concatenate(edges))

    @cached_property
    def mass(self) -> Floats:
        """How many lines it takes to reach each edge of the survey: ∫√|f″| / (4√room)."""
        sag = np.abs(self.bulges(self.survey[:-1], self.survey[1:])).max(axis=0)
        return np.concatenate([[0], np.cumsum(np.sqrt(sag / 2))])

    @property
    def lines(self) -> float:
        return float(self.mass[-1])

    def mesh(self, sag: float) -> Floats:
        """The survey, split until no chord misses the centre by much over `sag` rooms."""
        counts = np.maximum(np.ceil(np.diff(self.mass) * np.sqrt(2 / sag)), 1)
        ends = np.concatenate([[0], np.cumsum(counts)])
        return np.unique(np.interp(np.arange(ends[-1] + 1), ends, self.survey))

    def error(self, knots: Floats, values: Floats) -> float:
        """The polyline's largest sampled distance from the centre, in units of the room."""
        edges = np.union1d(knots, self.survey)
        heights, worst = np.interp(edges, knots, values), 0.0
        shares = np.linspace(0, 1, 5)[:, None]
        for start in range(0, len(edges) - 1, 1 << 15):
            t, y = edges[start : start + (1 << 15) + 1], heights[start : start + (1 << 15) + 1]
            centre, room = self.corridor(t[:-1] + shares * np.diff(t))
            worst = float(np.max([worst, _peak((y[:-1] + shares * np.diff(y) - centre) / room)]))
        return worst


def _peak(errors: Floats) -> float:
    """The largest size of evenly spaced samples (columns), and of parabolas through each three."""
    before, middle, after = errors[:-2], errors[1:-1], errors[2:]
    slope, bend = (after - before) / 2, before - 2 * middle + after
    inside = np.abs(slope) < np.abs(bend)
    tops = middle[inside] - slope[inside] ** 2 / (2 * bend[inside])
    return float(np.max([np.abs(errors).max(), np.abs(tops).max(initial=0)]))
