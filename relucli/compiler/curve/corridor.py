"""A corridor over [0, 1], and how finely it must be sampled."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from relucli.arrays import Floats, Ints

FINEST = 2.0**-50  # cells are not split below this share of their position
TAIL_ERROR = 0.2  # a tail that bends by less than this share of the room counts as straight
MOST_SURVEYED = 1 << 17
QUARTERS = np.linspace(0, 1, 5)[:, None]
BOOLE = np.array([7, 32, 12, 32, 7]) / 90  # integrates a quartic from its values at the quarters
GAUSS = (1 + np.sqrt(0.6) * np.array([[-1], [0], [1]])) / 2  # uneven, so no period hides there
GAUSS_WEIGHTS = np.array([[5], [8], [5]]) / 18
RMS_LEEWAY = 1.45  # a parabola that swings between −1 and 1 has an RMS of 1 / 1.46
CHUNK = 1 << 15


def inner(t: Floats) -> Floats:
    """Those that lie inside (0, 1), and not just by rounding."""
    return t[(t > 1e-14) & (t < 1 - 1e-14)]


@dataclass(frozen=True, eq=False)
class Curve:
    """`corridor(t)` gives the centre and the half-width. `kinks` and `lively` lie inside (0, 1)."""

    corridor: Callable[[Floats], tuple[Floats, Floats]]
    kinks: Floats
    lively: Floats
    rms: bool = False  # only the root mean square of the error need be within the room
    noise: float = 0.0  # in rooms, of the centre as floats give it

    def __call__(self, t: Floats) -> Floats:
        return self.corridor(t)[0]

    def scaled(self, factor: float) -> Curve:
        """The same centre, with `factor` times the room."""

        def corridor(t: Floats) -> tuple[Floats, Floats]:
            centre, room = self.corridor(t)
            return centre, room * factor

        scaled = replace(self, corridor=corridor, noise=self.noise / factor)
        vars(scaled).update(survey=self.survey, mass=self.mass / np.sqrt(factor))
        return scaled

    def window(self, start: float, reach: float, level: float = 0, slope: float = 0) -> Curve:
        """The corridor at start + reach·d, less level + slope·d."""

        def corridor(d: Floats) -> tuple[Floats, Floats]:
            centre, room = self.corridor(start + reach * d)
            return centre - (level + slope * d) if level or slope else centre, room

        kinks, lively = (inner(np.sort((t - start) / reach)) for t in (self.kinks, self.lively))
        return replace(self, corridor=corridor, kinks=kinks, lively=lively)

    def bulges(self, left: Floats, right: Floats) -> Floats:
        """Centre minus chord, in units of the least room: a row for each probe of the cells."""
        centre, room = self.corridor(np.vstack([left, left + GAUSS * (right - left), right]))
        chord = centre[0] + GAUSS * (centre[-1] - centre[0])
        bulges = (centre[1:-1] - chord) / room.min(axis=0)
        return bulges * (np.abs(bulges) > self.noise)

    @cached_property
    def survey(self) -> Floats:
        """Edges of cells on each of which the centre is a parabola, or as good as straight."""
        edges = [np.unique(np.concatenate([np.linspace(0, 1, 98), self.kinks, self.lively]))]
        left, right, count = edges[0][:-1], edges[0][1:], 0
        while len(left) and count < MOST_SURVEYED:
            heights = self.bulges(left, right) / (4 * GAUSS * (1 - GAUSS))
            uneven = np.ptp(heights, axis=0) > 0.1 * np.abs(heights[1]) + max(
                0.03 if self.rms else 1e-3, 3 * self.noise
            )
            split = uneven & (right - left > FINEST * right + 1e-200)
            cuts = left[split] + QUARTERS * (right - left)[split]
            edges.append(cuts[1:-1].ravel())
            left, right = cuts[:-1].ravel(), cuts[1:].ravel()
            count += len(left)
        return np.unique(np.concatenate(edges))

    @cached_property
    def mass(self) -> Floats:
        """How many lines it takes to reach each edge of the survey: ∫√|f″| / (4√room)."""
        t = self.survey
        lines = np.sqrt(np.abs(self.bulges(t[:-1], t[1:])).max(axis=0) / 2)
        # A table is straight within each cell, so its bends show only across runs of them.
        starts, gaps = self._straight_runs()
        run = np.searchsorted(starts, np.arange(len(lines)), side="right") - 1
        spread = (np.sqrt(gaps / 2) / np.diff(t[starts], append=1))[run] * np.diff(t)
        is_table = np.add.reduceat(lines, starts) < 0.7 * np.sqrt(gaps / 2)
        return np.concatenate([[0], np.cumsum(np.where(is_table[run], spread, lines))])

    def _straight_runs(self) -> tuple[Ints, Floats]:
        """The first cells of runs that a line or so can follow, and their chords' gaps in rooms."""
        t, (centre, room) = self.survey, self.corridor(self.survey)
        ends = np.searchsorted(t, np.concatenate([[0], self.kinks, [1]]))
        while True:
            gaps = np.abs(np.interp(t, t[ends], centre[ends]) - centre) / room
            gaps = np.maximum.reduceat(gaps, ends[:-1])
            if not (bent := (gaps > 4) & (np.diff(ends) > 1)).any():
                return ends[:-1], gaps
            ends = np.union1d(ends, (ends[1:] + ends[:-1])[bent] // 2)

    @property
    def lines(self) -> float:
        return float(self.mass[-1])

    def mesh(self, sag: float) -> Floats:
        """The survey, split until no chord misses the centre by much over `sag` rooms."""
        counts = np.maximum(np.ceil(np.diff(self.mass) * np.sqrt(2 / sag)), 1)
        ends = np.concatenate([[0], np.cumsum(counts)])
        return np.unique(np.interp(np.arange(ends[-1] + 1), ends, self.survey))

    def error(self, knots: Floats, values: Floats, stray: Floats | None = None) -> float:
        """The polyline's sampled distance from the centre, in rooms. Each piece may `stray`."""
        edges = np.union1d(knots, self.survey)
        heights, worst, squares = np.interp(edges, knots, values), 0.0, 0.0
        for start in range(0, len(edges) - 1, CHUNK):
            t, y = edges[start : start + CHUNK + 1], heights[start : start + CHUNK + 1]
            centre, room = self.corridor(t[:-1] + QUARTERS * np.diff(t))
            errors, extra = (y[:-1] + QUARTERS * np.diff(y) - centre) / room, 0.0
            if stray is not None:
                piece = np.searchsorted(knots[1:-1], t[:-1], side="right")
                extra = stray[piece] / room.min(axis=0)
            if self.rms:
                squares += BOOLE @ (np.abs(errors) + extra) ** 2 @ np.diff(t)
            else:
                worst = np.max([worst, np.max(_peaks(errors) + extra)])
        return float(np.sqrt(squares) if self.rms else worst)


def _peaks(errors: Floats) -> Floats:
    """The largest size of each column of even samples, and of the parabolas through each three."""
    before, middle, after = errors[:-2], errors[1:-1], errors[2:]
    slope, bend = (after - before) / 2, before - 2 * middle + after
    inside = np.abs(slope) < np.abs(bend) * np.array([[1], [0.5], [1]])
    tops = middle - inside * slope**2 / np.where(inside, 2 * bend, 1)
    return np.maximum(np.abs(errors).max(axis=0), np.abs(tops).max(axis=0))
