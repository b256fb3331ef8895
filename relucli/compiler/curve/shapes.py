"""The shapes that a conic network can take, and estimates of their sizes before they are built."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.curve import tuning
from relucli.compiler.curve.arcs import Spline, SplineRequest
from relucli.compiler.curve.candidates import Objective, Size
from relucli.compiler.curve.conic import arc_signs
from relucli.compiler.curve.grouping import grouped_size
from relucli.compiler.curve.symmetry import View
from relucli.compiler.layout.folds import Radices

MOST_STAGES = 24
MOST_RADIX = 600


@dataclass(eq=False)
class Family:
    """Conic splines of one view. `known` maps pieces of a squarer to arcs, at an error of 1."""

    view: View
    rational: bool
    gated: bool = False
    extra_knots: int = 0  # in the middle of lone arcs
    twin: bool = False  # a squarer for each sign of the curvature, in place of the gate
    known: dict[int, float] = field(default_factory=dict)

    @property
    def polylines(self) -> int:
        """That the hinges must give: the chords, each z, c unless it is constant, and a gate's."""
        return 2 + self.twin + self.rational + self.gated

    def learn(self, pieces: int, spline: Spline) -> None:
        self.known[pieces] = spline.arcs
        if len(spline.signs):
            turns = np.flatnonzero(np.diff(arc_signs(spline)))
            lone = np.sum(np.diff(turns) == 1) * spline.arcs / len(spline.signs)
            self.gated = bool(len(turns)) or (self.gated and not spline.is_complete)
            self.extra_knots = (
                round(lone) if spline.is_complete else max(self.extra_knots, round(lone))
            )

    def request(
        self, pieces: int, error: float, most: int, relaxation: float = 1.0
    ) -> SplineRequest:
        return SplineRequest(
            pieces, error * self._share(relaxation), self.rational, most, relaxation
        )

    def _share(self, relaxation: float) -> float:
        """Unless a refit follows, the errors of two squarers add up."""
        return 0.5 if self.twin and relaxation == 1 else 1.0

    def arcs(self, pieces: Floats | int, error: Floats | float, relaxation: float) -> Floats:
        """Scaled from those known: a piece's error is of order 2 in its length, an arc's 3 or 4."""
        error = error * self._share(relaxation)
        stretch = (error * relaxation) ** (1 / (4 if self.rational else 3))
        sizes, counts = np.log(sorted(self.known.items())).T
        at = np.log(pieces * np.sqrt(error) / stretch)
        arcs = np.exp(np.interp(at, sizes, counts) + 0.9 * np.maximum(sizes[0] - at, 0)) / stretch
        return np.maximum(arcs, self.view.corridor.lines / (pieces * np.sqrt(error)))


@dataclass(frozen=True)
class Shape:
    family: Family
    radices: Radices
    arcs: int

    @property
    def pieces(self) -> int:
        return math.prod(self.radices)

    @property
    def description(self) -> str:
        squarer = "two squarers of" if self.family.twin else "squarer"
        return (
            f"{self.arcs} arc{'s' * (self.arcs > 1)}, {squarer} {'×'.join(map(str, self.radices))}"
        )

    def size(self, objective: Objective) -> Size:
        family, radices, view = self.family, self.radices, self.family.view
        first, gates = self.arcs + family.extra_knots, family.gated + view.gates
        hinges = [(radix - 1) * (1 + family.twin) for radix in radices]
        # Beside the squarer's hinges travel z and c, and sums for the gates and the output.
        sums = gates + (not objective.block)
        widths = [count + sums + 1 + family.rational for count in hinges[:-1]] + [hinges[-1] + sums]
        if len(radices) > 1 and radices[-1] == 2:  # one hinge reads only one mix of z and c
            widths[-2] -= family.rational
        params = sum((a + 1.5) * (b + 2) + 1 + sums for a, b in pairwise(hinges))
        params += hinges[-1] + 1 + (family.rational + sums) * len(radices)
        if first == 1 and view.end == 1:
            widths[0], params = radices[0], params + 2 * radices[0]
        else:
            params += first * (2 + bool(view.folds) + widths[0])
            tail = view.gates or (view.needs_carry and not objective.block)
            widths[:0] = _hinge_layers(
                first + bool(tail), sums + 2 + family.rational, objective.max_width
            )
        widths += [sums] * family.gated + view.widths[objective.block]
        params += 6 * gates + 4 * len(view.folds)
        unstable = first - (view.end == 1) + sum(hinges) + gates + len(view.folds)
        return Size(sum(widths), unstable, params, len(widths), max(widths))

    def grouped_size(self, objective: Objective) -> float:
        """In neurons or unstable ReLUs, if the first layer's hinges are grouped."""
        family, measure = self.family, objective.measure
        cells = self.arcs + family.extra_knots
        hinges = cells - (measure == "unstable")
        rest = objective.of(self.size(replace(objective, max_width=None))) - hinges
        return rest + grouped_size(cells, family.polylines, measure)


def _hinge_layers(hinges: int, carried: int, width: int | None) -> list[int]:
    """The widths of the layers that it takes to hold the first hinges."""
    if width is None or hinges <= width or width <= carried:
        return [hinges]
    return [width] * math.ceil((hinges - 1) / (width - carried))


def squarers_to_try(objective: Objective, most_pieces: float) -> list[Radices]:
    """The radices worth trying: nearly equal ones, which give the most pieces for their sum."""
    largest = tuning.LARGEST_RADIX.get(objective.measure, MOST_RADIX)
    largest = min(MOST_RADIX if objective.max_depth else largest, objective.max_width or MOST_RADIX)
    found = set()
    for stages in range(1, min(objective.max_depth or MOST_STAGES, MOST_STAGES) + 1):
        # Halving takes more neurons than a larger radix does, unless layers must be narrow.
        is_unconstrained = objective.measure == "neurons" and not objective.max_width
        total = 3 * stages - 1 if is_unconstrained and not objective.block else 2 * stages
        while total <= largest * stages:
            low, raised = divmod(total, stages)
            radices = (low,) * (stages - raised) + (low + 1,) * raised
            if math.prod(radices) > most_pieces:
                break
            found.add(radices)
            if 2 * math.prod(radices) <= most_pieces and low <= 8:
                found.add((*radices, 2))
            total += 1 + total // 24
    return sorted(found)
