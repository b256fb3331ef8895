"""A corridor over [0, 1], and how finely it must be sampled."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from relucli.arrays import Floats, Ints

FINEST = 2.0**-50  # cells are not split below this share of their position
TAIL_ERROR = 0.2  # a tail that bends by less than this share of the half-width counts as straight
MOST_GRID_CELLS = 1 << 17
QUARTERS = np.linspace(0, 1, 5)[:, None]
BOOLE = np.array([7, 32, 12, 32, 7]) / 90  # integrates a quartic from its values at the quarters
GAUSS = (1 + np.sqrt(0.6) * np.array([[-1], [0], [1]])) / 2  # uneven, so no period hides there
GAUSS_WEIGHTS = np.array([[5], [8], [5]]) / 18
RMS_PEAK_RATIO = 1.45  # a parabola that swings between −1 and 1 has an RMS of 1 / 1.46
CHUNK = 1 << 15


def inner(t: Floats) -> Floats:
    """Those that lie inside (0, 1), and not just by rounding."""
    return t[(t > 1e-14) & (t < 1 - 1e-14)]


@dataclass(frozen=True, eq=False)
class Corridor:
    """The band that a network must stay in. `at(t)` gives its centre and its half-width.

    The centre has no derivative at the `kinks`, and no spike between neighbouring `samples`. Both
    lie inside (0, 1). Errors are measured in half-widths, so 1 is just within the tolerance.
    """

    at: Callable[[Floats], tuple[Floats, Floats]]
    kinks: Floats
    samples: Floats
    rms: bool = False  # only the root mean square of the error need be within the half-width
    noise: float = 0.0  # in half-widths, of the centre as floats give it

    def __call__(self, t: Floats) -> Floats:
        return self.at(t)[0]

    def scale(self, factor: float) -> Corridor:
        """The same centre, with `factor` times the half-width."""

        def at(t: Floats) -> tuple[Floats, Floats]:
            centre, half_width = self.at(t)
            return centre, half_width * factor

        scaled = replace(self, at=at, noise=self.noise / factor)
        vars(scaled).update(grid=self.grid, lines_up_to=self.lines_up_to / np.sqrt(factor))
        return scaled

    def window(self, start: float, reach: float, level: float = 0, slope: float = 0) -> Corridor:
        """The corridor at start + reach·d, less level + slope·d."""

        def at(d: Floats) -> tuple[Floats, Floats]:
            centre, half_width = self.at(start + reach * d)
            return centre - (level + slope * d) if level or slope else centre, half_width

        kinks, samples = (inner(np.sort((t - start) / reach)) for t in (self.kinks, self.samples))
        return replace(self, at=at, kinks=kinks, samples=samples)

    def bulges(self, left: Floats, right: Floats) -> Floats:
        """Centre minus chord, in half-widths: a column for each cell, at its Gauss points."""
        centre, half_width = self.at(np.vstack([left, left + GAUSS * (right - left), right]))
        chord = centre[0] + GAUSS * (centre[-1] - centre[0])
        bulges = (centre[1:-1] - chord) / half_width.min(axis=0)
        return bulges * (np.abs(bulges) > self.noise)

    @cached_property
    def grid(self) -> Floats:
        """Edges of cells on each of which the centre is a parabola, or as good as straight."""
        edges = [np.unique(np.concatenate([np.linspace(0, 1, 98), self.kinks, self.samples]))]
        left, right, count = edges[0][:-1], edges[0][1:], 0
        while len(left) and count < MOST_GRID_CELLS:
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
    def lines_up_to(self) -> Floats:
        """How many lines it takes to reach each edge of the grid: ∫√|f″| / (4√half-width)."""
        t = self.grid
        lines = np.sqrt(np.abs(self.bulges(t[:-1], t[1:])).max(axis=0) / 2)
        # A table is straight within each cell, so its bends show only across runs of them.
        starts, gaps = self._straight_runs()
        run = np.searchsorted(starts, np.arange(len(lines)), side="right") - 1
        spread = (np.sqrt(gaps / 2) / np.diff(t[starts], append=1))[run] * np.diff(t)
        is_table = np.add.reduceat(lines, starts) < 0.7 * np.sqrt(gaps / 2)
        return np.concatenate([[0], np.cumsum(np.where(is_table[run], spread, lines))])

    def _straight_runs(self) -> tuple[Ints, Floats]:
        """The first cells of runs that about one line can follow, and their chords' errors."""
        t, (centre, half_width) = self.grid, self.at(self.grid)
        ends = np.searchsorted(t, np.concatenate([[0], self.kinks, [1]]))
        while True:
            gaps = np.abs(np.interp(t, t[ends], centre[ends]) - centre) / half_width
            gaps = np.maximum.reduceat(gaps, ends[:-1])
            if not (bent := (gaps > 4) & (np.diff(ends) > 1)).any():
                return ends[:-1], gaps
            ends = np.union1d(ends, (ends[1:] + ends[:-1])[bent] // 2)

    @property
    def lines(self) -> float:
        return float(self.lines_up_to[-1])

    @cached_property
    def spread(self) -> float:
        """The largest half-width over the least. It is 1 for an absolute tolerance."""
        half_widths = self.at(self.grid)[1]
        return float(half_widths.max() / half_widths.min())

    def mesh(self, sag: float) -> Floats:
        """The grid, split until no chord misses the centre by much over `sag` half-widths."""
        counts = np.maximum(np.ceil(np.diff(self.lines_up_to) * np.sqrt(2 / sag)), 1)
        ends = np.concatenate([[0], np.cumsum(counts)])
        return np.unique(np.interp(np.arange(ends[-1] + 1), ends, self.grid))

    def error(self, knots: Floats, values: Floats, stray: Floats | None = None) -> float:
        """The polyline's sampled error in half-widths, with `stray` added on each piece."""
        edges = np.union1d(knots, self.grid)
        heights, worst, squares = np.interp(edges, knots, values), 0.0, 0.0
        for start in range(0, len(edges) - 1, CHUNK):
            t, y = edges[start : start + CHUNK + 1], heights[start : start + CHUNK + 1]
            centre, half_width = self.at(t[:-1] + QUARTERS * np.diff(t))
            errors, extra = (y[:-1] + QUARTERS * np.diff(y) - centre) / half_width, 0.0
            if stray is not None:
                piece = np.searchsorted(knots[1:-1], t[:-1], side="right")
                extra = stray[piece] / half_width.min(axis=0)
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
